package dev.ironscope.boot

import org.junit.jupiter.api.Test
import org.junit.jupiter.api.Timeout
import org.junit.jupiter.api.io.TempDir
import java.io.File
import kotlin.test.assertContains
import kotlin.test.assertEquals
import kotlin.test.assertFalse

class ExecutableJarTest {
    @Test
    @Timeout(120)
    fun `it loads the library from a nested jar, works, and finishes its job on SIGTERM`(@TempDir folder: File) {
        val log = folder.resolve("log")
        val temporary = folder.resolve("tmp").apply { mkdir() }
        val java = File(System.getProperty("java.home"), "bin/java").path
        val options = listOf("-XX:TieredStopAtLevel=1", "-Djava.io.tmpdir=$temporary")
        val process = ProcessBuilder(listOf(java) + options + listOf("-jar", System.getProperty("boot.jar")))
            .redirectErrorStream(true)
            .redirectOutput(log)
            .start()
        fun awaitLog(text: String) {
            while (process.isAlive && text !in log.readText()) Thread.sleep(20)
            assertContains(log.readText(), text)
        }
        try {
            awaitLog("Importing")
            process.toHandle().destroy()
            awaitLog("Waiting for imports")
            process.outputWriter().use { it.write("one\ntwo\n") }
            assertEquals(143, process.waitFor())
        } finally {
            process.destroyForcibly()
        }
        val output = log.readText()
        assertContains(output, Regex("imports-\\d].*Imported 2 lines\\R.*Shutdown was clean"))
        assertFalse("WARN" in output || "ERROR" in output, output)
        assertEquals(emptyList(), temporary.list().orEmpty().toList())
    }
}
