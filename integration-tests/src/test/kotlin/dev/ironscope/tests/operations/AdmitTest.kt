package dev.ironscope.tests.operations

import dev.ironscope.CloseableCoroutineScope
import dev.ironscope.ScopeRejectedException
import dev.ironscope.ScopeRejectedException.Reason
import dev.ironscope.tests.support.Boom
import dev.ironscope.tests.support.OnEveryScope
import dev.ironscope.tests.support.PATIENCE
import dev.ironscope.tests.support.ScopeFixture
import dev.ironscope.tests.support.ScopeKind
import dev.ironscope.tests.support.assertRejected
import dev.ironscope.tests.support.caller
import dev.ironscope.tests.support.described
import dev.ironscope.tests.support.ending
import dev.ironscope.tests.support.startShutdown
import kotlinx.coroutines.CancellationException
import kotlinx.coroutines.CompletableDeferred
import kotlinx.coroutines.CoroutineName
import kotlinx.coroutines.CoroutineStart
import kotlinx.coroutines.Dispatchers
import kotlinx.coroutines.Job
import kotlinx.coroutines.NonCancellable
import kotlinx.coroutines.TimeoutCancellationException
import kotlinx.coroutines.async
import kotlinx.coroutines.awaitCancellation
import kotlinx.coroutines.cancel
import kotlinx.coroutines.currentCoroutineContext
import kotlinx.coroutines.delay
import kotlinx.coroutines.isActive
import kotlinx.coroutines.joinAll
import kotlinx.coroutines.launch
import kotlinx.coroutines.withContext
import kotlinx.coroutines.withTimeout
import kotlinx.coroutines.yield
import org.junit.jupiter.api.Test
import java.util.concurrent.atomic.AtomicInteger
import kotlin.test.assertEquals
import kotlin.test.assertFailsWith
import kotlin.test.assertFalse
import kotlin.test.assertIs
import kotlin.test.assertSame
import kotlin.test.assertTrue
import kotlin.test.fail

class AdmitTest : ScopeFixture() {
    @OnEveryScope
    fun `the block runs in the caller's context, as a job of the scope`(kind: ScopeKind) = scenario {
        val scope = scope(kind)
        val thread = Thread.currentThread()
        val work = withContext(CoroutineName("request")) {
            scope.admit {
                delay(1)
                assertSame(thread, Thread.currentThread())
                scope.dump().work
            }
        }
        assertEquals(listOf("subject: 1 JOB request ACTIVE"), work.described())
        assertEquals(emptyList(), scope.dump().work)
    }

    @Test
    fun `a failure goes to the caller alone, even under a job that does not supervise`() = scenario {
        val scope = object : CloseableCoroutineScope() {
            override val coroutineContext = Job()
        }
        own(scope)
        val boom = Boom()
        assertSame(boom, assertFailsWith<Boom> { scope.admit { launch { throw boom } } })
        assertFailsWith<TimeoutCancellationException> { scope.admit { withTimeout(1) { awaitCancellation() } } }
        assertTrue(scope.isActive)
    }

    @Test
    fun `the caller's cancellation reaches the block, and the caller waits for its cleanup`() = scenario {
        val scope = scope()
        var cleanedUp = false
        val caller = caller {
            scope.admit {
                try {
                    awaitCancellation()
                } finally {
                    withContext(NonCancellable) { delay(10) }
                    cleanedUp = true
                }
            }
        }
        caller.job.cancel("gave up")
        assertEquals("gave up", assertFailsWith<CancellationException> { caller.await() }.message)
        assertTrue(cleanedUp && scope.isActive)
    }

    @Test
    fun `a cancellation reaches a block that has not yet suspended`() = scenario {
        val scope = scope()
        val caller = caller {
            val outer = currentCoroutineContext()
            scope.admit {
                outer.cancel()
                assertFalse(isActive)
            }
        }
        assertFailsWith<CancellationException> { caller.await() }
    }

    @OnEveryScope
    fun `a close cancels the block, and a healthy caller hears of it`(kind: ScopeKind) = scenario {
        val scope = scope(kind)
        val caller = caller { scope.admit { awaitCancellation() } }
        scope.close()
        assertRejected(Reason.CLOSED) { caller.await() }
        assertRejected(Reason.CLOSED) { scope.admit { fail("It ran") } }
    }

    @Test
    fun `a caller that closes along with the scope is cancelled, and does not fail`() = scenario {
        val app = scope()
        val (older, newer) = List(2) { scope(parent = app) }
        val jobs = listOf(older to newer, newer to older).map { (home, other) ->
            home.launch(start = CoroutineStart.UNDISPATCHED) { other.admit { awaitCancellation() } }
        }
        app.close()
        for (job in jobs) assertIs<CancellationException>(job.ending())
    }

    @Test
    fun `a shutdown refuses new blocks and waits for admitted ones, which may still use the tree`() = scenario {
        val app = scope()
        val database = pool(1, "database", parent = app)
        val proceed = CompletableDeferred<Unit>()
        val request = caller {
            app.admit {
                proceed.await()
                database.offload { 1 } + app.offload { 2 } + app.admit { 3 }
            }
        }
        val shutdown = startShutdown(app)
        assertRejected(Reason.SHUTTING_DOWN) { app.admit { fail("It ran") } }
        assertFalse(shutdown.isCompleted)
        proceed.complete(Unit)
        assertEquals(6, request.await())
        assertTrue(shutdown.await().isClean)
    }

    @Test
    fun `under steady callers, each block is refused or awaited`() = scenario {
        repeat(200) {
            val scope = scope()
            val running = AtomicInteger()
            val begun = CompletableDeferred<Unit>()
            val callers = List(3) {
                async(Dispatchers.Default) {
                    assertFailsWith<ScopeRejectedException> {
                        while (true) {
                            scope.admit {
                                running.incrementAndGet()
                                begun.complete(Unit)
                                yield()
                                running.decrementAndGet()
                            }
                        }
                    }
                }
            }
            begun.await()
            assertTrue(scope.shutdown(PATIENCE).terminated)
            assertEquals(0, running.get())
            callers.joinAll()
            assertEquals(0, running.get())
        }
    }
}
