package dev.ironscope.tests.operations

import dev.ironscope.tests.support.Boom
import dev.ironscope.tests.support.OnEveryScope
import dev.ironscope.tests.support.RecordingHandler
import dev.ironscope.tests.support.ScopeFixture
import dev.ironscope.tests.support.ScopeKind
import dev.ironscope.tests.support.eventually
import dev.ironscope.tests.support.workersOf
import dev.ironscope.withCancelAction
import kotlinx.coroutines.CompletableDeferred
import kotlinx.coroutines.Dispatchers
import kotlinx.coroutines.asContextElement
import kotlinx.coroutines.cancelAndJoin
import kotlinx.coroutines.launch
import org.junit.jupiter.api.Test
import java.util.concurrent.atomic.AtomicInteger
import kotlin.test.assertEquals
import kotlin.test.assertFalse

class HooksTest : ScopeFixture() {
    @OnEveryScope
    fun `a termination action waits for the close, and for the work and threads below`(kind: ScopeKind) = scenario {
        val scope = scope(kind)
        val gate = pool(1, "child", parent = scope).blockWorkers()
        val workersAtEnd = CompletableDeferred<List<Thread>>()
        scope.invokeOnTermination { workersAtEnd.complete(workersOf("child")) }
        scope.clearJobs()
        scope.close()
        assertFalse(workersAtEnd.isCompleted)
        gate.open()
        assertEquals(emptyList(), workersAtEnd.await())
    }

    @Test
    fun `a termination action that throws is reported, and the next still runs`() = scenario {
        val handler = RecordingHandler()
        val scope = scope(context = handler)
        val boom = Boom()
        val next = CompletableDeferred<Unit>()
        scope.invokeOnTermination { throw boom }
        scope.invokeOnTermination { next.complete(Unit) }
        scope.close()
        next.await()
        assertEquals(listOf<Throwable>(boom), handler.failures)
    }

    @Test
    fun `a termination action runs once, whether it comes before, during or after the end`() = scenario {
        val runs = AtomicInteger()
        repeat(1_000) {
            val scope = scope()
            val closer = launch(Dispatchers.Default) { scope.close() }
            repeat(20) { scope.invokeOnTermination(runs::incrementAndGet) }
            closer.join()
            scope.invokeOnTermination(runs::incrementAndGet)
        }
        eventually("all have run") { runs.get() >= 21_000 }
        assertEquals(21_000, runs.get())
    }

    @Test
    fun `a cancel action sees the caller's thread-context elements`() = scenario {
        val request = ThreadLocal<String>()
        val scope = pool(1)
        val gate = gate()
        var seen: String? = null
        val cancel = Runnable {
            seen = request.get()
            gate.open()
        }
        val job = launch(request.asContextElement("42")) { scope.offload { withCancelAction(cancel, gate::pass) } }
        gate.awaitArrivals()
        job.cancelAndJoin()
        assertEquals("42", seen)
    }
}
