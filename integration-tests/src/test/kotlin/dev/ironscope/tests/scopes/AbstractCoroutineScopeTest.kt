package dev.ironscope.tests.scopes

import dev.ironscope.CloseableCoroutineScope
import dev.ironscope.tests.support.Boom
import dev.ironscope.tests.support.PATIENCE
import dev.ironscope.tests.support.ScopeFixture
import dev.ironscope.tests.support.ScopeKind
import dev.ironscope.tests.support.UncaughtExceptions
import dev.ironscope.tests.support.chain
import dev.ironscope.tests.support.ending
import dev.ironscope.tests.support.launchStarted
import dev.ironscope.tests.support.plainName
import dev.ironscope.tests.support.sleeper
import dev.ironscope.tests.support.worker
import kotlinx.coroutines.CancellationException
import kotlinx.coroutines.CompletableDeferred
import kotlinx.coroutines.CoroutineStart
import kotlinx.coroutines.Dispatchers
import kotlinx.coroutines.Job
import kotlinx.coroutines.asCoroutineDispatcher
import kotlinx.coroutines.async
import kotlinx.coroutines.awaitAll
import kotlinx.coroutines.awaitCancellation
import kotlinx.coroutines.cancel
import kotlinx.coroutines.cancelAndJoin
import kotlinx.coroutines.cancelChildren
import kotlinx.coroutines.delay
import kotlinx.coroutines.isActive
import kotlinx.coroutines.job
import kotlinx.coroutines.launch
import kotlinx.coroutines.suspendCancellableCoroutine
import kotlinx.coroutines.withContext
import org.junit.jupiter.api.Test
import java.util.concurrent.CyclicBarrier
import java.util.concurrent.Executors
import java.util.concurrent.atomic.AtomicBoolean
import java.util.concurrent.atomic.AtomicInteger
import kotlin.test.assertContains
import kotlin.test.assertEquals
import kotlin.test.assertFalse
import kotlin.test.assertIs
import kotlin.test.assertNull
import kotlin.test.assertTrue
import kotlin.time.Duration.Companion.hours

/** What every concrete scope promises about its own life. Each scope has a subclass. */
abstract class AbstractCoroutineScopeTest(private val kind: ScopeKind) : ScopeFixture() {
    /** Makes the scope with no arguments. */
    protected abstract fun withDefaults(): CloseableCoroutineScope

    /** Whether a scope made by [withDefaults] may run its jobs on [thread]. */
    protected abstract fun isItsWorker(thread: Thread): Boolean

    @Test
    fun `two delayed additions sum to 10`() = scenario {
        val scope = own(withDefaults())
        val sums = listOf(1 to 3, 2 to 4).map { (a, b) ->
            scope.async {
                delay(10)
                a + b
            }
        }
        assertEquals(10, sums.awaitAll().sum())
        sums.forEach { assertNull(it.ending()) }
        assertTrue(scope.isActive)
    }

    @Test
    fun `cancel ends two sleeping children and leaves the scope inactive`() = scenario {
        val scope = own(withDefaults())
        val children = List(2) { scope.launchStarted { delay(1.hours) } }
        scope.cancel()
        assertFalse(scope.isActive)
        children.forEach { assertIs<CancellationException>(it.ending()) }
    }

    @Test
    fun `clearJobs reaches a looping child with its message`() = scenario {
        val scope = own(withDefaults())
        val seen = CompletableDeferred<Throwable?>()
        val child = scope.launchStarted { seen.complete(runCatching { while (true) delay(1) }.exceptionOrNull()) }
        scope.clearJobs(CancellationException("stop-by-test"))
        assertEquals("stop-by-test", assertIs<CancellationException>(seen.await()).message)
        assertEquals("stop-by-test", child.ending()?.message)
        assertFalse(scope.coroutineContext.job.isActive)
    }

    @Test
    fun `jobs and offloaded calls run on the scope's kind of thread`() = scenario {
        val scope = own(withDefaults())
        assertTrue(scope.async { isItsWorker(Thread.currentThread()) }.await())
        assertTrue(scope.offload { isItsWorker(Thread.currentThread()) })
        assertEquals(scope.javaClass.simpleName, scope.dump().name)
    }

    @Test
    fun `a dispatcher in the context replaces the pool, and outlives the scope`() = scenario {
        val custom = own(Executors.newSingleThreadExecutor { Thread(it, "custom") }.asCoroutineDispatcher())
        val scope = scope(kind, context = custom)
        assertEquals("custom", scope.worker().plainName)
        assertEquals("custom", scope.offload { Thread.currentThread().plainName })
        assertTrue(scope.shutdown(PATIENCE).isClean)
        assertEquals("custom", withContext(custom) { Thread.currentThread().plainName })
    }

