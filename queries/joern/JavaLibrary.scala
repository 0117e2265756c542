package secoracle

import Slot.*

/** Sources, sinks and sanitisers of the JDK, servlets, Spring, JPA, Apache Commons and OWASP's encoders. */
object JavaLibrary {
  private val Resolves = "getCanonicalPath|getCanonicalFile|normalize|toRealPath"

  private val paths = Injection(
    cwe = 22,
    sinks = Seq(
      Use(
        "(File(Input|Output)Stream|FileReader|FileWriter|RandomAccessFile|ZipFile|FileSystemResource)\\.<init>",
        At(1)
      ),
      Use("Files\\.(read\\w*|write\\w*|new\\w+|lines|list|walk|delete\\w*|create(File|Director\\w+)|copy|move)", At(1)),
      Use("Files\\.(copy|move)|FileUtils\\.(copy|move)\\w+", At(2)),
      Use("FileUtils\\.(read|write|delete|open|force|copy|move)\\w*|MultipartFile\\.transferTo", At(1)),
      Use("(File|toFile\\(\\))\\.(delete|exists|createNewFile|mkdirs?|list|listFiles|renameTo)", At(0))
    ),
    sanitisers = Seq(Api("(FilenameUtils|File)\\.getName|getBaseName|Path\\.getFileName")),
    checks = Seq(
      Check("contains", At(0), outcome = false, other = "\"\\.\\./?\""),
      Check("startsWith", At(0), outcome = true, after = Resolves)
    )
  )

  private val commands = Injection(
    cwe = 78,
    sinks = Seq(
      Use("(Runtime|getRuntime\\(\\))\\.exec|CommandLine\\.parse|ProcessBuilder\\.(<init>|command)", Program),
      Use("(Runtime|getRuntime\\(\\))\\.exec", At(2)),
      Use("(Runtime|getRuntime\\(\\))\\.exec|ProcessBuilder\\.(<init>|command)", From(1), When.ShellProgram)
    ),
    sanitisers = Seq(Api("encodeForOS|escapeXSI"))
  )

  private val pages = Injection(
    cwe = 79,
    sinks = Seq(
      Use(
        "(getWriter\\(\\)|JspWriter|ServletOutputStream|([rR]esponse|resp?)\\.getOutputStream\\(\\))\\.(print|println|printf|format|write|append)",
        From(1)
      ),
      Use("ResponseEntity\\.(ok|.*body)", At(1), When.Markup)
    ),
    sanitisers = Seq(
      Api("escape(Html\\d?|Xml\\d*|EcmaScript|JavaScript)|htmlEscape\\w*|encodeFor(HTML\\w*|JavaScript|URL)"),
      Api("Encode\\.for\\w+|Jsoup\\.clean|PolicyFactory\\.sanitize|URLEncoder\\.encode")
    )
  )

  private val statements = Injection(
    cwe = 89,
    sinks = Seq(
      Use("executeQuery|executeUpdate|executeLargeUpdate|addBatch|prepareStatement|prepareCall", At(1)),
      Use("(\\w*Statement(\\(\\))?|stmt|statement)\\.execute|create(Native|SQL)?Query|rawQuery|execSQL", At(1)),
      Use("(?i:\\w*jdbc(template|operations)?)\\.(query\\w*|update|batchUpdate|execute)", At(1))
    ),
    sanitisers = Seq(Api("encodeForSQL|escapeSql|enquoteLiteral|enquoteIdentifier"))
  )

  val library: Library = Library(
    sources = Seq(
      Use(
        "(\\w*ServletRequest|request|req)\\.get(Parameter\\w*|Header\\w*|Cookies|QueryString|RequestUR[IL]|PathInfo|InputStream|Reader|Parts?)",
        Result
      ),
      Use(
        "getOriginalFilename|getSubmittedFileName|(Zip|Jar|\\w*Archive)Entry\\.getName|Socket\\.getInputStream|System\\.in",
        Result
      )
    ),
    writers =
      Seq(Use("<init>|append|insert|add|addAll|put|putAll|push|offer|write|set(?!String|Object|Parameter)\\w*", At(0))),
    trustedParameters =
      "\\S* this|\\S*(ServletResponse|Connection|Statement|Writer|OutputStream|EntityManager|JdbcTemplate) .*",
    harmless = Seq(
      Api(
        "parse(Int|Long|Short|Double|Float|Boolean)|(Integer|Long|Double|Boolean)\\.valueOf|UUID\\.fromString|length|size|hashCode"
      )
    ),
    checks = Seq(
      Check("(?<!Pattern\\.)matches", At(0), outcome = true),
      Check("Pattern\\.matches", At(2), outcome = true),
      Check(
        "(\\w*Set|\\w*List|Collection|[A-Z_]+)\\.contains|containsKey|isNumeric|isAlphanumeric|isAlpha",
        At(1),
        outcome = true
      ),
      Check("equals|equalsIgnoreCase", From(0), outcome = true, other = "\".*")
    ),
    exits = Api("<operator>.throw|System\\.exit"),
    injections = Seq(paths, commands, pages, statements)
  )
}
