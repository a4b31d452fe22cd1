package dev.ironscope.tests.shutdown

import dev.ironscope.DefaultCoroutineScope
import dev.ironscope.ThreadPoolCoroutineScope
import dev.ironscope.tests.support.ChildJvm
import dev.ironscope.tests.support.PATIENCE
import dev.ironscope.tests.support.awaitDraining
import kotlinx.coroutines.delay
import kotlinx.coroutines.launch
import org.junit.jupiter.api.Tag
import org.junit.jupiter.api.Test
import org.junit.jupiter.api.condition.DisabledOnOs
import org.junit.jupiter.api.condition.OS
import java.util.concurrent.Semaphore
import kotlin.concurrent.thread
import kotlin.test.assertContains
import kotlin.test.assertEquals
import kotlin.test.assertTrue
import kotlin.time.toJavaDuration

@Tag("slow")
@DisabledOnOs(OS.WINDOWS)
class SigtermTest {
    @Test
    fun `D5 a shutdown hook finishes every job accepted before SIGTERM`() {
        val lines = ChildJvm(Service.javaClass.name).use { child ->
            child.awaitLine("under load")
            child.terminate()
            child.awaitExit(status = 128 + 15).lines()
        }

        fun ids(event: String) = lines.filter {
            it.startsWith("$event ")
        }.map { it.substringAfter(' ').toInt() }.sorted()
        assertContains(lines, "clean: true")
        assertEquals(ids("accepted"), ids("written"))
        assertTrue(lines.dropWhile { it != "stopping" }.any { it.startsWith("written") }, "No job was in flight")
    }

    object Service {
        @JvmStatic
        fun main(args: Array<String>) {
            val app = DefaultCoroutineScope("app")
            val database = ThreadPoolCoroutineScope(4, "database", parent = app)
            val inFlight = Semaphore(200)
            val producer = Thread.currentThread()
            Runtime.getRuntime().addShutdownHook(
                thread(start = false) {
                    println("stopping")
                    println("clean: ${app.shutdownBlocking(PATIENCE.toJavaDuration()).isClean}")
                    producer.join()
                },
            )
            for (id in generateSequence(0, Int::inc)) {
                inFlight.acquire()
                val request = app.launch {
                    // One job is sure to be in flight, however the producer is scheduled.
                    if (id == 0) app.awaitDraining() else delay(id % 20L)
                    database.offload {
                        Thread.sleep(1)
                        println("written $id")
                    }
                    inFlight.release()
                }
                if (request.isCancelled) break
                println("accepted $id")
                if (id == 1_000) println("under load")
            }
        }
    }
}