    @Test
    fun `S1 close sets both flags and cancels every child`() = scenario {
        val scope = scope(kind)
        val children = List(3) { scope.sleeper() }
        assertFalse(scope.scopeClosed || scope.scopeCancelled)
        repeat(2) {
            scope.close()
            assertTrue(scope.scopeClosed && scope.scopeCancelled)
            assertFalse(scope.isActive)
            assertTrue(children.all { it.isCancelled })
        }
        assertIs<CancellationException>(scope.launch { throw Boom() }.ending())
    }

    @Test
    fun `S1 many threads may close at once`() = scenario {
        val scope = scope(kind)
        val cleanups = AtomicInteger()
        val child = scope.sleeper { cleanups.incrementAndGet() }
        val barrier = CyclicBarrier(8)
        List(barrier.parties) {
            async(Dispatchers.IO) {
                barrier.await()
                scope.close()
                assertTrue(scope.scopeClosed)
            }
        }.awaitAll()
        child.join()
        assertEquals(1, cleanups.get())
    }

    @Test
    fun `S1 close does not wait for a blocked job`() = scenario {
        val scope = scope(kind)
        scope.blockWorkers(1)
        val blocked = scope.coroutineContext.job.children.single()
        scope.close()
        assertTrue(blocked.isCancelled)
        assertFalse(blocked.isCompleted)
    }

    @Test
    fun `S1 a job may close its own scope`() = scenario {
        val scope = scope(kind)
        val returned = AtomicBoolean()
        val closer = scope.launch {
            scope.close()
            returned.set(true)
        }
        assertIs<CancellationException>(closer.ending())
        assertTrue(returned.get() && scope.scopeClosed)
    }

    @Test
    fun `S1 close works on an interrupted thread and keeps the interrupt`() {
        val scope = scope(kind)
        Thread.currentThread().interrupt()
        scope.close()
        assertTrue(Thread.interrupted())
        assertTrue(scope.scopeClosed)
    }

    @Test
    fun `S1 close does not throw what a completion handler throws`() = scenario {
        val scope = scope(kind)
        val below = scope(kind, "below", parent = scope)
        val boom = Boom()
        scope.coroutineContext.job.invokeOnCompletion { throw boom }
        scope.close()
        assertTrue(below.scopeClosed)
        assertContains(UncaughtExceptions.next().chain, boom)
    }

    @Test
    fun `S2 the first cause wins, and clearJobs leaves scopeClosed alone`() = scenario {
        val scope = scope(kind)
        val cleanup = CompletableDeferred<Unit>()
        val child = scope.sleeper { cleanup.await() }
        scope.clearJobs(CancellationException("first"))
        scope.clearJobs(CancellationException("second"))
        assertTrue(scope.scopeCancelled)
        assertFalse(scope.scopeClosed)
        scope.close()
        cleanup.complete(Unit)
        assertTrue(scope.scopeClosed)
        assertEquals("first", child.ending()?.message)
        assertEquals("first", scope.coroutineContext.job.ending()?.message)
    }

    @Test
    fun `S2 a job launched by a cancellation handler does not escape`() = scenario {
        val scope = scope(kind)
        val late = CompletableDeferred<Job>()
        scope.launch(start = CoroutineStart.UNDISPATCHED) {
            suspendCancellableCoroutine<Unit> {
                it.invokeOnCancellation { late.complete(scope.launch { awaitCancellation() }) }
            }
        }
        scope.clearJobs()
        assertIs<CancellationException>(late.await().ending())
    }

    @Test
    fun `S4 the Job lists only what the user made`() = scenario {
        val scope = scope(kind)
        scope(kind, "below", parent = scope)
        val gate = gate()
        launch { scope.offload(block = gate::pass) }
        gate.awaitArrivals()
        val child = scope.sleeper()
        assertEquals(listOf(child), scope.coroutineContext.job.children.toList())
        gate.open()
    }

    @Test
    fun `S4 cancelChildren leaves the scope usable`() = scenario {
        val scope = scope(kind)
        val child = scope.sleeper()
        scope.coroutineContext.cancelChildren()
        assertIs<CancellationException>(child.ending())
        assertFalse(scope.scopeCancelled)
        assertEquals(1, scope.async { 1 }.await())
        assertEquals(2, scope.offload { 2 })
        assertEquals(3, withContext(scope.coroutineContext) { 3 })
    }

    @Test
    fun `S4 joining the Job waits for the cleanup of its children`() = scenario {
        val scope = scope(kind)
        val child = scope.sleeper { delay(10) }
        scope.coroutineContext.job.cancelAndJoin()
        assertTrue(child.isCompleted)
    }
}
