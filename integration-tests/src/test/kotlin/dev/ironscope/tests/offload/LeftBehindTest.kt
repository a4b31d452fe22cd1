package dev.ironscope.tests.offload

import dev.ironscope.ScopeRejectedException.Reason.CLOSED
import dev.ironscope.ScopeRejectedException.Reason.QUEUE_FULL
import dev.ironscope.WorkGroup
import dev.ironscope.tests.support.Boom
import dev.ironscope.tests.support.OnEveryScope
import dev.ironscope.tests.support.PATIENCE
import dev.ironscope.tests.support.ScopeFixture
import dev.ironscope.tests.support.ScopeKind
import dev.ironscope.tests.support.UncaughtExceptions
import dev.ironscope.tests.support.assertRejected
import dev.ironscope.tests.support.caller
import dev.ironscope.tests.support.chain
import dev.ironscope.withCancelAction
import kotlinx.coroutines.CompletableDeferred
import kotlinx.coroutines.CoroutineName
import kotlinx.coroutines.async
import kotlinx.coroutines.cancelAndJoin
import kotlinx.coroutines.channels.Channel
import kotlinx.coroutines.launch
import kotlinx.coroutines.withTimeoutOrNull
import org.junit.jupiter.api.Test
import kotlin.test.assertContains
import kotlin.test.assertEquals
import kotlin.test.assertFailsWith
import kotlin.test.assertFalse
import kotlin.test.assertIs
import kotlin.test.assertNull
import kotlin.test.assertTrue

/** Calls that a cancelled caller does not wait for. */
class LeftBehindTest : ScopeFixture() {
    private val late = Channel<Result<String>>(Channel.UNLIMITED)

    private fun keep(result: Result<String>) = late.trySend(result).getOrThrow()

    @OnEveryScope
    fun `O3 a call left behind stays visible, is awaited by shutdown, and delivers its late result`(kind: ScopeKind) =
        scenario {
            val scope = scope(kind)
            val gate = gate()
            val impatient =
                launch(CoroutineName("lookup")) { scope.offload(onLateResult = ::keep) { "late".also { gate.pass() } } }
            gate.awaitArrivals()
            impatient.cancelAndJoin()

            assertEquals(1, scope.metrics().callsLeftBehind)
            val shown = scope.dump().work.single()
            assertEquals(
                listOf(WorkGroup.Kind.CALL, WorkGroup.State.LEFT_BEHIND, "lookup"),
                listOf(shown.kind, shown.state, shown.name),
            )

            val shutdown = async { scope.shutdown(PATIENCE) }
            assertNull(withTimeoutOrNull(10) { shutdown.join() })
            gate.open()
            assertTrue(shutdown.await().isClean)
            assertEquals("late", late.tryReceive().getOrThrow().getOrThrow())
            assertEquals(0, scope.metrics().callsLeftBehind)
        }

    @OnEveryScope
    fun `O3 the owner's close lets the caller go with a refusal, and a late failure is delivered`(kind: ScopeKind) =
        scenario {
            val scope = scope(kind)
            val gate = gate()
            val healthy = caller { scope.offload<String>(onLateResult = ::keep) { gate.pass().let { throw Boom() } } }
            gate.awaitArrivals()
            scope.close()
            assertRejected(CLOSED) { healthy.await() }
            gate.open()
            assertIs<Boom>(late.receive().exceptionOrNull())
        }

    @Test
    fun `O3 a call may be interrupted and left behind, and its callback runs uninterrupted`() = scenario {
        val scope = pool(1)
        val never = gate()
        val interrupted = CompletableDeferred<Boolean>()
        val impatient = launch {
            scope.offload(interrupt = true, onLateResult = {
                interrupted.complete(Thread.currentThread().isInterrupted)
            }) {
                assertFailsWith<InterruptedException> { never.pass() }
                Thread.currentThread().interrupt()
            }
        }
        never.awaitArrivals()
        impatient.cancelAndJoin()
        assertFalse(interrupted.await())
    }

    @Test
    fun `O3 the callback hears nothing of a call that returned in time or never ran`() = scenario {
        val scope = pool(1)
        assertEquals("in time", scope.offload(onLateResult = ::keep) { "in time" })
        val gate = scope.blockWorkers()
        assertNull(withTimeoutOrNull(5) { scope.offload(onLateResult = ::keep) { "never" } })
        gate.open()
        assertTrue(scope.shutdown(PATIENCE).isClean)
        assertNull(late.tryReceive().getOrNull())
    }

    @Test
    fun `O3 a call left behind still counts against the limit`() = scenario {
        val scope = pool(1, queueLimit = 0)
        val gate = gate()
        val impatient = launch { scope.offload(onLateResult = {}, block = gate::pass) }
        gate.awaitArrivals()
        impatient.cancelAndJoin()
        assertRejected(QUEUE_FULL) { scope.offload {} }
    }

    @Test
    fun `O3 what the callback throws is not lost, and the call still ends`() = scenario {
        val scope = pool(1)
        val gate = gate()
        val boom = Boom()
        val impatient = launch { scope.offload(onLateResult = { throw boom }, block = gate::pass) }
        gate.awaitArrivals()
        impatient.cancelAndJoin()
        gate.open()
        assertContains(UncaughtExceptions.next().chain, boom)
        assertTrue(scope.shutdown(PATIENCE).isClean)
    }

    @Test
    fun `O3 outside a running call, the callback included, withCancelAction only runs its block`() = scenario {
        fun release() = withCancelAction({ throw Boom() }) { "released" }
        assertEquals("released", release())

        val scope = pool(1)
        val gate = gate()
        val impatient = launch { scope.offload(onLateResult = { keep(runCatching { release() }) }, block = gate::pass) }
        gate.awaitArrivals()
        impatient.cancelAndJoin()
        gate.open()
        assertEquals("released", late.receive().getOrThrow())
    }
}
