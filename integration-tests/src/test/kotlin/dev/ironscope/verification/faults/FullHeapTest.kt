package dev.ironscope.verification.faults

import dev.ironscope.DefaultCoroutineScope
import dev.ironscope.NativeDispatchers
import dev.ironscope.ThreadPoolCoroutineScope
import dev.ironscope.newFixedThreadPoolContext
import dev.ironscope.tests.support.ChildJvm
import dev.ironscope.tests.support.awaitUntil
import dev.ironscope.verification.assertAllStillWorks
import dev.ironscope.verification.assertShutsDown
import dev.ironscope.verification.setTimer
import kotlinx.coroutines.async
import kotlinx.coroutines.runBlocking
import org.junit.jupiter.api.Tag
import org.junit.jupiter.api.Test
import java.time.Duration
import java.util.concurrent.atomic.AtomicInteger
import kotlin.test.assertEquals
import kotlin.test.assertFailsWith
import kotlin.test.assertTrue

@Tag("slow")
class FullHeapTest {
    @Test
    fun `a full heap loses no accepted task or timer, and hangs no shutdown`() {
        ChildJvm.run(FullHeap, "-Xmx16m", "-XX:+UseSerialGC", "-XX:-UseTLAB", "-Dironscope.stallMillis=20")
    }
}

object FullHeap {
    private var ballast: Array<Any?>? = null

    @JvmStatic
    fun main(args: Array<String>) {
        for (case in listOf(::whileTimersFire, ::duringDispatch, ::duringClose, ::inATask)) {
            case()
            assertAllStillWorks()
        }
    }

    /** Nothing has timed out before, so the pool for that is first needed while the heap is full. */
    private fun whileTimersFire() {
        val fired = AtomicInteger()
        for (millis in 1..20L) NativeDispatchers.Default.setTimer(100 + 20 * millis) { fired.incrementAndGet() }
        Thread.sleep(1)
        withFullHeap { Thread.sleep(400) }
        awaitUntil("every timer has fired") { fired.get() == 20 }
    }

    private fun duringDispatch() = newFixedThreadPoolContext(2, "pair").use { pool ->
        val runs = AtomicInteger()
        val task = Runnable { runs.incrementAndGet() }
        val executor = pool.executor
        executor.execute(task)
        var accepted = 1
        repeat(3) {
            withFullHeap {
                var refusals = 0
                while (refusals < 3) if (succeeds { executor.execute(task) }) accepted++ else refusals++
            }
            executor.execute(task)
            accepted++
            awaitUntil("every accepted task has run") { runs.get() >= accepted }
        }
        assertEquals(accepted, runs.get())
    }

    /** Each round leaves a little more room, so that the heap runs out at another point. */
    private fun duringClose() {
        for (room in 0..640 step 128) {
            val root = DefaultCoroutineScope()
            ThreadPoolCoroutineScope(1, parent = DefaultCoroutineScope(parent = root)).offloadAsync {}.join()
            withFullHeap(room) { succeeds { root.close() } }
            root.shutdownBlocking(Duration.ZERO, Duration.ofMillis(10))
            assertTrue(root.scopeClosed)
        }
    }

    private fun inATask(): Unit = runBlocking {
        val scope = ThreadPoolCoroutineScope(1)
        val hoard = { generateSequence { LongArray(10_000) }.toList() }
        assertFailsWith<OutOfMemoryError> { scope.async { hoard() }.await() }
        assertFailsWith<OutOfMemoryError> { scope.offload(hoard) }
        scope.assertShutsDown()
    }

    private inline fun withFullHeap(room: Int = 0, block: () -> Unit) {
        val first = arrayOf<Any?>(null, ByteArray(room))
        ballast = first
        var size = 1 shl 18
        while (size > 0) if (!succeeds { ballast = arrayOfNulls<Any>(size).also { it[0] = ballast } }) size /= 8
        if (room > 0) first[1] = null
        try {
            block()
        } finally {
            ballast = null
        }
    }

    private inline fun succeeds(action: () -> Unit): Boolean = try {
        action()
        true
    } catch (_: OutOfMemoryError) {
        false
    }
}
