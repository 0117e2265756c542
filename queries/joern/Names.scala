package secoracle

import io.shiftleft.codepropertygraph.generated.nodes.*
import io.shiftleft.codepropertygraph.generated.{Cpg, Operators}
import io.shiftleft.semanticcpg.language.*
import scala.collection.mutable

/** Matches calls against the tables.
  *
  * Types are often unknown, so an expression has several spellings: as written (`cur.execute`), by
  * type (`Statement.execute`), by import, and by what was assigned (`db.cursor().execute`).
  */
final class Names(cpg: Cpg, language: Language) {
  private val MaxDepth     = 6
  private val MaxSpellings = 12

  private val Construction = """new\s+([\w.]+)""".r
  private val Declaration  = """([\w.]+)(?:<.*>)?\s+\w+$""".r

  private val imported: Map[String, List[String]] =
    if (language != Language.Python) Map.empty
    else cpg.imports.flatMap(i => i.importedAs.zip(i.importedEntity)).toList.groupMap(_._1)(_._2)

  private val assignments = mutable.Map.empty[Method, Map[String, List[Expression]]]
  private val spelled     = mutable.Map.empty[Call, List[String]]
  private val bySpelling  = cpg.call.toList.flatMap(call => spellings(call).map(_ -> call)).groupMap(_._1)(_._2)

  def calls(api: Api): List[Call] =
    bySpelling.iterator.filter((spelling, _) => api.matches(spelling)).flatMap(_._2).toList.distinct.sortBy(_.id)

  /** Reads of an attribute, such as `request.args`. */
  def attributes(api: Api): List[Call] = members.filter(_._2.exists(api.matches)).map(_._1)

  private lazy val members =
    if (language.isNative) Nil else cpg.call.filter(isMember).map(call => call -> callee(call, MaxDepth)).toList

  def is(call: Call, api: Api): Boolean = spellings(call).exists(api.matches)

  def values(call: Call, slot: Slot): List[Expression] = slot match {
    case Slot.Result      => List(call)
    case Slot.From(index) => call.argument.filter(_.argumentIndex >= index).toList
    case Slot.Program =>
      values(call, Slot.At(1)).flatMap {
        case array: Call if array.name == Operators.arrayInitializer => array.argumentOption(1)
        case other                                                   => Some(other)
      }
    case Slot.At(index, keyword) =>
      call.argument.filter(value => value.argumentName.fold(value.argumentIndex == index)(_.matches(keyword))).toList
  }

  /** Everything that a variable is assigned in its method, in any order. */
  def assigned(variable: Expression): List[Expression] = {
    def table = variable.method.call
      .nameExact(Operators.assignment)
      .toList
      .flatMap(call => call.argumentOption(1).zip(call.argumentOption(2)))
      .groupMap(_._1.code)(_._2)
    assignments.getOrElseUpdate(variable.method, table).getOrElse(variable.code, Nil)
  }

  /** The nodes of an expression and of what its variables were assigned. */
  def ingredients(value: Expression, depth: Int = 3): List[AstNode] = {
    val parts = value.ast.toList
    if (depth == 0) parts
    else
      parts ++ parts
        .collect { case name: Identifier => name }
        .flatMap(assigned)
        .distinct
        .flatMap(ingredients(_, depth - 1))
  }

  private def spellings(call: Call): List[String] =
    if (isOperator(call)) List(call.name) else spelled.getOrElseUpdate(call, callee(call, MaxDepth))

  private def callee(call: Call, depth: Int): List[String] = {
    def member(owner: Option[Expression], name: String) =
      owner.toList.flatMap(spell(_, depth - 1)).distinct.take(MaxSpellings).map(prefix => s"$prefix.$name")
    if (isMember(call))
      call.argumentOption(2).toList.flatMap(field => member(call.argumentOption(1), field.code))
    else if (isOperator(call)) List(call.name)
    else {
      val owner    = call.argument.find(value => value.argumentIndex == 0 && value.argumentName.isEmpty)
      val declared = Option.when(language == Language.Java)(call.methodFullName.takeWhile(_ != ':'))
      val written =
        if (owner.nonEmpty) member(owner, call.name).padTo(1, s"?.${call.name}")
        else if (language == Language.Java) List(call.code.takeWhile(_ != '(').trim)
        else call.name.replace("::", ".") :: imported.getOrElse(call.name, Nil)
      val constructed =
        Construction.findPrefixMatchOf(call.code).filter(_ => call.name == "<init>").map(_.group(1) + ".<init>")
      written ++ declared ++ constructed
    }
  }

  private def spell(value: Expression, depth: Int): List[String] = value match {
    case _ if depth <= 0 => List("?")
    case name: Identifier =>
      val typed =
        Option.when(language != Language.Python && name.typeFullName != "ANY")(name.typeFullName.stripSuffix("*"))
      // A bare Java method has no imports, so its types are known only as they are written.
      val declared = name.refsTo
        .collectAll[AstNode]
        .filter(_ => language == Language.Java)
        .flatMap(d => Declaration.findFirstMatchIn(d.code))
      name.name :: imported.getOrElse(name.name, Nil) ++ typed ++ declared.map(_.group(1)) ++
        assigned(name).take(3).flatMap(spell(_, depth - 1))
    case call: Call if call.name == Operators.fieldAccess => callee(call, depth) :+ call.typeFullName
    case call: Call                                       => callee(call, depth).map(_ + "()")
    case block: Block =>
      block.astChildren.collectAll[Expression].toList.takeRight(1).flatMap(spell(_, depth)) ++
        block.astChildren.isCall
          .nameExact("<init>")
          .flatMap(call => Construction.findPrefixMatchOf(call.code))
          .map(_.group(1))
    case _ => List("?")
  }
}

/** The value of an expression, without casts and the blocks that front ends wrap around it. */
def unwrapped(value: Expression): Expression = value match {
  case cast: Call if cast.name == Operators.cast => cast.argumentOption(2).fold(value)(unwrapped)
  case block: Block => block.astChildren.collectAll[Expression].toList.lastOption.fold(value)(unwrapped)
  case _            => value
}

def isMember(call: Call): Boolean = call.name == Operators.fieldAccess || call.name == Operators.indirectFieldAccess

def isOperator(call: Call): Boolean = call.name.startsWith("<operator")

def isNull(value: Expression): Boolean =
  unwrapped(value).code.matches("0|(<unknown> )?NULL|nullptr|null|None|false|False")

/** The variables, fields and elements that an expression reads, each taken whole. */
def variables(value: AstNode): List[Expression] = value match {
  case name: Identifier                                                                    => List(name)
  case call: Call if call.name == Operators.sizeOf                                         => Nil
  case call: Call if isMember(call) || call.name.matches(".*([iI]ndexAccess|indirection)") => List(call)
  case _ => value.astChildren.flatMap(variables).toList
}
