package dev.ironscope.tests.ffi

import dev.ironscope.NativeTaskException
import dev.ironscope.ScopeRejectedException
import dev.ironscope.tests.support.sleeper
import kotlinx.coroutines.CancellationException
import kotlinx.coroutines.CompletableDeferred
import kotlinx.coroutines.NonCancellable
import kotlinx.coroutines.TimeoutCancellationException
import kotlinx.coroutines.cancel
import kotlinx.coroutines.launch
import kotlinx.coroutines.withContext
import kotlinx.coroutines.withTimeout
import kotlinx.coroutines.yield
import org.junit.jupiter.api.Test
import kotlin.test.assertContentEquals
import kotlin.test.assertEquals
import kotlin.test.assertFailsWith
import kotlin.test.assertFalse
import kotlin.test.assertIs
import kotlin.test.assertSame
import kotlin.test.assertTrue

/** The caller's cancellation and the owner's. */
class CancellationTest : NativeFixture() {
    @Test
    fun `the caller's cause reaches the callback, and the caller waits for the task`() = scenario {
        val awaited = awaiting(scope())
        awaited.caller.cancel(CancellationException("user left"))
        assertEquals("user left", Probe.lastCause())
        assertEquals(Status.CANCELLED, awaited.task.check())
        yield()
        assertFalse(awaited.caller.isCompleted)

        awaited.task.stop()
        assertEquals("user left", assertIs<CancellationException>(awaited.failure()).message)
    }

    @Test
    fun `a cause that is no valid C string still arrives`() = scenario {
        val cause = CancellationException("nul \u0000 half \uD800 é")
        for (byOwner in listOf(false, true)) {
            val owner = scope()
            val awaited = awaiting(owner, Reaction.STOP_IN_CALLBACK)
            if (byOwner) owner.clearJobs(cause) else awaited.caller.cancel(cause)
            assertEquals("nul ? half ? é", Probe.lastCause().replace(Regex("\uFFFD+"), "?"))
            assertTrue(awaited.outcome().isFailure)
        }
    }

    @Test
    fun `a timeout stops the task`() = scenario {
        val owner = scope()
        assertFailsWith<TimeoutCancellationException> {
            withTimeout(20) { owner.awaitTask { register(Reaction.STOP_ON_A_THREAD) } }
        }
        assertEquals(0, Probe.unreleased())
    }

    @Test
    fun `a result or a failure that comes after cancellation is handed over`() = scenario {
        val owner = scope()
        val (completes, fails) = List(2) { awaiting(owner).apply { caller.cancel() } }
        completes.task.complete()
        fails.task.fail(1)
        assertContentEquals(completes.task.result, completes.outcome().getOrThrow())
        assertIs<NativeTaskException>(fails.failure())
    }

    @Test
    fun `a cancelled caller starts nothing`() = scenario {
        val owner = scope()
        launch {
            cancel()
            assertFailsWith<CancellationException> { owner.awaitTask { throw AssertionError("started") } }
        }.join()
    }

    @Test
    fun `cancellation before registration refuses it`() = scenario {
        val owner = scope()
        assertFailsWith<ScopeRejectedException> {
            owner.awaitTask {
                owner.close()
                assertEquals(Status.CANCELLED, register())
            }
        }
    }

    @Test
    fun `an ancestor's cause reaches the callback, and a healthy caller is told`() = scenario {
        for (reaction in listOf(Reaction.STOP_IN_CALLBACK, Reaction.STOP_ON_A_THREAD)) {
            val root = scope("root")
            val awaited = awaiting(scope("leaf", scope("middle", root)), reaction)
            val cause = CancellationException("reload $reaction")
            root.clearJobs(cause)
            assertEquals(cause.message, Probe.lastCause())
            val rejection = assertIs<ScopeRejectedException>(awaited.failure())
            assertEquals("Scope \"leaf\" is cancelled", rejection.message)
            assertSame(cause, rejection.cause)
        }
    }

    @Test
    fun `closing is plain cancellation for the scope's own jobs and its parent's`() = scenario {
        repeat(200) {
            val root = scope("root")
            val owner = scope(parent = root)
            val callers = listOf(root, owner).map { it.awaiting(owner, Reaction.STOP_IN_CALLBACK) }
            root.close()
            for (awaited in callers) assertIs<CancellationException>(awaited.failure())
        }
    }

    @Test
    fun `a closed scope refuses`() = scenario {
        val closed = scope().apply { close() }
        val rejection = assertFailsWith<ScopeRejectedException> { closed.awaitTask { throw AssertionError("started") } }
        assertEquals(ScopeRejectedException.Reason.CLOSED, rejection.reason)
    }

    @Test
    fun `a job's non-cancellable cleanup may start a task after close`() = scenario {
        val owner = scope()
        val cleaned = CompletableDeferred<Result<Unit>>()
        owner.sleeper { cleaned.complete(runCatching { owner.roundTrip() }) }
        owner.close()
        assertTrue(cleaned.await().isSuccess)
    }

    @Test
    fun `close leaves a job's non-cancellable task alone`() = scenario {
        val owner = scope()
        val started = CompletableDeferred<Task>()
        owner.launch { withContext(NonCancellable) { owner.awaitTask { started.complete(also { register() }) } } }
        val task = started.await()
        owner.close()
        assertEquals(listOf(Status.OK, Status.OK), listOf(task.check(), task.complete()))
    }
}
