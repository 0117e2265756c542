package secoracle

import io.shiftleft.codepropertygraph.generated.Cpg
import io.shiftleft.codepropertygraph.generated.nodes.*
import io.shiftleft.semanticcpg.language.*

/** The steps of a finding, ending where it is reported. */
type Trace = List[AstNode]

final class Rule(val id: String, val cwe: Int, val message: String)(val find: () => Seq[Trace])

/** One graph, with the analyses that the rules share. */
final class Scan(val cpg: Cpg, val language: Language) {
  val library: Library        = language.library
  lazy val names: Names       = Names(cpg, language)
  lazy val guards: Guards     = Guards(names, library)
  lazy val dataFlow: DataFlow = DataFlow(cpg, names, library)

  /** Input from the libraries, and the parameters of functions that nothing else calls. */
  lazy val sources: List[CfgNode] = {
    val input = library.sources.flatMap(use =>
      (names.calls(use.api) ++ names.attributes(use.api)).flatMap(names.values(_, use.slot))
    )
    // Python's front end adds callers of its own to every method of a class.
    def madeUp(method: Method) = method.name.matches(".*<(metaClass.*|fakeNew)>")
    def called(method: Method): Boolean =
      method.callIn(using NoResolve).map(_.method).exists(caller => caller != method && !madeUp(caller))
    val parameters = cpg.method.filterNot(method => method.isExternal || madeUp(method) || called(method)).parameter
    input.toList ++ parameters.filterNot(p => s"${p.typeFullName} ${p.name}".matches(library.trustedParameters))
  }
}
