package dev.ironscope.tests.support

import java.nio.file.Files
import java.nio.file.Path
import java.util.concurrent.TimeUnit
import kotlin.io.path.deleteIfExists
import kotlin.io.path.readText

/** Runs [mainClass] in a JVM of its own, on the JDK of the tests. Closing kills it if it still runs. */
class ChildJvm(
    mainClass: String,
    args: List<String> = emptyList(),
    jvmArgs: List<String> = emptyList(),
    classpath: String = System.getProperty("java.class.path"),
) : AutoCloseable {
    private val out = Files.createTempFile("child-jvm", ".out")
    private val err = Files.createTempFile("child-jvm", ".err")

    val process: Process =
        ProcessBuilder(listOf(JAVA) + OPTIONS + jvmArgs + listOf("-cp", classpath, mainClass) + args)
            .redirectOutput(out.toFile())
            .redirectError(err.toFile())
            .start()

    val stdout: String get() = out.readText()
    val stderr: String get() = err.readText()

    /** Waits until the program has printed [line]. */
    fun awaitLine(line: String) {
        awaitUntil("the child prints '$line'") { !process.isAlive || line in stdout.lines() }
        if (line !in stdout.lines()) fail("ended without printing '$line'")
    }

    /** Sends SIGTERM. */
    fun terminate() {
        process.toHandle().destroy()
    }

    /** Waits until the JVM exits, checks its status, and returns what it printed. */
    fun awaitExit(status: Int = 0): String {
        if (!process.waitFor(2 * PATIENCE.inWholeSeconds, TimeUnit.SECONDS)) fail("did not exit")
        if (process.exitValue() != status) fail("exited with ${process.exitValue()}, not $status")
        return stdout
    }

    override fun close() {
        process.destroyForcibly().waitFor()
        out.deleteIfExists()
        err.deleteIfExists()
    }

    private fun fail(problem: String): Nothing =
        throw AssertionError("The child JVM $problem\nstdout:\n$stdout\nstderr:\n$stderr")

    companion object {
        private val JAVA = Path.of(System.getProperty("java.home"), "bin", "java").toString()
        private val OPTIONS = listOf("--enable-native-access=ALL-UNNAMED", "-XX:TieredStopAtLevel=1")

        /** Runs the `@JvmStatic main` of the object [program] to a successful end, and returns what it printed. */
        fun run(program: Any, vararg jvmArgs: String): String =
            ChildJvm(program.javaClass.name, jvmArgs = jvmArgs.asList()).use { it.awaitExit() }
    }
}
