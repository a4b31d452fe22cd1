package dev.ironscope.tests.pools

import dev.ironscope.newFixedThreadPoolContext
import dev.ironscope.tests.support.Boom
import dev.ironscope.tests.support.OnEveryScope
import dev.ironscope.tests.support.PATIENCE
import dev.ironscope.tests.support.ScopeFixture
import dev.ironscope.tests.support.ScopeKind
import dev.ironscope.tests.support.awaitNoWorkers
import dev.ironscope.tests.support.dispatcher
import dev.ironscope.tests.support.ending
import dev.ironscope.tests.support.eventually
import dev.ironscope.tests.support.launchStarted
import dev.ironscope.tests.support.plainName
import dev.ironscope.tests.support.sleeper
import dev.ironscope.tests.support.worker
import dev.ironscope.tests.support.worksFor
import kotlinx.coroutines.CancellationException
import kotlinx.coroutines.CompletableDeferred
import kotlinx.coroutines.Dispatchers
import kotlinx.coroutines.async
import kotlinx.coroutines.awaitAll
import kotlinx.coroutines.awaitCancellation
import kotlinx.coroutines.coroutineScope
import kotlinx.coroutines.delay
import kotlinx.coroutines.joinAll
import kotlinx.coroutines.launch
import kotlinx.coroutines.withContext
import kotlinx.coroutines.withTimeout
import kotlinx.coroutines.withTimeoutOrNull
import kotlinx.coroutines.yield
import org.junit.jupiter.api.Test
import java.util.concurrent.CopyOnWriteArrayList
import java.util.concurrent.RejectedExecutionException
import java.util.concurrent.atomic.AtomicBoolean
import java.util.concurrent.atomic.AtomicInteger
import kotlin.coroutines.EmptyCoroutineContext
import kotlin.test.assertContains
import kotlin.test.assertEquals
import kotlin.test.assertFailsWith
import kotlin.test.assertIs
import kotlin.test.assertNotSame
import kotlin.test.assertTrue
import kotlin.time.Duration.Companion.hours

/** What becomes of a pool's threads and tasks when it closes. */
class PoolCloseTest : ScopeFixture() {
    @Test
    fun `P2 cleanup runs on the pool after close, and then the threads end`() = scenario {
        val scope = pool(2)
        val threads = CopyOnWriteArrayList<Thread>()
        val resume = CompletableDeferred<Unit>()
        val steps = listOf<suspend () -> Unit>(
            { delay(20) },
            { resume.await() },
            { withContext(Dispatchers.IO) { Thread.sleep(5) } },
            { withTimeoutOrNull(5) { awaitCancellation() } },
            { coroutineScope { launch { yield() } } },
        )
        val cleaning = scope.sleeper {
            threads += Thread.currentThread()
            for (step in steps) {
                step()
                threads += Thread.currentThread()
            }
        }
        scope.close()
        eventually("cleanup waits for its signal") { threads.size == 2 }
        assertTrue(threads.all { it.isAlive })
        resume.complete(Unit)
        cleaning.join()
        assertEquals(List(steps.size + 1) { true }, threads.map { it.worksFor("subject") })
        awaitNoWorkers("subject")
    }

    @OnEveryScope
    fun `P2 suspending cleanup completes after close`(kind: ScopeKind) = scenario {
        val scope = scope(kind)
        val cleaned = AtomicInteger()
        val jobs = List(100) {
            scope.sleeper {
                delay(10)
                cleaned.incrementAndGet()
            }
        }
        scope.close()
        jobs.joinAll()
        assertEquals(100, cleaned.get())
    }

    @Test
    fun `P2 a child scope that borrows its parent's dispatcher cleans up on it`() = scenario {
        val parent = pool(1)
        val cleanedOn = CompletableDeferred<Thread>()
        val cleaning = scope(name = "borrower", parent = parent, context = parent.dispatcher).sleeper {
            delay(20)
            cleanedOn.complete(Thread.currentThread())
        }
        parent.close()
        cleaning.join()
        assertTrue(cleanedOn.isCompleted && cleanedOn.await().worksFor("subject"))
    }

