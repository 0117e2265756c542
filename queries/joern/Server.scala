package secoracle

import java.nio.file.{Files, Path, StandardCopyOption}
import scala.jdk.CollectionConverters.*
import scala.util.{Try, Using}

/** A failure whose message says all that the user needs. */
final class ScanFailure(message: String) extends Exception(message)

/** Answers the requests of scan.sh, one at a time, in the working directory.
  *
  * A request is a folder `request.X` holding `language`, `source` and perhaps `query.sc`. The empty
  * file `request.X.ready` submits it. The answer is `result.sarif` or `error` in the folder.
  */
object Server {
  val state: Path = Path.of("").toAbsolutePath

  def main(args: Array[String]): Unit = {
    Warnings.listen()
    stopWhenUnwanted()
    while (true) {
      val submitted = Using(Files.newDirectoryStream(state, "*.ready"))(_.asScala.toList).getOrElse(Nil)
      if (submitted.isEmpty) Thread.sleep(20)
      for (marker <- submitted if Files.deleteIfExists(marker))
        answer(state.resolve(marker.getFileName.toString.stripSuffix(".ready")))
    }
  }

  /** Ends the process, even during a scan, once `server.pid` is gone or names a successor. */
  private def stopWhenUnwanted(): Unit = {
    def wanted = Try(Files.readString(state.resolve("server.pid")))
      .fold(_ => false, _.startsWith(s"${ProcessHandle.current.pid} "))
    val watchdog = Thread { () =>
      Thread.sleep(2000)
      while (wanted) Thread.sleep(250)
      Runtime.getRuntime.halt(0)
    }
    watchdog.setDaemon(true)
    watchdog.start()
  }

  private def answer(request: Path): Unit = {
    val (name, text) =
      try ("result.sarif", scan(request))
      catch { case failure: Throwable => ("error", describe(failure)) }
    // This fails only when the caller has given up and removed the folder, or the disk is full.
    // In the second case the exception ends the server, which the caller sees.
    try {
      val partial = Files.write(request.resolve("partial"), text.getBytes("UTF-8"))
      Files.move(partial, request.resolve(name), StandardCopyOption.ATOMIC_MOVE)
    } catch { case _: java.nio.file.NoSuchFileException => () }
  }

  private def scan(request: Path): String = {
    val language = Language.named(Files.readString(request.resolve("language")))
    val source   = Path.of(Files.readString(request.resolve("source")))
    val own      = Some(request.resolve("query.sc")).filter(Files.exists(_)).map(OwnQuery.compile)
    val tree     = SourceTree.copy(language, source, request.resolve("src"))
    Warnings.take()
    Using.resource(FrontEnd.graph(language, tree.root)) { cpg =>
      val coverage = Coverage(cpg, language, tree)
      val parsing  = Warnings.take()
      if (coverage.files.isEmpty)
        throw ScanFailure(("the front end parsed no file" :: parsing.map(_.text).take(3)).mkString(": "))

      val scan     = Scan(cpg, language)
      val findings = own.fold(language.rules(scan))(_(scan)).map(rule => rule -> rule.find())
      // The data-flow engine logs an exception in one of its tasks and carries on without it.
      val querying = Warnings.take()
      for (warning <- querying; cause <- warning.cause) throw cause
      Sarif(tree).log(findings, coverage, (parsing ++ querying).map(_.text))
    }
  }

  private def describe(failure: Throwable): String = failure match {
    case known: ScanFailure => known.getMessage
    case _ =>
      val cause = Iterator.iterate(failure)(_.getCause).takeWhile(_ != null).take(10).toList.last
      (s"the scan failed: $cause" +: cause.getStackTrace.take(8).map(frame => s"  at $frame")).mkString("\n")
  }
}
