package secoracle

import java.util.concurrent.ConcurrentLinkedQueue
import java.util.logging.{Handler, Level, LogManager, LogRecord, Logger}

final case class Warning(text: String, cause: Option[Throwable])

/** Collects Joern's warnings, which are its only sign of a skipped file or an abandoned search. */
object Warnings extends Handler {
  private val logged = ConcurrentLinkedQueue[Warning]()

  def listen(): Unit = {
    LogManager.getLogManager.reset()
    val root = Logger.getLogger("")
    root.setLevel(Level.WARNING)
    root.addHandler(this)
  }

  /** The warnings since the last call. */
  def take(): List[Warning] = Iterator.continually(logged.poll()).takeWhile(_ != null).toList

  override def publish(record: LogRecord): Unit = {
    val cause = Option(record.getThrown)
    logged.add(Warning((s"${record.getMessage}" :: cause.toList).mkString(" ").take(400), cause))
  }
  override def flush(): Unit = ()
  override def close(): Unit = ()
}
