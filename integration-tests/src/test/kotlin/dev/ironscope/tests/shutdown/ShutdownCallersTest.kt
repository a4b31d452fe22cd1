package dev.ironscope.tests.shutdown

import dev.ironscope.CloseableCoroutineScope
import dev.ironscope.ShutdownReport
import dev.ironscope.tests.support.OnEveryPool
import dev.ironscope.tests.support.OnEveryScope
import dev.ironscope.tests.support.PATIENCE
import dev.ironscope.tests.support.ScopeFixture
import dev.ironscope.tests.support.ScopeKind
import dev.ironscope.tests.support.awaitDraining
import dev.ironscope.tests.support.ending
import dev.ironscope.tests.support.maxThreads
import dev.ironscope.tests.support.sleeper
import kotlinx.coroutines.CancellationException
import kotlinx.coroutines.CompletableDeferred
import kotlinx.coroutines.CoroutineName
import kotlinx.coroutines.Dispatchers
import kotlinx.coroutines.Job
import kotlinx.coroutines.NonCancellable
import kotlinx.coroutines.async
import kotlinx.coroutines.awaitAll
import kotlinx.coroutines.cancel
import kotlinx.coroutines.cancelAndJoin
import kotlinx.coroutines.channels.Channel
import kotlinx.coroutines.delay
import kotlinx.coroutines.launch
import kotlinx.coroutines.runBlocking
import kotlinx.coroutines.withContext
import org.junit.jupiter.api.Test
import java.time.temporal.ChronoUnit
import kotlin.concurrent.thread
import kotlin.test.assertEquals
import kotlin.test.assertIs
import kotlin.test.assertNull
import kotlin.test.assertTrue
import kotlin.time.Duration
import kotlin.time.Duration.Companion.milliseconds
import kotlin.time.toJavaDuration

/** Who may call shutdown, from where, and how often. A wait for the caller itself would never end. */
class ShutdownCallersTest : ScopeFixture() {
    private val forever = Duration.INFINITE
    private val javaForever = ChronoUnit.FOREVER.duration
    private val report = CompletableDeferred<ShutdownReport>()

    /** Starts work that finishes only after the drain has begun. */
    private fun CloseableCoroutineScope.acceptedWork(): Job = launch {
        awaitDraining()
        delay(10)
    }

    private suspend fun assertDrained(scope: CloseableCoroutineScope, accepted: Job) {
        assertTrue(report.await().isClean, "${report.await()}")
        assertNull(accepted.ending())
        assertTrue(scope.scopeClosed)
    }

    @OnEveryScope
    fun `D5 the blocking form drains`(kind: ScopeKind) = scenario {
        val scope = scope(kind)
        val accepted = scope.acceptedWork()
        report.complete(scope.shutdownBlocking(PATIENCE.toJavaDuration()))
        assertDrained(scope, accepted)
    }

    @OnEveryScope
    fun `D5 a job may shut down its own scope`(kind: ScopeKind) = scenario {
        val scope = scope(kind)
        val accepted = scope.acceptedWork()
        scope.launch { report.complete(scope.shutdown(forever, forever)) }
        assertDrained(scope, accepted)
    }

    @OnEveryScope
    fun `D5 a nested job of a child scope may shut down the root, which awaits its siblings`(kind: ScopeKind) =
        scenario {
            val root = scope(kind)
            val child = scope(kind, "child", root)
            val sibling = CompletableDeferred<Job>()
            child.launch {
                sibling.complete(launch { root.awaitDraining().also { delay(10) } })
                launch { withContext(Dispatchers.IO) { report.complete(root.shutdown(forever, forever)) } }
            }
            assertDrained(root, sibling.await())
        }

    @OnEveryScope
    fun `D5 a job may shut down its own scope from non-cancellable code`(kind: ScopeKind) = scenario {
        val scope = scope(kind)
        val accepted = scope.acceptedWork()
        scope.launch { withContext(NonCancellable) { report.complete(scope.shutdown(forever, forever)) } }
        assertDrained(scope, accepted)
    }

    @OnEveryScope
    fun `D5 a job may call the blocking form`(kind: ScopeKind) = scenario {
        val scope = scope(kind)
        val accepted = scope.acceptedWork()
        scope.launch { report.complete(scope.shutdownBlocking(javaForever, javaForever)) }
        assertDrained(scope, accepted)
    }

    @OnEveryScope
    fun `D5 an offloaded block may call the blocking form`(kind: ScopeKind) = scenario {
        val scope = scope(kind)
        val accepted = scope.acceptedWork()
        report.complete(scope.offload { scope.shutdownBlocking(javaForever, javaForever) })
        assertDrained(scope, accepted)
    }

