package secoracle

import io.joern.dataflowengineoss.DefaultSemantics
import io.joern.dataflowengineoss.passes.reachingdef.ReachingDefPass
import io.joern.dataflowengineoss.semanticsloader.{FullNameSemantics, Semantics}
import io.joern.x2cpg.X2Cpg
import io.joern.x2cpg.frontendspecific.pysrc2cpg.postProcessingPasses
import io.joern.x2cpg.passes.frontend.XTypeRecoveryConfig
import io.joern.{c2cpg, javasrc2cpg, pysrc2cpg}
import io.shiftleft.codepropertygraph.generated.Cpg
import java.net.URI
import java.nio.file.{FileSystems, Files, Path}
import java.util.zip.{ZipEntry, ZipOutputStream}
import scala.jdk.CollectionConverters.*
import scala.util.Using

/** Runs Joern's front ends and passes in this process. */
object FrontEnd {

  /** Joern's summaries of operators. Those of library functions are left to our tables. */
  val semantics: Semantics = FullNameSemantics.fromList(DefaultSemantics.operatorFlows)

  /** A method with more definitions gets no data flow, and is not reported as covered. */
  private val MaxDefinitions = 10000

  /** Builds a graph in memory, which the caller closes. */
  def graph(language: Language, root: Path): Cpg = {
    val input = root.toString
    val cpg = (language match {
      case Language.C | Language.Cpp =>
        c2cpg.C2Cpg().createCpg(c2cpg.Config().withInputPath(input).withOutputPath(""))
      case Language.Python =>
        val config = pysrc2cpg.Py2CpgOnFileSystemConfig(ignoreVenvDir = false)
        pysrc2cpg.Py2CpgOnFileSystem().createCpg(config.withInputPath(input).withOutputPath(""))
      case Language.Java =>
        val config = javasrc2cpg.Config().withJdkPath(javaTypes.toString).withCacheJdkTypeSolver(true)
        javasrc2cpg
          .JavaSrc2Cpg()
          .createCpg(config.withDelombokMode("no-delombok").withInputPath(input).withOutputPath(""))
    }).get
    X2Cpg.applyDefaultOverlays(cpg)
    if (language == Language.Python) postProcessingPasses(cpg, XTypeRecoveryConfig()).foreach(_.createAndApply())
    new ReachingDefPass(cpg, MaxDefinitions)(using semantics).createAndApply()
    cpg
  }

  /** A folder with a jar of the `java.*` classes. The Java front end reads types from a JDK's
    * archives, which a JRE lacks, so they are taken from the running one.
    */
  private lazy val javaTypes: Path = {
    val folder  = Files.createDirectories(Server.state.resolve("java-types"))
    val runtime = FileSystems.getFileSystem(URI.create("jrt:/"))
    Using.resource(ZipOutputStream(java.io.BufferedOutputStream(Files.newOutputStream(folder.resolve("java.jar"))))) {
      jar =>
        jar.setLevel(1)
        for (module <- List("java.base", "java.sql").map(runtime.getPath("/modules", _)) if Files.exists(module))
          Using.resource(Files.walk(module.resolve("java"))) {
            _.iterator.asScala.filter(_.toString.endsWith(".class")).foreach { file =>
              jar.putNextEntry(ZipEntry(module.relativize(file).toString))
              Files.copy(file, jar)
            }
          }
    }
    folder
  }
}
