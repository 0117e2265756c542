package secoracle

import io.shiftleft.codepropertygraph.generated.Cpg
import io.shiftleft.codepropertygraph.generated.nodes.*
import io.shiftleft.semanticcpg.language.*

/** Lines `first` to `last` of a file, which has its name in the graph. */
final case class Span(file: String, first: Int, last: Int)

/** What the graph really holds, and so where the absence of a finding means something. */
final class Coverage(cpg: Cpg, language: Language, tree: SourceTree) {
  private val NotCode = """(?s)/\*.*?\*/|//[^\n]*|"(?:[^"\\\n]++|\\.)*+"|'(?:[^'\\\n]|\\.)'""".r

  private val methodsByFile =
    cpg.method.filter(m => !m.isExternal && tree.files.contains(m.filename)).toList.groupBy(_.filename)

  val files: List[String] = methodsByFile.keys.toList.sorted

  /** Each method with control and data flow. One that is partly missing is listed in pieces. */
  val methods: List[Span] = files
    .flatMap { file =>
      val lines             = tree.files(file).lines
      val defined           = methodsByFile(file).filter(isCode)
      val (usable, useless) = defined.partition(hasFlow)
      val missing = useless.filterNot(_.name == "<module>").flatMap(extent(_, lines)).toSet ++
        unparsed(file, lines) ++
        (if (language.isNative) dropped(defined, lines) else Nil)
      usable.flatMap(method => runs(extent(method, lines).filterNot(missing)).map(Span(file, _, _)))
    }
    .distinct
    .sortBy(span => (span.file, span.first, span.last))

  private def isTopLevel(method: Method) = method.name == "<global>" || method.name == "<module>"

  /** False for prototypes, for the file scope of C, and for methods that a front end made up. */
  private def isCode(method: Method) = language match {
    case Language.Python => !method.name.matches(".*<(metaClass.*|fakeNew)>")
    case Language.Java   => method.lineNumber.nonEmpty && method.lineNumberEnd.nonEmpty
    case _               => !isTopLevel(method) && (method.block.code.startsWith("{") || hasStatements(method))
  }

  private def hasStatements(method: Method) = method.block.astChildren.exists(!_.isInstanceOf[Local])

  private def hasFlow(method: Method) = {
    val calls = method.call.nonEmpty
    method._cfgOut.nonEmpty && (!calls || method._reachingDefOut.nonEmpty && method.call.exists(_._cfgIn.nonEmpty))
  }

  private def extent(method: Method, lines: Vector[String]): Range =
    if (method.name == "<module>") 1 to lines.size
    else {
      val first = method.lineNumber.getOrElse(1)
      val last  = (method.lineNumberEnd ++ method.ast.lineNumber).maxOption.getOrElse(0).min(lines.size)
      if (language != Language.Python || last < first) first to last
      else {
        // Python's methods end at the next token, which is no longer theirs.
        def margin(line: Int) = lines(line - 1).takeWhile(_.isWhitespace).length
        def inside(line: Int) = !lines(line - 1).isBlank && margin(line) > margin(first)
        first to (last until first by -1).find(inside).getOrElse(first)
      }
    }

  /** The lines of statements that the parser gave up on. */
  private def unparsed(file: String, lines: Vector[String]): List[Int] =
    methodsByFile(file)
      .flatMap(_.ast.collectAll[Unknown])
      .distinct
      .filter(_.parserTypeName.matches(".*(Problem|ErrorStatement).*"))
      .flatMap { node =>
        // Python's parser does not say how much it skipped, so the whole method is in doubt.
        if (language == Language.Python) extent(node.method, lines)
        else node.lineNumber.toList.flatMap(first => first to first + node.code.count(_ == '\n'))
      }

  /** The lines of C statements that left no node: those in a preprocessor branch that was not
    * taken, and those that the parser skipped.
    */
  private def dropped(methods: List[Method], lines: Vector[String]): Seq[Int] = {
    val present = methods.flatMap(_.ast.lineNumber).toSet
    val code    = NotCode.replaceAllIn(lines.mkString("\n"), _.matched.filter(_ == '\n')).split("\n", -1).map(_.trim)
    val ends    = (1 to code.length).filter(n => code(n - 1).startsWith("#") || code(n - 1).exists(";{}".contains(_)))
    (0 +: ends).zip(ends).flatMap { (previous, end) =>
      val statement = (previous + 1 to end).dropWhile(n => code(n - 1).isEmpty)
      val hasCode   = code(end - 1).contains(';') && statement.exists(n => code(n - 1).exists(_.isLetter))
      if (hasCode && !statement.exists(present) && !code(end - 1).startsWith("}")) statement else Nil
    }
  }

  private def runs(lines: Seq[Int]): List[(Int, Int)] = lines.foldRight(List.empty[(Int, Int)]) {
    case (line, (first, last) :: rest) if first == line + 1 => (line, last) :: rest
    case (line, rest)                                       => (line, line) :: rest
  }
}