    @Test
    fun `D5 the only worker may call the blocking form`() = scenario {
        val scope = pool(1)
        val accepted = scope.launch {}
        scope.launch { scope.offload { report.complete(scope.shutdownBlocking(javaForever, javaForever)) } }
        assertDrained(scope, accepted)
    }

    @OnEveryScope
    fun `D5 two jobs may shut down their scope at once`(kind: ScopeKind) = scenario {
        val scope = scope(kind)
        val go = CompletableDeferred<Unit>()
        val reports = Channel<ShutdownReport>(2)
        repeat(2) { scope.launch { go.await().also { reports.trySend(scope.shutdown(forever, forever)) } } }
        go.complete(Unit)
        repeat(2) { assertEquals(emptyList(), reports.receive().stillRunning) }
        assertTrue(scope.scopeClosed)
    }

    @OnEveryScope
    fun `D5 shutdown may be called by many at once, again, and after close`(kind: ScopeKind) = scenario {
        val scope = scope(kind)
        val accepted = scope.acceptedWork()
        val reports = List(8) { async(Dispatchers.Default) { scope.shutdown(forever).isClean && accepted.isCompleted } }
        assertEquals(setOf(true), reports.awaitAll().toSet())
        assertNull(accepted.ending())
        assertTrue(scope.shutdown(forever).isClean)

        val closed = scope(kind)
        val cleaning = closed.sleeper { delay(10) }
        closed.close()
        assertTrue(closed.shutdown(forever, forever).terminated && cleaning.isCompleted)
    }

    @OnEveryScope
    fun `D5 the earlier of two deadlines holds, and both callers learn what was cancelled`(kind: ScopeKind) = scenario {
        val scope = scope(kind)
        scope.sleeper(CoroutineName("poller"))
        val patient = async { scope.shutdown(forever, forever) }
        scope.awaitDraining()
        for (report in listOf(scope.shutdown(1.milliseconds, forever), patient.await())) {
            assertEquals(listOf("poller"), report.cancelled.map { it.name })
        }
    }

    @OnEveryScope
    fun `D5 a cancelled caller still closes the scope`(kind: ScopeKind) = scenario {
        val scope = scope(kind)
        val poller = scope.sleeper()
        val shutdown = launch { scope.shutdown(forever) }
        scope.awaitDraining()
        shutdown.cancelAndJoin()
        assertTrue(scope.scopeClosed)
        assertIs<CancellationException>(poller.ending())

        val other = scope(kind)
        launch {
            cancel()
            other.shutdown(forever)
        }.join()
        assertTrue(other.scopeClosed)
    }

    @OnEveryScope
    fun `D5 an interrupt ends the blocking form, which closes the scope and keeps the interrupt`(kind: ScopeKind) =
        scenario {
            val scope = scope(kind)
            scope.sleeper()
            val interrupted = CompletableDeferred<Boolean>()
            val hook = thread {
                scope.shutdownBlocking(javaForever, javaForever)
                interrupted.complete(Thread.interrupted())
            }
            scope.awaitDraining()
            hook.interrupt()
            assertTrue(interrupted.await() && scope.scopeClosed)
        }

    @OnEveryPool
    fun `D5 the deadline holds while every worker is blocked`(kind: ScopeKind) = scenario {
        val scope = scope(kind)
        scope.blockWorkers()
        val brief = 10.milliseconds.toJavaDuration()
        assertEquals(scope.maxThreads, scope.shutdownAsync(brief, brief).get().stillRunning.sumOf { it.count })
    }

    @OnEveryScope
    fun `D5 the close of the caller's own scope does not cut short the drain of older ones`(kind: ScopeKind) =
        scenario {
            val root = scope(kind)
            val accepted = scope(kind, "older", root).acceptedWork()
            scope(kind, "admin", root).launch { report.complete(root.shutdown(forever, forever)) }
            assertDrained(root, accepted)
        }

    @OnEveryScope
    fun `D5 a job or an offloaded block may call it inside runBlocking`(kind: ScopeKind) = scenario {
        val (first, second) = List(2) { scope(kind) }
        assertTrue(first.offload { runBlocking { first.shutdown(forever, forever) } }.isClean)
        val accepted = second.acceptedWork()
        second.launch { report.complete(runBlocking { second.shutdown(forever, forever) }) }
        assertDrained(second, accepted)
    }

    @Test
    fun `D5 what follows one shutdown may wait for another in the same tree`() = scenario {
        val root = scope()
        val accepted = root.acceptedWork()
        val child = scope(name = "child", parent = root)
        val gate = child.blockWorkers(1)
        child.shutdownAsync(javaForever).thenRun { report.complete(root.shutdownBlocking(javaForever, javaForever)) }
        gate.open()
        assertDrained(root, accepted)
    }
}
