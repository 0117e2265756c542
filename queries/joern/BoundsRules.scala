package secoracle

import io.shiftleft.codepropertygraph.generated.Operators
import io.shiftleft.codepropertygraph.generated.nodes.*
import io.shiftleft.semanticcpg.language.*

/** Rules for C and C++ about sizes, lengths and indexes. */
final class BoundsRules(scan: Scan) {
  import scan.{cpg, guards, names}

  def all: Seq[Rule] = Seq(
    Rule("unbounded-copy", 120, "Untrusted text is copied with no limit on its length.")(() => unboundedCopies),
    Rule("unchecked-copy-length", 787, "A copy's length is not kept within its destination.")(() => copyLengths),
    Rule("unchecked-write-index", 787, "An element is written at an index that is not kept in bounds.")(() =>
      indexes.filter(isWrite)
    ),
    Rule("unchecked-read-index", 125, "An element is read at an index that is not kept in bounds.")(() =>
      indexes.filterNot(isWrite)
    ),
    Rule("allocation-size-overflow", 190, "Arithmetic on an unchecked value can overflow an allocation's size.")(() =>
      allocationSizes
    )
  )

  private def unboundedCopies: Seq[Trace] = {
    val copied = names.calls(CMemory.stringCopies).flatMap(call => call.argumentOption(2).map(_ -> call)) ++
      names.calls(CMemory.formats).flatMap(call => formattedStrings(call).map(_ -> call))
    val unmeasured = copied.filterNot((text, call) => measured(text, call))
    val scanned =
      names.calls(CMemory.scans).filter(_.argument.isLiteral.exists(_.code.matches("(?s).*(?<!%)%(s|\\[).*")))
    val numbers = scan.library.harmless.flatMap(names.calls).toSet[CfgNode]
    (names.calls(CMemory.lineReads) ++ scanned).map(List(_)) ++ reaching(unmeasured, numbers, Set.empty)
  }

  /** The arguments for `%s` without a precision, or the format itself if it is not a literal. */
  private def formattedStrings(call: Call): List[Expression] = call.argumentOption(2).toList.flatMap {
    case format: Literal =>
      val conversions = "%[^%a-zA-Z]*[hlzjtL]*[%a-zA-Z]".r.findAllIn(format.code).filter(_ != "%%").toList
      val consumers   = conversions.flatMap(conversion => List.fill(conversion.count(_ == '*'))("*") :+ conversion)
      consumers.zipWithIndex.filter(_._1.matches("%[^.]*s")).flatMap((_, position) => call.argumentOption(position + 3))
    case format => List(format)
  }

  /** Whether the text's length was compared before the copy, or gave the destination its size. */
  private def measured(text: Expression, copy: Call): Boolean = {
    def measures(value: Expression) = names.ingredients(value).exists {
      case length: Call =>
        names.is(length, CMemory.lengths) && variables(length).exists(v => variables(text).exists(_.code == v.code))
      case _ => false
    }
    copy.argumentOption(1).toList.flatMap(allocatedSizes).exists(measures) ||
    copy.method.call.name("<operator>.(less|greater).*").exists(test => measures(test) && guards.dominates(test, copy))
  }

  private def copyLengths: Seq[Trace] = {
    val copies = for {
      copy   <- CMemory.copies
      call   <- names.calls(copy.api)
      target <- call.argumentOption(copy.target)
      length <- call.argumentOption(copy.length)
    } yield (call, target, length)
    val tooLong = copies.flatMap { (call, target, length) =>
      for (
        (array, size) <- fixedArray(target)
        if array.typeFullName.matches("(.*char|u?int8_t) ?\\[\\d+]") && constant(length).exists(_ > size)
      )
        yield List(array, call)
    }
    val unsized = copies.filterNot { (_, target, length) =>
      val sizedBy = allocatedSizes(target).flatMap(names.ingredients(_)).map(_.code).toSet
      variables(length).forall(variable => sizedBy(variable.code))
    }
    tooLong ++ unchecked(unsized.map((call, _, length) => length -> call))
  }

