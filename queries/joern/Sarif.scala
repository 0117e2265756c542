package secoracle

import io.shiftleft.codepropertygraph.generated.nodes.*
import io.shiftleft.semanticcpg.language.*
import java.nio.charset.StandardCharsets.UTF_8
import scala.collection.mutable
import ujson.{Arr, Obj}

/** Writes findings as SARIF 2.1.0. */
final class Sarif(tree: SourceTree) {
  private val MaxPaths    = 64
  private val MaxWarnings = 20

  private case class Step(span: Span, code: String)

  def log(findings: Seq[(Rule, Seq[Trace])], coverage: Coverage, warnings: Seq[String]): String = {
    val rules = findings.map { (rule, _) =>
      Obj(
        "id"               -> rule.id,
        "shortDescription" -> text(rule.message),
        "properties"       -> Obj("tags" -> Arr("security", s"external/cwe/cwe-${rule.cwe}"))
      )
    }
    val version = classOf[io.joern.x2cpg.X2CpgConfig[?]].getPackage.getImplementationVersion
    val notes =
      warnings.distinct.take(MaxWarnings).map(warning => Obj("level" -> "warning", "message" -> text(warning)))
    val methods =
      coverage.methods.map(span => Obj("uri" -> uri(span.file), "startLine" -> span.first, "endLine" -> span.last))
    val run = Obj(
      "tool"        -> Obj("driver" -> Obj("name" -> "Joern", "version" -> version, "rules" -> Arr.from(rules))),
      "invocations" -> Arr(Obj("executionSuccessful" -> true, "toolExecutionNotifications" -> Arr.from(notes))),
      "artifacts"   -> Arr.from(coverage.files.map(file => Obj("location" -> Obj("uri" -> uri(file))))),
      "results"     -> Arr.from(findings.flatMap(results)),
      "properties"  -> Obj("methods" -> Arr.from(methods))
    )
    ujson.write(Obj("version" -> "2.1.0", "runs" -> Arr(run)), escapeUnicode = true)
  }

  /** One result for each line on which paths end. */
  private def results(rule: Rule, traces: Seq[Trace]): Seq[Obj] = {
    val paths = traces.map(steps)
    if (paths.exists(_.isEmpty)) throw ScanFailure(s"${rule.id} found something that has no place in the source")
    paths.groupBy(path => (path.last.span.file, path.last.span.first)).toSeq.sortBy(_._1).map { (_, group) =>
      val kept  = informative(group)
      val flows = kept.map(path => Arr.from(path.map(step => Obj("location" -> location(step)))))
      Obj(
        "ruleId"    -> rule.id,
        "level"     -> "warning",
        "message"   -> text(rule.message),
        "locations" -> Arr(location(kept.head.last)),
        "codeFlows" -> Arr.from(flows.map(flow => Obj("threadFlows" -> Arr(Obj("locations" -> flow)))))
      )
    }
  }

  /** Shortest first, leaving out paths that visit no new line. */
  private def informative(paths: Seq[List[Step]]): Seq[List[Step]] = {
    val seen = mutable.Set.empty[Span]
    paths.sortBy(path => (path.size, path.toString)).filter(_.count(step => seen.add(step.span)) > 0).take(MaxPaths)
  }

  private def steps(trace: Trace): List[Step] = {
    // These two stand for leaving a method, and carry the line of its signature.
    val shown = trace.init.filterNot(node => node.isInstanceOf[MethodReturn] || node.isInstanceOf[MethodParameterOut])
    (shown :+ trace.last).flatMap(step).foldRight(List.empty[Step]) { (step, rest) =>
      if (rest.headOption.exists(_.span == step.span)) rest else step :: rest
    }
  }

  private def step(node: AstNode): Option[Step] = for {
    name  <- (node match { case inside: CfgNode => Some(inside.method.filename); case _ => node.file.name.headOption })
    file  <- tree.files.get(name)
    start <- node.inAst.flatMap(_.lineNumber).nextOption()
  } yield {
    val ends = node.ast.flatMap {
      case literal: Literal => literal.lineNumber.map(_ + literal.code.count(_ == '\n'))
      case part             => part.lineNumber
    }
    val first = start.min(file.lines.size).max(1)
    val last  = ends.maxOption.getOrElse(first).min(file.lines.size).max(first)
    Step(Span(name, first, last), file.lines.lift(first - 1).fold("")(_.trim.take(120)))
  }

  private def location(step: Step) = Obj(
    "physicalLocation" -> Obj(
      "artifactLocation" -> Obj("uri" -> uri(step.span.file)),
      "region"           -> Obj("startLine" -> step.span.first, "endLine" -> step.span.last)
    ),
    "message" -> text(step.code)
  )

  private def text(content: String) = Obj("text" -> content)

  private def uri(file: String): String = tree
    .files(file)
    .path
    .getBytes(UTF_8)
    .map { byte =>
      if (byte > 0 && (byte.toChar.isLetterOrDigit || "/-._~".contains(byte.toChar))) byte.toChar.toString
      else f"%%$byte%02X"
    }
    .mkString
}
