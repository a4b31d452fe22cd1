package dev.ironscope.tests.shutdown

import dev.ironscope.ScopeRejectedException.Reason.SHUTTING_DOWN
import dev.ironscope.ScopeSnapshot
import dev.ironscope.tests.support.Boom
import dev.ironscope.tests.support.OnEveryScope
import dev.ironscope.tests.support.PATIENCE
import dev.ironscope.tests.support.RecordingHandler
import dev.ironscope.tests.support.ScopeFixture
import dev.ironscope.tests.support.ScopeKind
import dev.ironscope.tests.support.assertRejected
import dev.ironscope.tests.support.awaitDraining
import dev.ironscope.tests.support.caller
import dev.ironscope.tests.support.ending
import dev.ironscope.tests.support.eventually
import dev.ironscope.tests.support.launchStarted
import dev.ironscope.tests.support.sleeper
import dev.ironscope.tests.support.startShutdown
import kotlinx.coroutines.CancellationException
import kotlinx.coroutines.CompletableDeferred
import kotlinx.coroutines.CoroutineName
import kotlinx.coroutines.Dispatchers
import kotlinx.coroutines.NonCancellable
import kotlinx.coroutines.async
import kotlinx.coroutines.cancel
import kotlinx.coroutines.cancelAndJoin
import kotlinx.coroutines.delay
import kotlinx.coroutines.isActive
import kotlinx.coroutines.launch
import kotlinx.coroutines.supervisorScope
import kotlinx.coroutines.withContext
import kotlinx.coroutines.withTimeout
import org.junit.jupiter.api.Test
import java.util.concurrent.atomic.AtomicBoolean
import java.util.concurrent.atomic.AtomicInteger
import kotlin.test.assertContains
import kotlin.test.assertEquals
import kotlin.test.assertFailsWith
import kotlin.test.assertFalse
import kotlin.test.assertIs
import kotlin.test.assertNull
import kotlin.test.assertTrue
import kotlin.time.Duration
import kotlin.time.Duration.Companion.milliseconds
import kotlin.time.Duration.Companion.nanoseconds
import kotlin.time.Duration.Companion.seconds
import kotlin.time.TimeSource

/** What one scope refuses, awaits and cancels as it shuts down. */
class DrainTest : ScopeFixture() {
    private val release = CompletableDeferred<Unit>()

    @OnEveryScope
    fun `D1 accepted work resumes, starts children and finishes`(kind: ScopeKind) = scenario {
        val scope = scope(kind)
        val accepted = scope.async {
            release.await()
            delay(5)
            async { 1 }.await() + withContext(Dispatchers.IO) { 2 } + scope.offload { 3 }
        }
        val shutdown = startShutdown(scope)
        assertFalse(scope.scopeClosed || scope.scopeCancelled)
        release.complete(Unit)
        assertTrue(shutdown.await().isClean)
        assertTrue(accepted.isCompleted && scope.scopeClosed && scope.scopeCancelled)
        assertEquals(6, accepted.await())
    }

    @OnEveryScope
    fun `D1 accepted work may offload from any context that it enters`(kind: ScopeKind) = scenario {
        val scope = scope(kind)
        val accepted = scope.async {
            release.await()
            listOf(
                withContext(Dispatchers.IO) { scope.offload { "elsewhere" } },
                withTimeout(PATIENCE) { supervisorScope { async { scope.offload { "nested" } }.await() } },
                withContext(NonCancellable) { scope.offload { "non-cancellable" } },
            )
        }
        val shutdown = startShutdown(scope)
        release.complete(Unit)
        assertEquals(listOf("elsewhere", "nested", "non-cancellable"), accepted.await())
        assertTrue(shutdown.await().isClean)
    }

    @OnEveryScope
    fun `D2 new work is refused, as a cancelled job or an exception`(kind: ScopeKind) = scenario {
        val scope = scope(kind)
        scope.launch { release.await() }
        val shutdown = startShutdown(scope)
        val refused = scope.launch { throw Boom() }
        assertTrue(refused.isCancelled)
        assertContains(refused.ending()?.message.orEmpty(), "subject")
        assertFailsWith<CancellationException> { scope.async { throw Boom() }.await() }
        assertFailsWith<CancellationException> { withContext(scope.coroutineContext) { throw Boom() } }
        assertRejected(SHUTTING_DOWN) { scope.offload { throw Boom() } }
        release.complete(Unit)
        assertTrue(shutdown.await().isClean)
    }

