package secoracle

import Slot.*

/** Sources, sinks and sanitisers of ISO C and C++, POSIX, GLib, SQLite, MySQL and PostgreSQL. */
object CLibrary {
  private val paths = Injection(
    cwe = 22,
    sinks = Seq(
      Use(
        "f?open(64)?|freopen|creat|opendir|unlink|remove|remove_all|rmdir|mkdir|chmod|chown|truncate|rename|[io]?fstream",
        At(1)
      ),
      Use("openat|unlinkat|mkdirat|rename|link|symlink", At(2))
    ),
    sanitisers = Seq(Api("basename|g_path_get_basename|filename")),
    checks = Seq(
      Check("strstr", At(1), outcome = false, other = "\"\\.\\./?\""),
      Check("strr?chr", At(1), outcome = false, other = "'/'"),
      Check("strncmp", From(1), outcome = false, after = "realpath|canonicalize_file_name")
    )
  )

  private val commands = Injection(
    cwe = 78,
    sinks = Seq(
      Use("system|_?popen|exec[lv]p?e?|g_spawn_command_line_a?sync", At(1)),
      Use("exec[lv]p?e?", From(2), When.ShellProgram)
    ),
    sanitisers = Seq(Api("g_shell_quote"))
  )

  private val pages = Injection(
    cwe = 79,
    sinks = Seq(Use("printf|puts|fputs|fprintf", From(1), When.Markup)),
    sanitisers = Seq(Api("g_markup_escape_text|g_uri_escape_string|xmlEncodeSpecialChars"))
  )

  private val statements = Injection(
    cwe = 89,
    sinks = Seq(
      Use(
        "sqlite3_(exec|prepare(_v[23])?|get_table)|mysql_(real_)?query|mysql_stmt_prepare|PQ(exec|execParams|sendQuery)",
        At(2)
      )
    ),
    sanitisers = Seq(Api("PQescape(Literal|Identifier)")),
    formatters = Some(Api("sqlite3_mprintf"))
  )

  val library: Library = Library(
    sources = Seq(
      Use("getenv|secure_getenv|fgets|fgetc|getc|getchar|readline", Result),
      Use("fgets|gets|fread|getline|getdelim", At(1)),
      Use("read|pread|recv|recvfrom|SSL_read|std\\.getline", At(2)),
      Use("scanf", From(2)),
      Use("fscanf", From(3))
    ),
    writers = Seq(
      Use(
        "str[nl]?(cpy|cat)|stpn?cpy|wcsn?(cpy|cat)|mem(cpy|move)|v?(sn?|as)printf|g_(snprintf|strlcpy|strlcat)",
        At(1)
      ),
      Use("realpath", At(2)),
      Use("sscanf", From(3)),
      Use("append|assign|insert|push_back|emplace_back", At(0)),
      Use("<operator>.shiftLeft", At(1))
    ),
    trustedParameters = "\\S* this",
    harmless = Seq(Api("ato(i|l|ll|f)|strto(u?ll?|d|f)|sto(i|u?ll?|d)|strn?len")),
    checks = Seq(Check("strcmp|strcasecmp", From(1), outcome = false, other = "\".*")),
    exits = Api("exit|_exit|_Exit|abort|errx?|longjmp|<operator>.throw"),
    injections = Seq(paths, commands, pages, statements)
  )
}

/** The memory functions of ISO C and C++ and POSIX. */
object CMemory {

  /** A function that moves as many bytes as argument `length` says into argument `target`. */
  final case class Copy(api: Api, target: Int, length: Int)

  val copies: Seq[Copy] = Seq(
    Copy(Api("memcpy|memmove|memset|strncpy|strncat|strlcpy|strlcat"), target = 1, length = 3),
    Copy(Api("v?snprintf|fgets"), target = 1, length = 2),
    Copy(Api("read|pread|recv|recvfrom|bcopy"), target = 2, length = 3),
    Copy(Api("fread"), target = 1, length = 3)
  )

  val stringCopies: Api = Api("strcpy|strcat|stpcpy|wcscpy|wcscat")
  val formats: Api      = Api("v?sprintf")
  val scans: Api        = Api("[fs]?scanf")
  val lineReads: Api    = Api("gets")
  val lengths: Api      = Api("strn?len|wcslen|size|length")
  val limits: Api       = Api("(?i:\\w*(min|clamp|clip))|<operator>.(and|modulo)")
  val allocators: Api   = Api("malloc|calloc|realloc|reallocarray|aligned_alloc|strn?dup")
  val releases: Api     = Api("free|g_free|<operator>.delete")
  val assertions: Api   = Api("(?i:\\w*assert\\w*)")
  val sizes: Seq[Use] =
    Seq(Use("malloc|alloca|g_malloc0?", At(1)), Use("calloc", From(1)), Use("realloc|g_realloc|aligned_alloc", At(2)))
  val dereferences: Seq[Use] = Seq(
    Use(
      "<operator>.(indirection|indirectFieldAccess|indirectIndexAccess)|memset|strlen|v?sprintf|v?snprintf|fread|fgets",
      At(1)
    ),
    Use("mem(cpy|move|cmp)|strn?(cpy|cat|cmp)", At(1)),
    Use("mem(cpy|move|cmp)|strn?(cpy|cat|cmp)", At(2))
  )
}
