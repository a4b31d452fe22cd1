package dev.ironscope.tests.offload

import dev.ironscope.CloseableCoroutineScope
import dev.ironscope.ScopeRejectedException.Reason.CLOSED
import dev.ironscope.ScopeRejectedException.Reason.QUEUE_FULL
import dev.ironscope.tests.support.Boom
import dev.ironscope.tests.support.OnEveryScope
import dev.ironscope.tests.support.PATIENCE
import dev.ironscope.tests.support.RecordingHandler
import dev.ironscope.tests.support.ScopeFixture
import dev.ironscope.tests.support.ScopeKind
import dev.ironscope.tests.support.assertRejected
import dev.ironscope.tests.support.caller
import dev.ironscope.tests.support.ending
import dev.ironscope.tests.support.launchStarted
import dev.ironscope.tests.support.sleeper
import kotlinx.coroutines.CancellationException
import kotlinx.coroutines.CompletableDeferred
import kotlinx.coroutines.Dispatchers
import kotlinx.coroutines.cancel
import kotlinx.coroutines.delay
import kotlinx.coroutines.joinAll
import kotlinx.coroutines.launch
import org.junit.jupiter.api.Tag
import org.junit.jupiter.api.Test
import org.junit.jupiter.params.ParameterizedTest
import org.junit.jupiter.params.provider.ValueSource
import kotlin.test.assertContains
import kotlin.test.assertEquals
import kotlin.test.assertFailsWith
import kotlin.test.assertIs
import kotlin.test.assertIsNot
import kotlin.test.assertNull

/** When `offload` refuses a call. */
class AdmissionTest : ScopeFixture() {
    @OnEveryScope
    fun `O4 a closed or cancelled scope refuses by name, and not with a cancellation`(kind: ScopeKind) = scenario {
        for (end in listOf<CloseableCoroutineScope.() -> Unit>({ close() }, { clearJobs() }, { cancel() })) {
            val scope = scope(kind, "orders-db").apply(end)
            val refusal: Exception = assertRejected(CLOSED, "orders-db") { scope.offload { throw Boom() } }
            assertIsNot<CancellationException>(refusal)
            assertEquals(1, scope.metrics().refusedCalls)
        }
    }

    @Test
    @Tag("slow")
    fun `O4 cancelled calls cannot pile up for ever in a stuck pool that has a limit`() = scenario {
        val scope = pool(1, queueLimit = 1)
        val gate = scope.blockWorkers()
        val timeout = CancellationException("timed out")
        repeat(100_000) {
            launch(Dispatchers.Unconfined) { scope.offload { throw Boom() } }.cancel(timeout)
        }
        assertContains(assertRejected(QUEUE_FULL) { scope.offload { throw Boom() } }.message.orEmpty(), "stuck")
        gate.open()
        scope.launch {}.join()
        assertEquals(7, scope.offload { 7 })
    }

    @Test
    fun `O4 a scope that has long ended refuses too`() = scenario {
        val scope = pool(1)
        scope.shutdown(PATIENCE)
        assertRejected(CLOSED) { scope.offload { throw Boom() } }
    }

    @OnEveryScope
    fun `O4 a job whose own scope closes is cancelled, not failed by a refusal`(kind: ScopeKind) = scenario {
        val handler = RecordingHandler()
        repeat(50) {
            val root = scope(context = handler)
            val scope = scope(kind, parent = root, context = handler)
            val users = listOf(root, scope, scope(parent = root, context = handler))
            val jobs = (users + users).map { it.launchStarted { while (true) scope.offload {} } }
            root.close()
            jobs.joinAll()
        }
        assertEquals(emptyList(), handler.failures)
    }

    @ParameterizedTest
    @ValueSource(ints = [0, 1, 5])
    fun `O4 the queue takes exactly its limit`(limit: Int) = scenario {
        val scope = pool(2, queueLimit = limit)
        val gate = gate()
        val admitted = List(2 + limit) { caller { scope.offload(block = gate::pass) } }
        repeat(3) { assertRejected(QUEUE_FULL) { scope.offload { throw Boom() } } }
        assertEquals(3, scope.metrics().refusedCalls)
        gate.open()
        admitted.forEach { it.await() }
        assertEquals(1, scope.offload { 1 })
    }

    @Test
    fun `O4 a call cancelled in the queue gives up its place at once`() = scenario {
        val scope = pool(1, queueLimit = 1)
        val gate = gate()
        caller { scope.offload(block = gate::pass) }
        gate.awaitArrivals()
        repeat(100) {
            val queued = caller { scope.offload { throw Boom() } }
            queued.job.cancel()
            assertFailsWith<CancellationException> { queued.await() }
        }
        gate.open()
    }

    @Test
    fun `O4 as many callers as threads are never refused`() = scenario {
        val scope = pool(4, queueLimit = 0)
        List(4) { launch(Dispatchers.Default) { repeat(2_000) { scope.offload {} } } }.joinAll()
        assertEquals(0, scope.metrics().refusedCalls)
    }

    @Test
    fun `O4 the limit never applies to a launch or a resumption`() = scenario {
        val scope = pool(1, queueLimit = 0)
        val signal = CompletableDeferred<Unit>()
        val waiting = List(100) { scope.launchStarted { signal.await() } }
        val gate = gate()
        caller { scope.offload(block = gate::pass) }
        gate.awaitArrivals()
        signal.complete(Unit)
        val launched = List(100) { scope.launch { delay(1) } }
        assertRejected(QUEUE_FULL) { scope.offload {} }
        gate.open()
        (waiting + launched).forEach { assertNull(it.ending()) }
    }

    @Test
    fun `O4 a job that closes along with the scope that it calls is cancelled, not failed`() = scenario {
        val handler = RecordingHandler()
        repeat(50) {
            val root = scope(name = "root")
            val older = scope(name = "older", parent = root, context = handler)
            val database = pool(1, "database", root, queueLimit = 100)
            val newer = scope(name = "newer", parent = root, context = handler)
            val jobs = listOf(older, newer, older, newer).map { it.launchStarted { while (true) database.offload {} } }
            root.close()
            jobs.joinAll()
        }
        assertEquals(emptyList(), handler.failures)
    }

    @OnEveryScope
    fun `O4 after close, cleanup may offload to its own scope and is refused by a sibling`(kind: ScopeKind) = scenario {
        val root = scope(kind, "root")
        val (own, sibling) = List(2) { scope(kind, parent = root) }
        val closed = CompletableDeferred<Unit>()
        val cleaning = own.sleeper {
            closed.await()
            assertEquals(1, own.offload { 1 })
            assertRejected(CLOSED) { sibling.offload {} }
        }
        root.close()
        closed.complete(Unit)
        assertIs<CancellationException>(cleaning.ending())
    }
}
