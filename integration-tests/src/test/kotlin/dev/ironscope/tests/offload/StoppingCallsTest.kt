package dev.ironscope.tests.offload

import dev.ironscope.ScopeRejectedException.Reason.CLOSED
import dev.ironscope.tests.support.Boom
import dev.ironscope.tests.support.Gate
import dev.ironscope.tests.support.OnEveryScope
import dev.ironscope.tests.support.ScopeFixture
import dev.ironscope.tests.support.ScopeKind
import dev.ironscope.tests.support.UncaughtExceptions
import dev.ironscope.tests.support.assertRejected
import dev.ironscope.tests.support.caller
import dev.ironscope.tests.support.chain
import dev.ironscope.tests.support.eventually
import dev.ironscope.withCancelAction
import kotlinx.coroutines.CancellationException
import kotlinx.coroutines.CompletableDeferred
import kotlinx.coroutines.Dispatchers
import kotlinx.coroutines.TimeoutCancellationException
import kotlinx.coroutines.async
import kotlinx.coroutines.cancel
import kotlinx.coroutines.withTimeout
import kotlinx.coroutines.withTimeoutOrNull
import org.junit.jupiter.api.Test
import org.junit.jupiter.api.condition.EnabledForJreRange
import java.net.InetAddress
import java.net.ServerSocket
import java.net.Socket
import java.util.concurrent.CopyOnWriteArrayList
import java.util.concurrent.locks.LockSupport
import kotlin.test.assertContains
import kotlin.test.assertEquals
import kotlin.test.assertFailsWith
import kotlin.test.assertNotSame
import kotlin.test.assertNull
import kotlin.test.assertTrue

/** Interrupts and cancel actions. */
class StoppingCallsTest : ScopeFixture() {
    @OnEveryScope
    fun `O3 a caller's cancellation interrupts a call that asks for it`(kind: ScopeKind) = scenario {
        val scope = scope(kind)
        val never = gate()
        val blocked = caller { scope.offload(interrupt = true, block = never::pass) }
        never.awaitArrivals()
        blocked.job.cancel()
        assertTrue(assertFailsWith<CancellationException> { blocked.await() }.chain.any { it is InterruptedException })
    }

    @OnEveryScope
    fun `O3 the owner's close interrupts it too, and a healthy caller gets a refusal`(kind: ScopeKind) = scenario {
        val scope = scope(kind)
        val never = gate()
        val blocked = caller { scope.offload(interrupt = true, block = never::pass) }
        never.awaitArrivals()
        scope.close()
        assertTrue(assertRejected(CLOSED) { blocked.await() }.chain.any { it is InterruptedException })
    }

    @Test
    fun `O3 a timeout that interrupts its call is an ordinary timeout`() = scenario {
        val scope = pool(1)
        val never = gate()
        while (never.arrivals ==
            0
        ) {
            assertNull(withTimeoutOrNull(10) { scope.offload(interrupt = true, block = never::pass) })
        }
        assertFailsWith<TimeoutCancellationException> {
            withTimeout(20) { scope.offload(interrupt = true, block = never::pass) }
        }
    }

    @Test
    fun `O3 a call that outlasts its interrupt hands over its result, and no interrupt`() = scenario {
        val scope = pool(1)
        val started = CompletableDeferred<Unit>()
        val stubborn = async(Dispatchers.Unconfined) {
            caller {
                val result = scope.offload(interrupt = true) {
                    started.complete(Unit)
                    while (!Thread.currentThread().isInterrupted) LockSupport.park()
                    "result"
                }
                result to Thread.currentThread().isInterrupted
            }.also { started.invokeOnCompletion { _ -> it.job.cancel() } }
        }
        assertEquals("result" to false, stubborn.await().await())
    }

