package dev.ironscope.tests.operations

import dev.ironscope.CloseableCoroutineScope
import dev.ironscope.NativeDispatchers
import dev.ironscope.PoolMetrics
import dev.ironscope.newFixedThreadPoolContext
import dev.ironscope.poolMetrics
import dev.ironscope.tests.support.PATIENCE
import dev.ironscope.tests.support.ScopeFixture
import dev.ironscope.tests.support.ScopeKind
import dev.ironscope.tests.support.eventually
import kotlinx.coroutines.CoroutineStart
import kotlinx.coroutines.Dispatchers
import kotlinx.coroutines.awaitCancellation
import kotlinx.coroutines.cancelAndJoin
import kotlinx.coroutines.delay
import kotlinx.coroutines.launch
import kotlinx.coroutines.withTimeout
import org.junit.jupiter.api.Test
import java.time.Duration
import java.util.concurrent.RejectedExecutionException
import kotlin.test.assertEquals
import kotlin.test.assertFailsWith
import kotlin.test.assertNull
import kotlin.test.assertTrue
import kotlin.time.Duration.Companion.hours

private val CloseableCoroutineScope.figures: PoolMetrics get() = checkNotNull(metrics().pool)

private fun PoolMetrics.counts() = "$threads threads, $busyThreads busy, $queuedTasks queued, $completedTasks completed"

class MetricsTest : ScopeFixture() {
    @Test
    fun `the figures follow a pool from new through full and idle to ended`() = scenario {
        val scope = pool(3)
        assertEquals("subject" to 3, scope.figures.name to scope.figures.maxThreads)
        assertEquals("0 threads, 0 busy, 0 queued, 0 completed", scope.figures.counts())

        val gate = scope.blockWorkers()
        repeat(1_000) { scope.launch {} }
        assertEquals("3 threads, 3 busy, 1000 queued, 0 completed", scope.figures.counts())

        gate.open()
        eventually("the pool is idle") { scope.figures.counts() == "3 threads, 0 busy, 0 queued, 1003 completed" }
        assertEquals(Duration.ZERO, scope.figures.queueWait)

        assertTrue(scope.shutdown(PATIENCE).isClean)
        assertEquals("0 threads, 0 busy, 0 queued, 1003 completed", scope.figures.counts())
    }

    @Test
    fun `tasks that a blocked worker queued for itself are counted, and so is their wait`() = scenario {
        val scope = pool(1)
        val gate = gate()
        scope.launch {
            repeat(5) { launch {} }
            gate.pass()
        }
        gate.awaitArrivals()
        assertEquals("1 threads, 1 busy, 5 queued, 0 completed", scope.figures.counts())
        eventually("the wait shows") { scope.figures.queueWait > Duration.ZERO }
    }

    @Test
    fun `the wait is that of the oldest task, and never overstated`() = scenario {
        val scope = pool(1)
        val first = scope.blockWorkers()
        val second = gate()
        val olderQueued = System.nanoTime()
        scope.launch { second.pass() }
        eventually("the older task has waited") { scope.figures.queueWait.toMillis() >= 300 }

        val newerQueued = System.nanoTime()
        scope.launch {}
        assertTrue(scope.figures.queueWait.toNanos() in 300_000_000..System.nanoTime() - olderQueued)

        first.open()
        second.awaitArrivals()
        eventually("the newer task has waited") { scope.figures.queueWait > Duration.ZERO }
        assertTrue(scope.figures.queueWait.toNanos() <= System.nanoTime() - newerQueued)
    }

    @Test
    fun `the completed count never falls and ends exact, while tasks come from everywhere`() = scenario {
        val scope = pool(4)
        repeat(4) { launch(Dispatchers.IO) { repeat(5_000) { scope.launch { launch {} } } } }
        var last = 0L
        eventually("all have run") {
            repeat(100) {
                val now = scope.figures
                assertTrue(now.completedTasks >= last && now.busyThreads in 0..now.threads, now.counts())
                assertTrue(now.queuedTasks in 0..40_000, now.counts())
                last = now.completedTasks
            }
            last >= 40_000
        }
        assertTrue(scope.shutdown(PATIENCE).isClean)
        assertEquals(40_000, scope.figures.completedTasks)
    }

    @Test
    fun `a timer counts until it fires or is cancelled`() = scenario {
        val scope = pool(1)
        val sleeping = scope.launch(start = CoroutineStart.UNDISPATCHED) { delay(1.hours) }
        val limited = scope.launch(start = CoroutineStart.UNDISPATCHED) { withTimeout(1.hours) { awaitCancellation() } }
        scope.launch { delay(1) }.join()
        assertEquals(2, scope.figures.liveTimers)
        sleeping.cancelAndJoin()
        assertEquals(1, scope.figures.liveTimers)
        limited.cancelAndJoin()
        assertEquals(0, scope.figures.liveTimers)
    }

    @Test
    fun `calls are counted by scope, and a shared pool's figures are everyone's`() = scenario {
        val (busy, quiet) = listOf("busy", "quiet").map { scope(ScopeKind.IO, it) }
        val gate = gate()
        repeat(3) { busy.offloadAsync(gate::pass) }
        gate.awaitArrivals(3)
        assertEquals(listOf(3, 0), listOf(busy, quiet).map { it.metrics().activeCalls })
        for (figures in listOf(quiet.figures, checkNotNull(NativeDispatchers.IO.poolMetrics()))) {
            assertEquals("ironscope-io", figures.name)
            assertTrue(figures.busyThreads >= 3)
        }
    }

    @Test
    fun `a plain dispatcher has figures, with what it refused after its end`() = scenario {
        val dispatcher = own(newFixedThreadPoolContext(2, "plain"))
        launch(dispatcher) {}.join()
        dispatcher.close()
        eventually("its threads have ended") { dispatcher.poolMetrics()?.threads == 0 }
        launch(dispatcher) {}.join()
        assertFailsWith<RejectedExecutionException> { dispatcher.executor.execute {} }
        val figures = checkNotNull(dispatcher.poolMetrics())
        assertEquals(1L to 2L, figures.completedTasks to figures.refusedTasks)
    }

    @Test
    fun `what is not a native pool has no pool figures`() {
        assertEquals("ironscope-default", NativeDispatchers.Default.poolMetrics()?.name)
        assertNull(Dispatchers.Default.poolMetrics())
        assertNull(NativeDispatchers.IO.limitedParallelism(2).poolMetrics())
        assertNull(scope(context = Dispatchers.Default).metrics().pool)
    }
}
