package secoracle

import com.github.javaparser.{JavaParser, ParserConfiguration}
import java.nio.charset.StandardCharsets.UTF_8
import java.nio.file.{Files, Path}
import scala.jdk.CollectionConverters.*
import scala.util.Using

/** A file as the front end sees it. `path` is the original's, and its lines have the same numbers. */
final case class SourceFile(path: String, lines: Vector[String])

/** A copy of the sources under `root`, by their names in the graph. */
final case class SourceTree(root: Path, files: Map[String, SourceFile])

object SourceTree {

  /** Names that a front end would skip without a word. */
  private val Skipped = """\..*|tests?|CMakeFiles""".r

  def copy(language: Language, source: Path, root: Path): SourceTree = {
    val base = source.toRealPath()
    val paths = Using.resource(Files.walk(base)) {
      _.iterator.asScala
        .filter(file => language.extensions(extension(file)) && Files.isRegularFile(file))
        .filterNot(file => file.startsWith(Server.state) && !base.startsWith(Server.state))
        .map(base.relativize)
        .toList
    }
    if (paths.isEmpty) throw ScanFailure(s"no ${language.toString.toLowerCase} file in $source")

    // With no C++ file to include it, a .h file would be read as C.
    val loneHeaders = language == Language.Cpp && paths.forall(extension(_) == "h")
    val files = paths.map { path =>
      val parts = path.iterator.asScala.map(_.toString).map(part => if (Skipped.matches(part)) s"_kept_$part" else part)
      val name  = parts.mkString("/") + (if (loneHeaders) "pp" else "")
      val lines = String(Files.readAllBytes(base.resolve(path)), UTF_8).stripPrefix("\uFEFF").split("\r?\n").toVector
      val whole = language match {
        case Language.Python => dedent(lines)
        case Language.Java   => enclose(lines)
        case _               => lines
      }
      Files.createDirectories(root.resolve(name).getParent)
      Files.writeString(root.resolve(name), whole.mkString("", "\n", "\n"))
      name -> SourceFile(path.toString, lines)
    }
    SourceTree(root, files.toMap)
  }

  private def extension(file: Path): String = file.toString.drop(file.toString.lastIndexOf('.') + 1)

  /** Moves a Python method that was cut from its class to the left margin. */
  private def dedent(lines: Vector[String]): Vector[String] = {
    val first  = lines.find(line => !line.isBlank && !line.trim.startsWith("#"))
    val margin = first.fold("")(_.takeWhile(c => c == ' ' || c == '\t'))
    lines.map(_.stripPrefix(margin))
  }

  /** Puts bare Java methods in a class, and bare statements in a method. */
  private def enclose(lines: Vector[String]): Vector[String] = {
    val parser = JavaParser(ParserConfiguration().setLanguageLevel(ParserConfiguration.LanguageLevel.RAW))
    val start  = lines.lastIndexWhere(_.matches("""\s*(import|package)\s.*;.*""")) + 1
    def within(open: String, close: String) =
      lines.take(start) ++ lines.lift(start).map(open + _) ++ lines.drop(start + 1) :+ close
    Iterator(lines, within("class Bare { ", "}"), within("class Bare { Object bare() { ", "}}"))
      .find(text => parser.parse(text.mkString("\n")).isSuccessful)
      .getOrElse(lines)
  }
}
