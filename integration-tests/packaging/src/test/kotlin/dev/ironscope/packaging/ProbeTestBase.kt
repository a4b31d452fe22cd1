package dev.ironscope.packaging

import org.junit.jupiter.api.io.TempDir
import java.io.File
import kotlin.test.assertContains
import kotlin.test.assertEquals

/** Runs the probe program in child JVMs, whose temporary directory is [tmp] unless a test says otherwise. */
abstract class ProbeTestBase {
    @TempDir lateinit var work: File
    val tmp by lazy { work.resolve("tmp").apply { mkdir() } }

    val jars = property("probe.classpath").split(File.pathSeparator).map(::File)
    val ironscopeJar = jars.single { it.name == "ironscope-$version.jar" }

    fun classPath(files: List<File> = jars) = listOf("-cp", files.joinToString(File.pathSeparator), "probe.ProbeKt")

    fun modulePath() = listOf("-p", jars.joinToString(File.pathSeparator)) +
        listOf("--add-modules", "dev.ironscope,kotlinx.coroutines.core", "-m", "probe/probe.ProbeKt")

    fun probe(vararg options: String, launch: List<String> = classPath(), wrapper: List<String> = emptyList()) =
        run(work, wrapper + java + "-XX:TieredStopAtLevel=1" + "-Djava.io.tmpdir=$tmp" + options + launch)

    fun Output.assertWorked() = assertEquals(listOf("ran on probe-1", "ran on probe-1"), out, err)

    /** The second attempt must tell as much as the first. */
    fun Output.assertRefused(cause: String, cure: String) {
        assertEquals(listOf(out.first(), out.first()), out)
        assertContains(out.first(), "java.lang.UnsatisfiedLinkError: Ironscope cannot load its native library")
        assertContains(out.first(), cause)
        assertContains(out.first(), cure)
    }
}
