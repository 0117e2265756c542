package secoracle

import io.shiftleft.codepropertygraph.generated.Operators
import io.shiftleft.codepropertygraph.generated.nodes.*
import io.shiftleft.semanticcpg.language.*
import scala.collection.mutable

/** Finds the values that a dominating test has dealt with. */
final class Guards(names: Names, library: Library) {

  /** The uses of a variable that can be reached only after its value has passed one of `checks`. */
  def validated(method: Method, checks: Seq[Check]): List[Expression] =
    for {
      (condition, branch) <- branches(method)
      outcome             <- List(true, false)
      subjects = passed(condition, outcome, checks) if subjects.nonEmpty
      guarded  = onlyAfter(method, condition, branch, outcome)
      subject <- subjects
      changed = reachable(guarded.filter(writes(_, subject)), (_, next) => next != condition)
      node <- guarded if node.code == subject && !changed(node)
    } yield node

  private def writes(node: CfgNode, variable: String): Boolean = node match {
    case call: Call if call.name.matches("<operators?>.assignment.*") =>
      call.argumentOption(1).exists(_.code == variable)
    case call: Call =>
      library.writers.exists(use => names.is(call, use.api) && names.values(call, use.slot).exists(_.code == variable))
    case _ => false
  }

  /** The conditions, with what runs when each is true. An assertion has no other way on. */
  private def branches(method: Method): List[(Expression, Option[AstNode])] = {
    val statements = method.controlStructure.controlStructureType("IF|WHILE").flatMap { statement =>
      statement.condition.map(test => test -> statement.astChildren.filter(_.order > test.order).minByOption(_.order))
    }
    val expressions = method.call.nameExact(Operators.conditional, "<operator>.assert").flatMap { call =>
      call.argumentOption(1).map(_ -> call.argumentOption(2).filter(_ => call.name == Operators.conditional))
    }
    statements.toList ++ expressions
  }

  private def onlyAfter(
      method: Method,
      condition: Expression,
      branch: Option[AstNode],
      outcome: Boolean
  ): List[Expression] = {
    val whenTrue                          = branch.map(_.ast.toSet)
    val test                              = condition.ast.toSet
    def taken(from: CfgNode, to: CfgNode) = test(from) && !test(to) && whenTrue.forall(_(to)) == outcome
    val otherwise                         = reachable(List(method), !taken(_, _))
    reachable(List(method), (_, _) => true).iterator.filterNot(otherwise).collectAll[Expression].toList
  }

  private def reachable(starts: List[CfgNode], follow: (CfgNode, CfgNode) => Boolean): collection.Set[CfgNode] = {
    val seen    = mutable.Set.from(starts)
    val pending = mutable.Stack.from(starts)
    while (pending.nonEmpty) {
      val node = pending.pop()
      pending.pushAll(successors(node).filter(next => follow(node, next) && seen.add(next)))
    }
    seen
  }

  /** What can run next. Joern's graph carries on after `raise` and `exit`. */
  def successors(node: CfgNode): List[CfgNode] = node match {
    case call: Call if names.is(call, library.exits) => Nil
    case _                                           => node._cfgOut.collectAll[CfgNode].toList
  }

  /** The code of the values that are harmless when `test` comes out as `outcome`. */
  private def passed(test: Expression, outcome: Boolean, checks: Seq[Check]): Set[String] = unwrapped(test) match {
    case call: Call =>
      val operands          = call.argument.toList
      def each(as: Boolean) = operands.map(passed(_, as, checks))
      val derived = call.name match {
        case Operators.logicalNot => each(!outcome).flatten
        case Operators.logicalAnd | Operators.logicalOr =>
          if (outcome == (call.name == Operators.logicalAnd)) each(outcome).flatten else each(outcome).reduce(_ & _)
        case Operators.equals | Operators.notEquals | "<operator>.is" | "<operator>.isNot" =>
          val equal = outcome == (call.name == Operators.equals || call.name == "<operator>.is")
          if (operands.exists(isNull)) each(!equal).flatten else if (equal) each(true).flatten else Nil
        case _ => Nil
      }
      direct(call, outcome, checks) ++ derived
    case flag: Identifier =>
      names.assigned(flag).map(unwrapped) match {
        case List(call: Call) => direct(call, outcome, checks)
        case _                => Set.empty
      }
    case _ => Set.empty
  }

  private def direct(call: Call, outcome: Boolean, checks: Seq[Check]): Set[String] =
    checks.filter(check => check.outcome == outcome && names.is(call, check.api)).flatMap(subjects(call, _)).toSet

  private def subjects(call: Call, check: Check): List[String] = names.values(call, check.subject).flatMap { subject =>
    val operandFits =
      check.other.isEmpty || call.argument.exists(value => value != subject && value.code.matches(check.other))
    if (!operandFits) Nil
    else
      check.producer match {
        case None           => List(subject.code)
        case Some(producer) =>
          // Testing the resolved form of a path also vouches for the path it was made from.
          val producers = names.ingredients(subject).collect { case made: Call if names.is(made, producer) => made }
          val inputs    = producers.flatMap(_.argument.isIdentifier).map(_.code)
          if (producers.isEmpty) Nil else subject.ast.isIdentifier.code.toList ++ inputs
      }
  }

  private val Relations =
    Set(Operators.lessThan, Operators.lessEqualsThan, Operators.greaterThan, Operators.greaterEqualsThan)

  private val comparisons = mutable.Map.empty[Method, Map[String, List[Call]]]

  /** Whether a comparison with something other than zero dominates this use of a variable.
    * Neither its direction nor its bound is examined.
    */
  def compared(use: Expression): Boolean = {
    def table = use.method.call
      .filter(call => Relations(call.name) && !call.argument.exists(isNull))
      .flatMap(call => variables(call).map(_.code -> call))
      .toList
      .groupMap(_._1)(_._2)
    comparisons.getOrElseUpdate(use.method, table).getOrElse(use.code, Nil).exists(dominates(_, use))
  }

  /** Whether the whole condition that holds `test` comes before `node` on every way to it, and
    * after the last assignment to `node` that does so too.
    */
  def dominates(test: Expression, node: CfgNode): Boolean = {
    val whole = test.inAst
      .collectAll[Expression]
      .takeWhile {
        case call: Call => call == test || call.name.matches("<operator>.logical.*")
        case _          => false
      }
      .toSet[CfgNode]
    def replaces(earlier: CfgNode) = earlier match {
      case call: Call => call.name == Operators.assignment && call.argumentOption(1).exists(_.code == node.code)
      case _          => false
    }
    val dominators = Iterator.unfold(node)(_._dominateIn.collectAll[CfgNode].nextOption().map(next => (next, next)))
    dominators.takeWhile(!replaces(_)).exists(whole)
  }
}
