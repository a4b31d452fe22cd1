package dev.ironscope.tests.ffi

import dev.ironscope.examples.CExample
import dev.ironscope.examples.RustExample
import dev.ironscope.tests.support.ChildJvm
import org.junit.jupiter.api.Test
import kotlin.test.assertEquals

/** Runs examples/native-tasks. Each program must also let its JVM exit. */
class ExamplesTest {
    private fun outputOf(example: Any) =
        ChildJvm.run(example, "-Xcheck:jni", "-Djava.library.path=${System.getProperty("examples.jni")}").trim().lines()

    @Test
    fun `a timeout cancels a read in tokio, and the server sees the socket close`() {
        val expected = listOf(
            "Client: got hello",
            "Client: timed out",
            "Server: the client has closed its socket",
            "Clean shutdown: true",
        )
        assertEquals(expected, outputOf(RustExample))
    }

    @Test
    fun `a thread in C stops when its scope closes, and shutdown waits for it`() {
        val expected = listOf(
            "Running: [1 native task \"index\": active in scope \"indexer\"]",
            "Worker: cleaned up after \"Scope \"indexer\" ran out of time to shut down\"",
            "Caller: Scope \"indexer\" is closed",
            "Cancelled: [1 native task \"index\": active in scope \"indexer\"]",
            "All ended: true",
        )
        assertEquals(expected, outputOf(CExample))
    }
}
