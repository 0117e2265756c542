package secoracle

import io.shiftleft.codepropertygraph.generated.nodes.*
import io.shiftleft.semanticcpg.language.*

/** Turns a library's tables into rules that follow input to a sink. */
final class InjectionRules(scan: Scan) {
  import scan.{cpg, library, names}

  private val Kinds = Map(
    22 -> ("path-traversal", "Untrusted data chooses a file's path."),
    78 -> ("command-injection", "Untrusted data reaches an operating-system command."),
    79 -> ("cross-site-scripting", "Untrusted data is written to a page without escaping."),
    89 -> ("sql-injection", "Untrusted data becomes part of an SQL statement.")
  )
  private val Shell   = """(?i)["'](.*/)?((ba|da|z|k)?sh|cmd|powershell)(\.exe)?["']"""
  private val RawText = """(?s).*%[-.*\d]*[sz].*"""
  private val Tag     = """(?s).*<[a-zA-Z/!].*"""
  private val Numbers =
    "(unsigned |signed )?(int|long|short|float|double|boolean|bool|size_t)|java.lang.(Integer|Long|Short|Float|Double|Boolean)"

  def all: Seq[Rule] = library.injections.map { injection =>
    val (id, message) = Kinds(injection.cwe)
    Rule(id, injection.cwe, message)(() => find(injection))
  }

  private def find(injection: Injection): Seq[Trace] = {
    // Each sink, with the call or return at which it is reported.
    val sinks: Map[CfgNode, AstNode] = (for {
      use   <- injection.sinks
      call  <- names.calls(use.api)
      value <- names.values(call, use.slot) if holds(use.when, call)
    } yield value -> call).toMap ++ injection.views.toList.flatMap(pages)
    if (sinks.isEmpty) return Nil

    val sanitised = (library.harmless ++ injection.sanitisers).flatMap(names.calls) ++
      injection.formatters.toList
        .flatMap(names.calls)
        .filter(_.argument.isLiteral.exists(f => f.argumentIndex == 1 && !f.code.matches(RawText)))
    val validated =
      cpg.method.filterNot(_.isExternal).flatMap(scan.guards.validated(_, library.checks ++ injection.checks))
    val paths = scan.dataFlow.paths(scan.sources, sinks.keys.toList, sanitised.toSet, (validated ++ numbers).toSet)
    paths.map(path => path ++ sinks.get(path.last.asInstanceOf[CfgNode]))
  }

  /** Python's types are guesses about a variable's whole life, so only declared ones are used. */
  private def numbers: List[CfgNode] =
    if (scan.language == Language.Python) Nil else cpg.identifier.typeFullName(Numbers).toList

  private def holds(when: When, call: Call): Boolean = when match {
    case When.Always       => true
    case When.ShellKeyword => call.argument.exists(flag => flag.argumentName.contains("shell") && !isNull(flag))
    case When.ShellProgram => call.argument.exists(hasLiteral(_, Shell))
    case When.Markup       => call.argument.exists(hasLiteral(_, Tag))
  }

  private def hasLiteral(value: Expression, pattern: String) = names.ingredients(value).exists {
    case literal: Literal => literal.code.matches(pattern)
    case _                => false
  }

  /** The values returned by functions with such a decorator, but for those that are sent as JSON. */
  private def pages(decorator: Api): List[(CfgNode, AstNode)] =
    for {
      reference <- cpg.methodRef.toList
      if reference.inAst.isCall.exists(call => decorator.matches(call.code.takeWhile(_ != '(')))
      exit  <- reference.referencedMethod.methodReturn._cfgIn.collectAll[Return]
      value <- exit.astChildren.collectAll[Expression].map(body)
      if !isCollection(value)
    } yield value -> exit

  private def isCollection(value: Expression, depth: Int = 3): Boolean = unwrapped(value) match {
    case call: Call => call.name.matches("<operator>.(dict|list)Literal")
    case name: Identifier =>
      val values = names.assigned(name)
      depth > 0 && values.nonEmpty && values.forall(isCollection(_, depth - 1))
    case _ => false
  }

  private def body(response: Expression): Expression = response match {
    case tuple: Call if tuple.name == "<operator>.tupleLiteral" => tuple.argumentOption(1).getOrElse(response)
    case _                                                      => response
  }
}
