package secoracle

import io.shiftleft.codepropertygraph.generated.Operators
import io.shiftleft.codepropertygraph.generated.nodes.*
import io.shiftleft.semanticcpg.language.*
import scala.collection.mutable

/** Rules for C and C++ that follow a pointer along the control flow of one function. */
final class LifetimeRules(scan: Scan) {
  import scan.{cpg, guards, names}

  def all: Seq[Rule] = Seq(
    Rule("use-after-free", 416, "Memory is used after it was freed.")(() => afterFree.filterNot(endsInRelease)),
    Rule("double-free", 415, "Memory is freed twice.")(() => afterFree.filter(endsInRelease)),
    Rule("unchecked-allocation", 476, "An allocation that can fail is used without a test for null.")(() =>
      uncheckedAllocations
    ),
    Rule("stack-address-return", 562, "The address of a local variable is returned.")(() => stackAddresses)
  )

  private lazy val afterFree: Seq[Trace] = for {
    release <- names.calls(CMemory.releases)
    pointer <- release.argumentOption(1).map(unwrapped).toList if variables(pointer) == List(pointer)
    use     <- firstAfter(release, found = uses(_, pointer), stop = changes(_, pointer))
  } yield List(release, use)

  private def endsInRelease(trace: Trace) = trace.last match {
    case call: Call => names.is(call, CMemory.releases)
    case _          => false
  }

  private def uses(node: CfgNode, pointer: Expression): Boolean = node match {
    case call: Call if !isOperator(call) || names.is(call, CMemory.releases) => call.argument.exists(same(_, pointer))
    case exit: Return => exit.astChildren.collectAll[Expression].exists(same(_, pointer))
    case _            => dereferences(node, pointer)
  }

  private def uncheckedAllocations: Seq[Trace] = for {
    assignment <- cpg.call.nameExact(Operators.assignment).toList
    if assignment.argumentOption(2).map(unwrapped).iterator.isCall.exists(names.is(_, CMemory.allocators))
    if !isTested(assignment)
    pointer <- assignment.argumentOption(1).toList
    use <- firstAfter(
      assignment,
      found = dereferences(_, pointer),
      stop = node => changes(node, pointer) || tests(node, pointer)
    )
  } yield List(assignment, use)

  private def tests(node: CfgNode, pointer: Expression) = node match {
    case call: Call if names.is(call, CMemory.assertions) => call.argument.exists(_.code.contains(pointer.code))
    case value: Expression                                => value.code == pointer.code && isTested(value)
    case _                                                => false
  }

  private def isTested(value: Expression): Boolean = value._conditionIn.nonEmpty || value.inCall.exists { call =>
    call.name.matches(
      "<operator>.(logical.*|equals|notEquals)"
    ) || call.name == Operators.conditional && value.argumentIndex == 1
  }

  private def stackAddresses: Seq[Trace] = {
    val direct = for {
      exit  <- cpg.ret.toList
      value <- exit.astChildren.collectAll[Expression]
      local <- addressed(value)
    } yield List(local, exit)
    val stored = for {
      assignment <- cpg.call.nameExact(Operators.assignment).toList
      local      <- assignment.argumentOption(2).flatMap(addressed).toList
      pointer    <- assignment.argumentOption(1).toList
      exit <- firstAfter(
        assignment,
        found = node => node.isInstanceOf[Return] && uses(node, pointer),
        stop = changes(_, pointer)
      )
    } yield List(local, assignment, exit)
    // A C++ function that returns a string by value copies the array.
    (direct ++ stored).filter(_.last.asInstanceOf[Return].method.methodReturn.typeFullName.matches(".*\\*.*"))
  }

  /** The automatic variable into which a value points. */
  private def addressed(value: Expression): Option[Local] = {
    def local(name: Expression) = Some(name)
      .collect { case id: Identifier => id }
      .flatMap(_.refsTo.collectAll[Local].nextOption())
      .filter(declared => declared.closureBindingId.isEmpty && declared.method.contains(value.method))
      .filterNot(declared => declared.code.matches("(?s).*(\\b(static|extern)\\b|&|<global>|<unknown>).*"))
    def storage(place: Expression): Option[Local] = place match {
      case call: Call if call.name == Operators.fieldAccess         => call.argumentOption(1).flatMap(storage)
      case call: Call if call.name == Operators.indirectIndexAccess => call.argumentOption(1).flatMap(addressed)
      case _                                                        => local(place)
    }
    unwrapped(value) match {
      case call: Call if call.name == Operators.addressOf => call.argumentOption(1).flatMap(storage)
      case call: Call if call.name == Operators.addition  => call.argumentOption(1).flatMap(addressed)
      case other                                          => local(other).filter(_.typeFullName.endsWith("]"))
    }
  }

  private def same(value: Expression, pointer: Expression) = unwrapped(value).code == pointer.code

  private def dereferences(node: CfgNode, pointer: Expression): Boolean = node match {
    case call: Call if call.argument.exists(same(_, pointer)) =>
      CMemory.dereferences.exists(use =>
        names.is(call, use.api) && names.values(call, use.slot).exists(same(_, pointer))
      ) &&
      !call.inAst.isCall.exists(_.name == Operators.sizeOf)
    case _ => false
  }

  /** Whether a node may give the pointer, or a variable that it is reached through, a new value. */
  private def changes(node: CfgNode, pointer: Expression): Boolean = node match {
    case call: Call if call.name.matches("<operators?>.(assignment.*|.*crement|addressOf)") =>
      call.argumentOption(1).exists(target => pointer.ast.exists(_.code == target.code))
    case _ => false
  }

  /** The first node to be `found` on each way on from `start` that meets no `stop`. */
  private def firstAfter(start: CfgNode, found: CfgNode => Boolean, stop: CfgNode => Boolean): List[CfgNode] = {
    val seen    = mutable.Set.empty[CfgNode]
    val hits    = mutable.Buffer.empty[CfgNode]
    val pending = mutable.Queue.from(guards.successors(start))
    while (pending.nonEmpty) {
      val node = pending.dequeue()
      if (seen.add(node) && !stop(node)) {
        if (found(node)) hits += node else pending ++= guards.successors(node)
      }
    }
    hits.toList
  }
}