    @Test
    fun `D1 calls from outside finish, queued ones included`() = scenario {
        val scope = pool(1)
        val gate = gate()
        val calls = List(5) { caller { scope.offload { it.also { gate.pass() } } } }
        val shutdown = startShutdown(scope)
        gate.open()
        assertTrue(shutdown.await().isClean)
        assertEquals(listOf(0, 1, 2, 3, 4), calls.map { it.await() })
    }

    @OnEveryScope
    fun `D1 a drain ends under a steady producer`(kind: ScopeKind) = scenario {
        val scope = scope(kind)
        val (started, finished) = List(2) { AtomicInteger() }
        val producer = launch(Dispatchers.Default) {
            while (true) {
                repeat(10) {
                    scope.launch {
                        started.incrementAndGet()
                        delay(20)
                        finished.incrementAndGet()
                    }
                }
                delay(1)
            }
        }
        eventually("the producer is in its stride") { finished.get() > 0 }
        assertTrue(scope.shutdown(Duration.INFINITE, Duration.INFINITE).isClean)
        assertEquals(started.get(), finished.get())
        producer.cancel()
    }

    @OnEveryScope
    fun `D1 work gets the whole grace, is then cancelled, and may clean up`(kind: ScopeKind) = scenario {
        val scope = scope(kind)
        val cleaned = AtomicBoolean()
        val cancelledAfter = CompletableDeferred<Duration>()
        val start = TimeSource.Monotonic.markNow()
        scope.sleeper {
            cancelledAfter.complete(start.elapsedNow())
            delay(10)
            cleaned.set(true)
        }
        val report = scope.shutdown(grace = 50.milliseconds, cleanup = Duration.INFINITE)
        assertTrue(cleaned.get() && report.terminated && !report.isClean)
        assertTrue(cancelledAfter.await() >= 50.milliseconds)
    }

    @OnEveryScope
    fun `D1 zero durations close at once`(kind: ScopeKind) = scenario {
        val scope = scope(kind)
        val stuck = scope.sleeper { release.await() }
        assertFalse(scope.shutdown(Duration.ZERO, Duration.ZERO).terminated)
        assertTrue(scope.scopeClosed && stuck.isCancelled)
        release.complete(Unit)
    }

    @OnEveryScope
    fun `D1 an idle scope needs no grace to end cleanly`(kind: ScopeKind) = scenario {
        assertTrue(scope(kind).shutdown(Duration.ZERO, PATIENCE).isClean)
    }

    @OnEveryScope
    fun `a negative duration is refused by name, and leaves the scope as it was`(kind: ScopeKind) = scenario {
        val scope = scope(kind)
        for (negative in listOf((-1).nanoseconds, -Duration.INFINITE)) {
            assertContains(
                assertFailsWith<IllegalArgumentException> {
                    scope.shutdown(negative)
                }.message.orEmpty(),
                "grace",
            )
            assertContains(
                assertFailsWith<IllegalArgumentException> {
                    scope.shutdown(1.seconds, negative)
                }.message.orEmpty(),
                "cleanup",
            )
        }
        assertEquals(ScopeSnapshot.State.OPEN, scope.dump().state)
        assertEquals(3, scope.async { 1 }.await() + scope.offload { 2 })
    }

    @OnEveryScope
    fun `D1 close cuts a drain short, and the report says what it cancelled`(kind: ScopeKind) = scenario {
        val scope = scope(kind)
        scope.sleeper(CoroutineName("poller"))
        val shutdown = async { scope.shutdown(Duration.INFINITE, PATIENCE) }
        scope.awaitDraining()
        scope.close()
        val report = shutdown.await()
        assertTrue(report.terminated)
        assertEquals(listOf("poller"), report.cancelled.map { it.name })
    }

    @OnEveryScope
    fun `D1 a job that fails during the drain goes to the handler, and the drain goes on`(kind: ScopeKind) = scenario {
        val handler = RecordingHandler()
        val scope = scope(kind, context = handler)
        val failing = scope.launch { release.await().also { throw Boom() } }
        val sibling = scope.launch { failing.join() }
        val shutdown = startShutdown(scope)
        release.complete(Unit)
        assertTrue(shutdown.await().terminated)
        assertIs<Boom>(handler.failures.single())
        assertNull(sibling.ending())
    }

    @Test
    fun `D4 calls that are being refused do not count as cancelled`() = scenario {
        repeat(200) {
            val scope = scope(ScopeKind.IO)
            val producer = launchStarted(Dispatchers.Default) { while (isActive) runCatching { scope.offload {} } }
            scope.launch { scope.awaitDraining().also { eventually("a refusal") { scope.metrics().refusedCalls > 0 } } }
            assertEquals(emptyList(), scope.shutdown(PATIENCE).cancelled)
            producer.cancelAndJoin()
        }
    }
}
