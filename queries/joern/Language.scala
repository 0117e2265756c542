package secoracle

/** The languages that can be scanned, with the file names that their front ends read. */
enum Language(val extensions: Set[String]) {
  case C extends Language(Set("c", "h", "cc", "cp", "cpp", "cxx", "c++", "hh", "hp", "hpp", "hxx", "h++", "ipp", "tcc"))
  case Cpp    extends Language(Language.C.extensions)
  case Python extends Language(Set("py"))
  case Java   extends Language(Set("java"))

  def isNative: Boolean = this == C || this == Cpp

  def library: Library = this match {
    case C | Cpp => CLibrary.library
    case Python  => PythonLibrary.library
    case Java    => JavaLibrary.library
  }

  def rules(scan: Scan): Seq[Rule] =
    InjectionRules(scan).all ++ (if (isNative) BoundsRules(scan).all ++ LifetimeRules(scan).all else Nil)
}

object Language {
  def named(name: String): Language =
    values.find(_.toString.equalsIgnoreCase(name)).getOrElse(throw ScanFailure(s"unknown language: $name"))
}
