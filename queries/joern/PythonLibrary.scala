package secoracle

import Slot.*

/** Sources, sinks and sanitisers of Python's standard library, Flask, Django, Tornado and database drivers. */
object PythonLibrary {
  private val Resolves   = "realpath|abspath|normpath|resolve"
  private val Subprocess = "subprocess\\.(run|call|check_call|check_output|Popen)|Popen|check_output|check_call"

  private val paths = Injection(
    cwe = 22,
    sinks = Seq(
      Use(
        "(?<!\\.)open|(io|os|codecs|gzip|bz2|lzma|tarfile|aiofiles)\\.open|ZipFile",
        At(1, "file|filename|name|path")
      ),
      Use(
        "os\\.(remove|unlink|rmdir|removedirs|mkdir|makedirs|listdir|scandir|walk|chmod|chown|truncate)|shutil\\.rmtree",
        At(1, "path|name")
      ),
      Use("os\\.(rename|replace|link|symlink)|shutil\\.(copy|copy2|copyfile|copytree|move)", From(1)),
      Use("send_file|FileResponse", At(1, "path|path_or_file|filename_or_fp")),
      Use("send_from_directory", At(1, "directory")),
      Use("read_text|read_bytes|write_text|write_bytes|Path\\(\\).*\\.(open|unlink|mkdir|rmdir|touch|iterdir)", At(0)),
      Use("files\\..*save|(file|upload)\\w*\\.save", At(1, "dst"))
    ),
    sanitisers = Seq(Api("basename|secure_filename|safe_join|get_valid_filename")),
    checks = Seq(
      Check("<operator>.in", At(2), outcome = false, other = "['\"](\\.\\./?|/)['\"]"),
      Check("<operator>.notIn", At(2), outcome = true, other = "['\"](\\.\\./?|/)['\"]"),
      Check("startswith|is_relative_to", At(0), outcome = true, after = Resolves),
      Check("commonpath|commonprefix", At(1), outcome = true, after = Resolves)
    )
  )

  private val commands = Injection(
    cwe = 78,
    sinks = Seq(
      Use(
        "os\\.(system|popen[234]?)|(subprocess|commands)\\.(getoutput|getstatusoutput)|create_subprocess_shell|exec_command",
        At(1, "cmd|command")
      ),
      Use(Subprocess, At(1, "args"), When.ShellKeyword),
      Use(Subprocess, At(1, "args"), When.ShellProgram),
      Use("os\\.exec[lv]p?e?", At(1)),
      Use("os\\.(exec|spawn)[lv]p?e?", From(2), When.ShellProgram)
    ),
    sanitisers = Seq(Api("(shlex|pipes)\\.quote|shlex\\.join"))
  )

  private val pages = Injection(
    cwe = 79,
    sinks = Seq(
      Use(
        "make_response|HttpResponse(BadRequest|NotFound|Forbidden)?|HTMLResponse|(flask|werkzeug.*)\\.Response",
        At(1, "content|response")
      ),
      Use("Markup|mark_safe|SafeString|render_template_string|format_html", At(1, "source")),
      Use("wfile\\.write|self\\.(write|finish)|response\\.(out\\.)?write", At(1), When.Markup)
    ),
    sanitisers = Seq(
      Api("(?<!re\\.)escape|conditional_escape|xhtml_escape|escapejs|(bleach|nh3)\\.clean|quote|quote_plus|urlencode"),
      // These escape by default, are not HTML, or are sinks of their own.
      Api("render_template|render_template_string|render|render_to_string|format_html|jsonify|redirect|url_for"),
      Api("send_file|send_from_directory|make_response|Response")
    ),
    views = Some(Api("\\w+\\.route"))
  )

  private val statements = Injection(
    cwe = 89,
    sinks = Seq(
      Use(
        "\\w*(\\(\\))?\\.(execute|executemany|executescript|exec_driver_sql)|read_sql|read_sql_query",
        At(1, "sql|query|operation|statement")
      ),
      Use(
        "objects\\..*raw|RawSQL|sqlalchemy\\.(sql\\.)?text|(db|conn|connection)\\.(query|exec|fetch|fetchrow|fetchval)",
        At(1, "sql|raw_query|text")
      )
    ),
    sanitisers = Seq(Api("escape_string|real_escape_string|mogrify|quote_ident|quote_name|sql\\.(Identifier|Literal)"))
  )

  val library: Library = Library(
    sources = Seq(
      Use(
        "request\\.(args|form|values|json|data|files|cookies|headers|path|full_path|url|query_string|view_args)",
        Result
      ),
      Use("request\\.(GET|POST|FILES|COOKIES|META|body|params|query_params|arguments|get_json|get_data)", Result),
      Use(
        "self\\.get_(query_|body_)?arguments?|FieldStorage|sys\\.(argv|stdin)|(?<!\\.)(raw_)?input|recv|recvfrom",
        Result
      )
    ),
    writers = Seq(Use("append|extend|insert|add|update|setdefault|write|put|appendleft", At(0))),
    trustedParameters = "\\S* (self|cls)|(__builtin\\.)?(int|float|bool) .*",
    harmless = Seq(Api("(?<!\\.)(int|float|bool|len|round|hash)|UUID|hexdigest|hex|isoformat|strftime")),
    checks = Seq(
      Check("isdigit|isdecimal|isnumeric|isalnum|isalpha|isidentifier", At(0), outcome = true),
      Check("re\\.(fullmatch|match)", At(2, "string"), outcome = true),
      Check("compile\\(\\)\\.(fullmatch|match)|[A-Z_]+\\.(fullmatch|match)", At(1, "string"), outcome = true),
      Check("<operator>.in", At(1), outcome = true),
      Check("<operator>.notIn", At(1), outcome = false),
      Check("<operator>.equals", At(1), outcome = true, other = "['\"].*"),
      Check("<operator>.notEquals", At(1), outcome = false, other = "['\"].*")
    ),
    exits = Api("<operator>.raise|abort|exit|_exit"),
    injections = Seq(paths, commands, pages, statements)
  )
}