    @OnEveryScope
    fun `O3 a cancel action runs once, off the worker and off the cancelling thread`(kind: ScopeKind) = scenario {
        val scope = scope(kind)
        val (statement, action) = List(2) { gate() }
        val ranOn = CopyOnWriteArrayList<Thread>()
        val stop = Runnable {
            ranOn += Thread.currentThread()
            statement.open()
            action.pass()
        }
        val query =
            caller { scope.offload { withCancelAction(stop) { Thread.currentThread().also { statement.pass() } } } }
        statement.awaitArrivals()
        query.job.cancel()
        scope.close()
        action.awaitArrivals()
        // The statement may be reused once the call returns, so the call waits for the action.
        assertNull(withTimeoutOrNull(10) { query.job.join() })
        action.open()
        assertNotSame(query.await(), ranOn.single())
        assertNotSame(Thread.currentThread(), ranOn.single())
    }

    @OnEveryScope
    fun `O3 what a cancel action provokes is the cause of the cancellation or the refusal`(kind: ScopeKind) = scenario {
        val scope = scope(kind)
        val boom = Boom()
        val (cancelled, orphaned) = List(2) {
            val statement = gate()
            caller { scope.offload { withCancelAction(statement::open) { statement.pass().also { throw boom } } } }
                .also { statement.awaitArrivals() }
        }
        cancelled.job.cancel()
        assertContains(assertFailsWith<CancellationException> { cancelled.await() }.chain, boom)
        scope.close()
        assertContains(assertRejected(CLOSED) { orphaned.await() }.chain, boom)
    }

    @Test
    fun `O3 only the actions around the running code run`() = scenario {
        val scope = pool(1)
        val gate = gate()
        val ran = CopyOnWriteArrayList<String>()
        val query = caller {
            scope.offload {
                withCancelAction({ ran += "earlier" }) {}
                withCancelAction({ ran += "outer" }) { withCancelAction({ ran += "inner" }, gate::pass) }
                withCancelAction({ ran += "later" }) { ran += "later block" }
            }
        }
        gate.awaitArrivals()
        query.job.cancel()
        eventually("both actions have run") { ran.size == 2 }
        gate.open()
        assertFailsWith<CancellationException> { query.await() }
        assertEquals(listOf("inner", "outer"), ran.sorted())
    }

    @Test
    fun `O3 a call that a closed owner stops before its cancel action is set gets a refusal`() = scenario {
        val scope = pool(1)
        val gate = gate()
        val query = caller {
            scope.offload {
                gate.pass()
                withCancelAction({}) { throw Boom() }
            }
        }
        gate.awaitArrivals()
        scope.close()
        gate.open()
        assertRejected(CLOSED) { query.await() }
    }

    @Test
    fun `O3 a cancel action that blocks holds up neither close nor another action`() = scenario {
        val scope = pool(4)
        val (statements, actions) = List(2) { gate() }
        repeat(4) { caller { scope.offload { withCancelAction(actions::pass, statements::pass) } } }
        statements.awaitArrivals(4)
        scope.close()
        actions.awaitArrivals(4)
        listOf(statements, actions).forEach(Gate::open)
    }

    @Test
    fun `O3 what a cancel action throws is not lost`() = scenario {
        val scope = pool(1)
        val statement = gate()
        val boom = Boom()
        val query = caller { scope.offload { withCancelAction({ throw boom }) { "rows".also { statement.pass() } } } }
        statement.awaitArrivals()
        query.job.cancel()
        assertContains(UncaughtExceptions.next().chain, boom)
        statement.open()
        assertEquals("rows", query.await())
    }

    @Test
    @EnabledForJreRange(minVersion = 21)
    fun `O3 a virtual thread's socket read answers an interrupt with a cancellation`() = scenario {
        val scope = scope(ScopeKind.VIRTUAL)
        val server = own(ServerSocket(0, 1, InetAddress.getLoopbackAddress()))
        val socket = own(Socket(server.inetAddress, server.localPort))
        val reading = CompletableDeferred<Unit>()
        val reader =
            caller { scope.offload(interrupt = true) { reading.complete(Unit).let { socket.getInputStream().read() } } }
        reading.await()
        reader.job.cancel()
        assertFailsWith<CancellationException> { reader.await() }
    }
}
