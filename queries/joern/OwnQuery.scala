package secoracle

import dotty.tools.dotc.interfaces.{Diagnostic, SimpleReporter}
import io.joern.dataflowengineoss.language.Path as JoernPath
import io.joern.dataflowengineoss.queryengine.EngineContext
import io.shiftleft.codepropertygraph.generated.Cpg
import io.shiftleft.codepropertygraph.generated.nodes.{AstNode, CfgNode}
import io.shiftleft.semanticcpg.language.{ICallResolver, NoResolve}
import java.net.URLClassLoader
import java.nio.file.{Files, Path}
import scala.collection.mutable

/** What a task's own query can use. Its text becomes the body of a subclass. */
abstract class OwnQuery(scan: Scan) {
  private val declared = mutable.Buffer.empty[Rule]

  val cpg: Cpg        = scan.cpg
  given EngineContext = scan.dataFlow.context
  given ICallResolver = NoResolve

  /** Declares a rule. Each path or node that `find` gives is a finding. */
  def rule(id: String, cwe: Int, message: String)(find: => IterableOnce[JoernPath | AstNode]): Unit = {
    if (declared.exists(_.id == id)) throw ScanFailure(s"the query declares the rule $id twice")
    declared += Rule(id, cwe, message) { () =>
      find.iterator.map {
        case path: JoernPath => path.elements
        case node: AstNode   => List(node)
      }.toList
    }
  }

  /** The data-flow paths between two sets of nodes that pass through none of `avoiding`. */
  def flows(
      from: IterableOnce[CfgNode],
      to: IterableOnce[CfgNode],
      avoiding: IterableOnce[CfgNode] = Nil
  ): Seq[JoernPath] =
    scan.dataFlow.paths(from.iterator.toList, to.iterator.toList, avoiding.iterator.toSet).map(JoernPath(_))

  /** The sources of the built-in queries. */
  def untrusted: Seq[CfgNode] = scan.sources
}

object OwnQuery {
  private val Header = List(
    "import io.joern.dataflowengineoss.language.*",
    "import io.shiftleft.codepropertygraph.generated.{ControlStructureTypes, Operators}",
    "import io.shiftleft.codepropertygraph.generated.nodes.*",
    "import io.shiftleft.semanticcpg.language.*",
    "final class TaskQuery(scan: secoracle.Scan) extends secoracle.OwnQuery(scan) {\n"
  ).mkString("; ")

  private val compiled = mutable.Map.empty[String, Class[?]]

  /** Compiles each distinct text once. */
  def compile(file: Path): Scan => Seq[Rule] = {
    val text  = Files.readString(file).stripPrefix("\uFEFF")
    val query = compiled.getOrElseUpdate(text, load(text))
    scan => {
      val rules = query.getConstructors.head.newInstance(scan).asInstanceOf[OwnQuery].declared.toList
      if (rules.isEmpty) throw ScanFailure("the query declares no rule")
      rules
    }
  }

  private def load(text: String): Class[?] = {
    val folder = Files.createTempDirectory("query")
    val source = Files.writeString(folder.resolve("query.scala"), s"$Header$text\n}\n")
    val errors = mutable.Buffer.empty[String]
    val reporter: SimpleReporter = problem =>
      if (problem.level == Diagnostic.ERROR)
        // Positions count from 0, which makes up for the header's line.
        errors += problem.position.map(at => s"line ${at.line}: ").orElse("") + problem.message
    val arguments = Array("-usejavacp", "-color:never", "-d", folder.toString, source.toString)
    if (dotty.tools.dotc.Driver().process(arguments, reporter, null).hasErrors)
      throw ScanFailure(s"the query does not compile: ${errors.take(5).mkString("\n")}")
    URLClassLoader(Array(folder.toUri.toURL), getClass.getClassLoader).loadClass("TaskQuery")
  }
}
