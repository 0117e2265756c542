package secoracle

import flatgraph.{DiffGraphApplier, DiffGraphBuilder, Edge}
import io.joern.dataflowengineoss.language.*
import io.joern.dataflowengineoss.queryengine.EngineContext
import io.shiftleft.codepropertygraph.generated.nodes.*
import io.shiftleft.codepropertygraph.generated.{Cpg, EdgeTypes, Operators}
import io.shiftleft.semanticcpg.language.*

/** Asks Joern's engine for paths.
  *
  * The engine keeps one path for each source and sink, so discarding sanitised paths afterwards
  * would lose an unsanitised one beside them. Barriers are cut out of the graph instead.
  */
final class DataFlow(cpg: Cpg, names: Names, library: Library) {
  val context: EngineContext = EngineContext(FrontEnd.semantics)

  separateArguments()
  joinAccesses()

  /** Paths that avoid `barriers`. Nothing leaves a barrier, and `checked` values receive nothing. */
  def paths(
      sources: Seq[CfgNode],
      sinks: Seq[CfgNode],
      barriers: Set[CfgNode],
      checked: Set[CfgNode] = Set.empty
  ): Seq[Trace] = {
    def open(node: CfgNode) = !barriers(node) && !checked(node)
    val (from, to)          = (sources.filter(open), sinks.filter(open))
    if (from.isEmpty || to.isEmpty) return Nil

    val leaving  = barriers.toList.flatMap(_.outE(EdgeTypes.REACHING_DEF))
    val entering = checked.toList.flatMap(node => incoming(node).filterNot(isWrite))
    val cut      = leaving ++ entering.filterNot(edge => barriers(edge.src.asInstanceOf[CfgNode]))
    change(diff => cut.foreach(diff.removeEdge))
    try to.iterator.reachableByFlows(from)(using context).map(_.elements).toList
    finally change(diff => cut.foreach(edge => diff.addEdge(edge.src, edge.dst, EdgeTypes.REACHING_DEF, edge.property)))
  }

  /** Joern lets the arguments of an unknown call taint one another, so that a bound parameter
    * would taint its query. This keeps only the flows into values that the call is known to write.
    */
  private def separateArguments(): Unit = change { diff =>
    val written = library.writers.flatMap(use => names.calls(use.api).flatMap(names.values(_, use.slot))).toSet
    for (call <- cpg.call if !call.name.matches("<operators?>.assignment.*"); value <- call.argument if !written(value))
      incoming(value).filter(isWrite).foreach(diff.removeEdge)

    // `text.append(a).append(b)` and `strcpy(text + n, b)` both write b to `text`.
    for (value <- written; call <- value.inCall; target <- Some(variableBehind(value)) if target != value)
      call.argument.filter(_ != value).foreach(diff.addEdge(_, target, EdgeTypes.REACHING_DEF, target.code))
  }

  /** Joern carries taint from `a` to `a.b`, but not on to `a.b[c]`, nor from `p` to `*p`. */
  private def joinAccesses(): Unit = change { diff =>
    for {
      access <- cpg.call.name("<operator>.(.*(ield|ndex)Access|indirection)")
      base   <- access.argumentOption(1).map(unwrapped)
      if base.isInstanceOf[Call] || access.name == Operators.indirection
      if !access._reachingDefIn.contains(base)
    } diff.addEdge(base, access, EdgeTypes.REACHING_DEF, base.code)
  }

  private def variableBehind(value: Expression): Expression = value match {
    case call: Call if call.name == Operators.addition => call.argumentOption(1).fold(value)(variableBehind)
    case call: Call if call.name == "append"           => call.argumentOption(0).fold(value)(variableBehind)
    case _                                             => value
  }

  private def incoming(node: CfgNode): List[Edge] = node.inE(EdgeTypes.REACHING_DEF).toList

  /** Whether an edge joins two arguments of one call. */
  private def isWrite(edge: Edge): Boolean = (edge.src, edge.dst) match {
    case (from: Expression, to: Expression) => from.inCall.exists(call => to.inCall.contains(call))
    case _                                  => false
  }

  private def change(edit: DiffGraphBuilder => Unit): Unit = {
    val diff = Cpg.newDiffGraphBuilder
    edit(diff)
    DiffGraphApplier.applyDiff(cpg.graph, diff)
  }
}