    @Test
    fun `P3 work that reaches an ended pool is cancelled with the pool's name`() = scenario {
        val scope = pool(1, "orders-db")
        scope.worker()
        scope.shutdown(PATIENCE)
        val refusal = assertFailsWith<CancellationException> { withContext(scope.dispatcher) { throw Boom() } }
        assertContains(refusal.message.orEmpty(), "orders-db")
        assertContains(launch(scope.dispatcher) { throw Boom() }.ending()?.message.orEmpty(), "orders-db")
    }

    @Test
    fun `P3 a foreign job that resumes on an ended pool is cancelled and still cleans up`() = scenario {
        val scope = pool(1, "orders-db")
        val signal = CompletableDeferred<Unit>()
        val cleaned = AtomicBoolean()
        val foreign = launchStarted(scope.dispatcher) {
            try {
                signal.await()
                delay(1.hours)
            } finally {
                cleaned.set(true)
            }
        }
        scope.shutdown(PATIENCE)
        signal.complete(Unit)
        assertContains(foreign.ending()?.message.orEmpty(), "orders-db")
        assertTrue(cleaned.get())
    }

    @Test
    fun `P3 nobody hangs in a delay, a timeout or a view of a pool that has closed`() = scenario {
        val scope = pool(1)
        val view = scope.dispatcher.limitedParallelism(1)
        val foreign = listOf(
            launchStarted(scope.dispatcher) { while (true) delay(20) },
            launchStarted(scope.dispatcher) { withTimeout(50) { awaitCancellation() } },
            launchStarted(view) { while (true) delay(20) },
        )
        scope.close()
        awaitNoWorkers("subject")
        (foreign + launch(view) { awaitCancellation() }).forEach { assertIs<CancellationException>(it.ending()) }
    }

    @Test
    fun `P1 dispatch to an ended pool does not throw, and runs the task elsewhere`() = scenario {
        val scope = pool(1)
        scope.shutdown(PATIENCE)
        val ranOn = CompletableDeferred<Thread>()
        scope.dispatcher.dispatch(EmptyCoroutineContext) { ranOn.complete(Thread.currentThread()) }
        assertNotSame(Thread.currentThread(), ranOn.await())
    }

    @Test
    fun `P1 a closed dispatcher runs what it had queued, and refuses the rest by name`() = scenario {
        val dispatcher = own(newFixedThreadPoolContext(1, "fixed"))
        val gate = gate()
        dispatcher.executor.execute(gate::pass)
        val queued = List(100) { async(dispatcher) { Thread.currentThread().plainName } }
        dispatcher.close()
        dispatcher.close()
        gate.open()
        assertEquals(setOf("fixed-1"), queued.awaitAll().toSet())
        awaitNoWorkers("fixed")
        assertContains(
            assertFailsWith<RejectedExecutionException> {
                dispatcher.executor.execute {}
            }.message.orEmpty(),
            "fixed",
        )
        assertContains(launch(dispatcher) { throw Boom() }.ending()?.message.orEmpty(), "fixed")
    }

    @Test
    fun `P1 a task that races with close is either refused or run`() = scenario {
        repeat(300) {
            val dispatcher = own(newFixedThreadPoolContext(2, "fixed"))
            val ran = AtomicInteger()
            val closer = launch(Dispatchers.Default) { dispatcher.close() }
            var accepted = 0
            val refusal = runCatching {
                while (true) {
                    dispatcher.executor.execute(ran::incrementAndGet)
                    if (++accepted % 64 == 0) Thread.yield()
                }
            }
            assertIs<RejectedExecutionException>(refusal.exceptionOrNull())
            closer.join()
            eventually("every accepted task has run") { ran.get() == accepted }
        }
    }
}
