package secoracle

import java.util.regex.Pattern

/** Calls and attributes by name. One of the spellings that `Names` gives must match `pattern`,
  * either whole or after a dot.
  */
final class Api(pattern: String) {
  private val compiled = Pattern.compile(s"(?:.*\\.)?(?:$pattern)", Pattern.DOTALL)

  def matches(spelling: String): Boolean = compiled.matcher(spelling).matches
}

/** Which of a call's values are meant. Arguments count from 1, and 0 is the receiver. */
enum Slot {
  case At(index: Int, keyword: String = "")
  case From(index: Int)
  case Result

  /** The first argument or, if that is an array written in place, its first element. */
  case Program
}

/** What must also hold for a call to be a sink. */
enum When {
  case Always

  /** It has a keyword argument `shell` that is not plainly false. */
  case ShellKeyword

  /** One of its arguments names a shell. */
  case ShellProgram

  /** One of its arguments is built from a literal with an HTML tag. */
  case Markup
}

/** Some values of the calls to an API. */
final case class Use(pattern: String, slot: Slot, when: When = When.Always) {
  val api: Api = Api(pattern)
}

/** A test that makes its subject harmless where it came out as `outcome`.
  *
  * @param other what the code of another operand must match
  * @param after the API that must have produced the subject
  */
final case class Check(pattern: String, subject: Slot, outcome: Boolean, other: String = "", after: String = "") {
  val api: Api              = Api(pattern)
  val producer: Option[Api] = Option.when(after.nonEmpty)(Api(after))
}

/** One kind of injection.
  *
  * @param views the decorators of functions whose result is a sink
  * @param formatters functions like `printf` that sanitise unless their format has a plain `%s`
  */
final case class Injection(
    cwe: Int,
    sinks: Seq[Use],
    sanitisers: Seq[Api],
    checks: Seq[Check] = Nil,
    views: Option[Api] = None,
    formatters: Option[Api] = None
)

/** What is known of a language's libraries.
  *
  * @param writers the values that a call fills from its other arguments
  * @param trustedParameters matches `TYPE NAME` for parameters that are never sources
  * @param harmless calls whose result can carry no kind of injection
  * @param exits calls that do not return
  */
final case class Library(
    sources: Seq[Use],
    writers: Seq[Use],
    trustedParameters: String,
    harmless: Seq[Api],
    checks: Seq[Check],
    exits: Api,
    injections: Seq[Injection]
)
