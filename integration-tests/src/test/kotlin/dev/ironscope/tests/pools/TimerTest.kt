package dev.ironscope.tests.pools

import dev.ironscope.tests.support.OnEveryPool
import dev.ironscope.tests.support.OnEveryScope
import dev.ironscope.tests.support.ScopeFixture
import dev.ironscope.tests.support.ScopeKind
import dev.ironscope.tests.support.collectGarbageUntil
import dev.ironscope.tests.support.ending
import dev.ironscope.tests.support.launchStarted
import dev.ironscope.tests.support.maxThreads
import dev.ironscope.tests.support.worker
import kotlinx.coroutines.ExperimentalCoroutinesApi
import kotlinx.coroutines.async
import kotlinx.coroutines.awaitCancellation
import kotlinx.coroutines.cancel
import kotlinx.coroutines.cancelChildren
import kotlinx.coroutines.delay
import kotlinx.coroutines.isActive
import kotlinx.coroutines.joinAll
import kotlinx.coroutines.launch
import kotlinx.coroutines.runInterruptible
import kotlinx.coroutines.selects.onTimeout
import kotlinx.coroutines.selects.select
import kotlinx.coroutines.suspendCancellableCoroutine
import kotlinx.coroutines.withTimeout
import kotlinx.coroutines.withTimeoutOrNull
import org.junit.jupiter.api.Test
import java.lang.ref.WeakReference
import kotlin.test.assertEquals
import kotlin.test.assertNull
import kotlin.test.assertTrue
import kotlin.time.Duration
import kotlin.time.Duration.Companion.hours
import kotlin.time.Duration.Companion.microseconds
import kotlin.time.Duration.Companion.milliseconds
import kotlin.time.Duration.Companion.nanoseconds
import kotlin.time.measureTime

class TimerTest : ScopeFixture() {
    @OnEveryPool
    fun `P5 a timeout fires while every worker is blocked`(kind: ScopeKind) = scenario {
        val scope = scope(kind)
        scope.blockWorkers(scope.maxThreads - 1)
        val never = gate()
        val outcome = scope.async { withTimeoutOrNull(20) { runInterruptible(block = never::pass) } }
        assertNull(outcome.await())
    }

    @OnEveryPool
    fun `P5 handlers that block in some timeouts delay no other timer`(kind: ScopeKind) = scenario {
        val scope = scope(kind)
        val handlers = gate()
        repeat(10) {
            scope.launch {
                // A timeout that is due before the handler is in place would run it on the worker, so such a turn is skipped.
                while (handlers.arrivals < 10) {
                    withTimeoutOrNull(20) {
                        val worker = Thread.currentThread()
                        suspendCancellableCoroutine<Unit> { waiting ->
                            waiting.invokeOnCancellation { if (Thread.currentThread() != worker) handlers.pass() }
                        }
                    }
                }
            }
        }
        handlers.awaitArrivals(10)
        assertNull(scope.launch { delay(5) }.ending())
        assertNull(scope.async { withTimeoutOrNull(5) { awaitCancellation() } }.await())
    }

    @Test
    fun `P5 code that blocks after its delay holds up no other pool's delay`() = scenario {
        val gate = gate()
        pool(1, "blocked").launch {
            delay(5)
            gate.pass()
        }
        gate.awaitArrivals()
        assertNull(pool(1).launch { delay(5) }.ending())
    }

    @OnEveryScope
    fun `P6 neither a delay nor a timeout ends early`(kind: ScopeKind) = inside(kind) {
        val lengths = listOf(1.nanoseconds, 999.microseconds, 1_001.microseconds) + (1..140).map { it.milliseconds }
        for (length in lengths) {
            launch { assertAtLeast(length, measureTime { delay(length) }) }
            launch { assertAtLeast(length, measureTime { withTimeoutOrNull(length) { awaitCancellation() } }) }
        }
    }

    @OnEveryScope
    fun `P6 no length overflows into a short one`(kind: ScopeKind) = inside(kind) {
        val lengths = (20..62).flatMap { listOf((1L shl it) - 1, 1L shl it, (1L shl it) + 1) } +
            listOf(Long.MAX_VALUE / 1_000_000, Long.MAX_VALUE / 1_000_000 + 1, Long.MAX_VALUE - 1, Long.MAX_VALUE)
        val waiting = lengths.associateWith { length ->
            listOf(launchStarted { delay(length) }, launchStarted { withTimeout(length) { awaitCancellation() } })
        }
        delay(30)
        assertEquals(emptySet(), waiting.filterValues { jobs -> jobs.any { !it.isActive } }.keys)
        coroutineContext.cancelChildren()
    }

    @OptIn(ExperimentalCoroutinesApi::class)
    @OnEveryScope
    fun `P6 a short timer set after a long one fires on its own time`(kind: ScopeKind) = inside(kind) {
        val long = launchStarted { delay(1.hours) }
        delay(20)
        assertEquals("timed out", select { onTimeout(5) { "timed out" } })
        long.cancel()
    }

    @Test
    fun `P6 a cancelled timer is freed at once`() = scenario {
        val scope = pool(1)
        val jobs = List(1_000) { scope.launch { withTimeout(2.hours) { delay(1.hours) } } }
        scope.worker()
        assertEquals(2_000, scope.metrics().pool?.liveTimers)
        jobs.forEach { it.cancel() }
        jobs.joinAll()
        assertEquals(0, scope.metrics().pool?.liveTimers)
    }

    @Test
    fun `P6 a cancelled timer holds no memory, though its neighbour lives`() = scenario {
        val scope = pool(1)
        val neighbour = scope.launchStarted { delay(1.hours) }
        val cancelled = WeakReference(scope.launch { withTimeout(2.hours) { delay(1.hours) } })
        scope.worker()
        cancelled.get()?.cancel()
        collectGarbageUntil("the cancelled job is collected") { cancelled.get() == null }
        assertTrue(neighbour.isActive)
    }

    private fun assertAtLeast(length: Duration, took: Duration) =
        assertTrue(took >= length, "A timer of $length ended after $took")
}
