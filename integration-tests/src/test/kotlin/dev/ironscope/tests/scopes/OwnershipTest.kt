package dev.ironscope.tests.scopes

import dev.ironscope.CloseableCoroutineScope
import dev.ironscope.tests.support.Boom
import dev.ironscope.tests.support.OnEveryScope
import dev.ironscope.tests.support.RecordingHandler
import dev.ironscope.tests.support.ScopeFixture
import dev.ironscope.tests.support.ScopeKind
import dev.ironscope.tests.support.awaitNoWorkers
import dev.ironscope.tests.support.dispatcher
import dev.ironscope.tests.support.ending
import dev.ironscope.tests.support.sleeper
import dev.ironscope.tests.support.workersOf
import dev.ironscope.withCancelAction
import kotlinx.coroutines.CancellationException
import kotlinx.coroutines.CompletableDeferred
import kotlinx.coroutines.Job
import kotlinx.coroutines.awaitCancellation
import kotlinx.coroutines.cancel
import kotlinx.coroutines.cancelAndJoin
import kotlinx.coroutines.channels.Channel
import kotlinx.coroutines.coroutineScope
import kotlinx.coroutines.currentCoroutineContext
import kotlinx.coroutines.isActive
import kotlinx.coroutines.job
import kotlinx.coroutines.launch
import kotlinx.coroutines.withContext
import org.junit.jupiter.api.Test
import java.net.InetAddress
import java.net.ServerSocket
import java.net.Socket
import kotlin.test.assertContains
import kotlin.test.assertEquals
import kotlin.test.assertFailsWith
import kotlin.test.assertFalse
import kotlin.test.assertIs
import kotlin.test.assertNotSame
import kotlin.test.assertSame
import kotlin.test.assertTrue

/** Work that a caller owns, against work that a component owns. */
class OwnershipTest : ScopeFixture() {
    /** A component as users write it: a private scope, closed with its owner. */
    private class Component(private val scope: CloseableCoroutineScope) : AutoCloseable {
        suspend fun submit(): Job = scope.sleeper()

        suspend fun <T> call(block: suspend () -> T): T = withContext(scope.coroutineContext) { block() }

        override fun close() = scope.close()
    }

    @OnEveryScope
    fun `work in the caller's scope ends with the request, and work in the component's goes on`(kind: ScopeKind) =
        scenario {
            val component = Component(scope(kind))
            val started = Channel<Job>(2)
            val request = scope(kind, "server").launch {
                coroutineScope {
                    started.send(sleeper())
                    started.send(component.submit())
                }
            }
            val (callers, components) = List(2) { started.receive() }
            request.cancelAndJoin()
            assertTrue(callers.isCancelled && callers.isCompleted)
            assertTrue(components.isActive)
            component.close()
            assertIs<CancellationException>(components.ending())
        }

    @OnEveryScope
    fun `an adapter built on withContext returns values and failures until it is closed`(kind: ScopeKind) = scenario {
        val adapter = Component(scope(kind))
        assertFailsWith<Boom> { adapter.call { throw Boom() } }
        assertNotSame(Thread.currentThread(), adapter.call { Thread.currentThread() })
        adapter.close()
        assertFailsWith<CancellationException> { adapter.call { throw Boom() } }
    }

    @OnEveryScope
    fun `an adapter built on withContext obeys its owner and not its caller`(kind: ScopeKind) = scenario {
        val adapter = Component(scope(kind))
        val inner = CompletableDeferred<Job>()
        val caller = launch {
            adapter.call {
                inner.complete(currentCoroutineContext().job)
                awaitCancellation()
            }
        }
        val call = inner.await()
        caller.cancel()
        assertTrue(call.isActive)
        adapter.close()
        assertIs<CancellationException>(call.ending())
    }

    @OnEveryScope
    fun `use closes the scope on success, failure and a failed assertion alike`(kind: ScopeKind) = scenario {
        for (failure in listOf(null, Boom(), AssertionError("expected"))) {
            val scope = scope(kind)
            val child = scope.sleeper()
            assertSame(failure, runCatching { scope.use { failure?.let { throw it } } }.exceptionOrNull())
            assertTrue(scope.scopeClosed)
            assertIs<CancellationException>(child.ending())
        }
    }

    @Test
    fun `cancelling a pool's jobs keeps its threads, and closing it ends them`() = scenario {
        val scope = pool(2)
        scope.blockWorkers().open()
        val workers = workersOf("subject")
        scope.clearJobs()
        scope.coroutineContext.job.join()
        assertContains(workers, withContext(scope.dispatcher) { Thread.currentThread() })
        assertEquals(2, workers.count { it.isAlive })
        scope.close()
        awaitNoWorkers("subject")
    }

    @OnEveryScope
    fun `one failure ends all work under a plain parent, and only itself under the scope`(kind: ScopeKind) = scenario {
        val scope = scope(kind, context = RecordingHandler())
        val independent = scope.sleeper()
        val dependent = CompletableDeferred<Job>()
        scope.launch {
            dependent.complete(sleeper())
            launch { throw Boom() }
        }.join()
        assertTrue(dependent.await().isCancelled)
        assertTrue(independent.isActive)
    }

    @OnEveryScope
    fun `a socket read survives its timeout until a cancel action closes the socket`(kind: ScopeKind) = scenario {
        val scope = scope(kind)
        val server = own(ServerSocket(0, 2, InetAddress.getLoopbackAddress()))
        val (unbridged, bridged) = List(2) { own(Socket(server.inetAddress, server.localPort)) to own(server.accept()) }
        val reading = Channel<Unit>(2)

        fun Socket.read(): Int = reading.trySend(Unit).let { getInputStream().read() }
        val survivor = launch { scope.offload { unbridged.first.read() } }
        val obedient = launch { scope.offload { withCancelAction(bridged.first::close) { bridged.first.read() } } }
        repeat(2) { reading.receive() }
        survivor.cancel()
        obedient.cancel()

        assertIs<CancellationException>(obedient.ending())
        assertEquals(-1, bridged.second.getInputStream().read())
        assertFalse(survivor.isCompleted)
        unbridged.second.close()
    }
}