  private lazy val indexes: Seq[Trace] = {
    val accesses = for {
      access <- cpg.call.nameExact(Operators.indirectIndexAccess, Operators.indexAccess).toList
      if !access.inAstMinusLeaf.isCall.exists(_.name == Operators.sizeOf) && !access.inCall.exists(
        _.name == Operators.addressOf
      )
      base  <- access.argumentOption(1)
      index <- access.argumentOption(2)
    } yield (access, base, index)
    val outside = accesses.flatMap { (access, base, index) =>
      for ((array, size) <- fixedArray(base) if constant(index).exists(_ >= size)) yield List(array, access)
    }
    val unsized = accesses.filterNot { (_, base, index) =>
      variables(index).forall(variable => allocatedSizes(base).flatMap(variables).exists(_.code == variable.code))
    }
    outside ++ unchecked(unsized.map((access, _, index) => index -> access))
  }

  private def isWrite(trace: Trace): Boolean = trace.last match {
    case access: Call =>
      access.argumentIndex == 1 && access.inCall.exists(_.name.matches("<operators?>.(assignment.*|.*crement)"))
    case _ => false
  }

  private def allocationSizes: Seq[Trace] = {
    val operands = for {
      use     <- CMemory.sizes
      call    <- names.calls(use.api)
      size    <- names.values(call, use.slot)
      product <- names.ingredients(size, depth = 1).collect { case part: Call => part }
      if product.name.matches("<operator>.(multiplication|shiftLeft|addition)")
      operand <- product.argument
    } yield operand -> call
    // The length of something that exists is too small to overflow.
    unchecked(operands, names.calls(CMemory.lengths))
  }

  /** Paths on which input reaches a number without being compared, masked or limited. */
  private def unchecked(sinks: Seq[(Expression, Call)], bounded: List[Call] = Nil): Seq[Trace] =
    reaching(
      sinks.filterNot((value, _) => variables(value).isEmpty && value.ast.isCall.forall(isOperator)),
      (limited ++ bounded).toSet,
      compared
    )

  private lazy val limited: List[Call] = names.calls(CMemory.limits) ++ cpg.call.nameExact(Operators.sizeOf)

  private lazy val compared: Set[CfgNode] =
    (cpg.identifier.toList ++ cpg.call.filter(call => variables(call) == List(call))).filter(guards.compared).toSet

  private def reaching(sinks: Seq[(Expression, Call)], barriers: Set[CfgNode], checked: Set[CfgNode]): Seq[Trace] = {
    val reportedAt = sinks.groupMap[AstNode, Call](_._1)(_._2)
    scan.dataFlow.paths(scan.sources, sinks.map(_._1), barriers, checked).flatMap { path =>
      reportedAt.getOrElse(path.last, Nil).map(path :+ _)
    }
  }

  /** The size arguments of the calls whose result a pointer was given. */
  private def allocatedSizes(pointer: Expression): List[Expression] =
    variables(pointer).take(1).flatMap(names.assigned).map(unwrapped).flatMap {
      case call: Call if call.name.matches("(?i).*(alloc|new).*") => call.argument.toList
      case _                                                      => Nil
    }

  /** The declaration and length of a local array. */
  private def fixedArray(value: Expression): Option[(Local, Long)] = for {
    local  <- Some(value).collect { case name: Identifier => name }.flatMap(_.refsTo.collectAll[Local].nextOption())
    length <- "^[^\\[]*\\[(\\d+)]".r.findFirstMatchIn(local.typeFullName).flatMap(_.group(1).toLongOption)
  } yield (local, length)

  private def constant(value: Expression): Option[Long] = value match {
    case literal: Literal =>
      scala.util.Try(java.lang.Long.decode(literal.code.replaceAll("[uUlL]+$", "")).longValue).toOption
    case _ => None
  }
}
