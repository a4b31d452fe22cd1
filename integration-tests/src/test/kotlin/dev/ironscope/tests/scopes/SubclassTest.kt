package dev.ironscope.tests.scopes

import dev.ironscope.CloseableCoroutineScope
import dev.ironscope.DefaultCoroutineScope
import dev.ironscope.IoCoroutineScope
import dev.ironscope.NativeDispatchers
import dev.ironscope.ScopeRejectedException
import dev.ironscope.tests.support.Boom
import dev.ironscope.tests.support.PATIENCE
import dev.ironscope.tests.support.RecordingHandler
import dev.ironscope.tests.support.ScopeFixture
import dev.ironscope.tests.support.UncaughtExceptions
import dev.ironscope.tests.support.chain
import dev.ironscope.tests.support.described
import dev.ironscope.tests.support.ending
import dev.ironscope.tests.support.sleeper
import dev.ironscope.tests.support.startShutdown
import kotlinx.coroutines.CancellationException
import kotlinx.coroutines.CompletableDeferred
import kotlinx.coroutines.CoroutineName
import kotlinx.coroutines.Dispatchers
import kotlinx.coroutines.Job
import kotlinx.coroutines.SupervisorJob
import kotlinx.coroutines.async
import kotlinx.coroutines.cancel
import kotlinx.coroutines.delay
import kotlinx.coroutines.isActive
import kotlinx.coroutines.launch
import kotlinx.coroutines.runBlocking
import org.junit.jupiter.api.Test
import java.time.temporal.ChronoUnit
import java.util.concurrent.atomic.AtomicInteger
import kotlin.coroutines.CoroutineContext
import kotlin.coroutines.EmptyCoroutineContext
import kotlin.test.assertContains
import kotlin.test.assertEquals
import kotlin.test.assertFailsWith
import kotlin.test.assertFalse
import kotlin.test.assertIs
import kotlin.test.assertNull
import kotlin.test.assertTrue
import kotlin.time.Duration

/** Scopes that users derive themselves. */
class SubclassTest : ScopeFixture() {
    private class Custom(override val coroutineContext: CoroutineContext, parent: CloseableCoroutineScope? = null) :
        CloseableCoroutineScope("custom", parent)

    private class Counting(parent: CloseableCoroutineScope?, private val afterClose: () -> Unit = {}) :
        DefaultCoroutineScope(parent = parent) {
        val closes = AtomicInteger()

        override fun close() {
            closes.incrementAndGet()
            super.close()
            afterClose()
        }
    }

    @Test
    fun `S5 a subclass needs only a context`() = scenario {
        val scope = own(
            object : CloseableCoroutineScope() {
                override val coroutineContext = Dispatchers.Default + SupervisorJob()
            },
        )
        val child = scope.sleeper()
        assertEquals(1, scope.offload { 1 })
        scope.clearJobs(CancellationException("mine"))
        assertEquals("mine", child.ending()?.message)
        assertFalse(scope.isActive || scope.scopeClosed)
    }

    @Test
    fun `S5 a context may lack a Job, or be empty`() = scenario {
        for (context in listOf(Dispatchers.IO, EmptyCoroutineContext)) {
            val scope = own(Custom(context))
            assertEquals(3, scope.async { 1 }.await() + scope.offload { 2 })
            assertEquals("custom", scope.dump().name)
            scope.clearJobs()
            assertTrue(scope.scopeCancelled)
            assertTrue(scope.shutdown(PATIENCE).isClean)
            assertTrue(scope.scopeClosed)
        }
    }

    @Test
    fun `S5 a context may be built anew on each read`() = scenario {
        val scope = own(
            object : CloseableCoroutineScope() {
                private val root = Job()
                override val coroutineContext get() = root + NativeDispatchers.Default
            },
        )
        val child = scope.sleeper()
        scope.close()
        assertIs<CancellationException>(child.ending())
    }

    @Test
    fun `S3 cancelling a subclass's own Job reaches the scopes below it`() = scenario {
        val scope = own(Custom(SupervisorJob()))
        val leaf = scope(parent = scope).sleeper()
        scope.cancel(CancellationException("mine"))
        assertEquals("mine", leaf.ending()?.message)
        assertTrue(scope.scopeCancelled)
    }

    @Test
    fun `S3 a failure under a subclass's plain Job cancels the scope`() = scenario {
        val scope = own(Custom(Job() + RecordingHandler()))
        scope.launch { throw Boom() }.join()
        assertTrue(scope.scopeCancelled)
        assertFailsWith<ScopeRejectedException> { scope.offload {} }
    }

    @Test
    fun `S7 a parent's close reaches a subclass's own Job`() = scenario {
        val parent = scope()
        val child = own(Custom(SupervisorJob(), parent)).sleeper()
        parent.close()
        assertIs<CancellationException>(child.ending())
    }

    @Test
    fun `S7 a subclass made under a closed parent is closed, and its Job cancelled once that is seen`() = scenario {
        val scope = own(Custom(SupervisorJob(), scope().apply { close() }))
        assertTrue(scope.scopeClosed)
        assertIs<CancellationException>(scope.launch { throw Boom() }.ending())
    }

    @Test
    fun `S7 a parent's close and a shutdown call an override of close once`() = scenario {
        val (closed, drained) = List(2) { scope() }
        val scopes = listOf(Counting(closed), Counting(drained), Counting(null))
        repeat(2) {
            closed.close()
            drained.shutdown(PATIENCE)
            scopes.last().shutdown(PATIENCE)
        }
        assertEquals(listOf(1, 1, 1), scopes.map { it.closes.get() })
    }

    @Test
    fun `S1 an override that throws stops neither its parent's close nor its siblings'`() = scenario {
        val parent = scope()
        val boom = Boom()
        val children = listOf(Counting(parent), Counting(parent) { throw boom }, Counting(parent))
        parent.close()
        assertTrue(children.all { it.scopeClosed && it.closes.get() == 1 })
        assertContains(UncaughtExceptions.next().chain, boom)
    }

    @Test
    fun `D1 shutdown awaits the jobs of a subclass`() = scenario {
        val scope = own(Custom(Dispatchers.Default + SupervisorJob()))
        val accepted = scope.launch { delay(20) }
        assertTrue(scope.shutdown(PATIENCE).isClean)
        assertNull(accepted.ending())
    }

    @Test
    fun `S1 closing a subclass that started closed cancels its own Job`() {
        val scope = Custom(SupervisorJob(), scope().apply { close() })
        scope.close()
        assertFalse(scope.isActive)
    }

    @Test
    fun `D5 an override of close may itself wait for a shutdown`() {
        val parent = scope()
        val ways = listOf<() -> Unit>(
            { parent.shutdownBlocking(ChronoUnit.FOREVER.duration, ChronoUnit.FOREVER.duration) },
            { runBlocking { parent.shutdown(Duration.INFINITE, Duration.INFINITE) } },
        )
        val children = ways.map { Counting(parent, it) }
        parent.close()
        assertEquals(listOf(1, 1), children.map { it.closes.get() })
    }

    @Test
    fun `D1 a subclass that adds to a built-in context drains like any other`() = scenario {
        val scope = own(
            object : IoCoroutineScope("subject") {
                override val coroutineContext get() = super.coroutineContext + CoroutineName("mine")
            },
        )
        val release = CompletableDeferred<Unit>()
        val accepted = scope.launch { release.await() }
        val shutdown = startShutdown(scope)
        assertEquals(listOf("subject: 1 JOB mine ACTIVE"), scope.dump().work.described())
        assertTrue(scope.launch { throw Boom() }.isCancelled)
        release.complete(Unit)
        assertTrue(shutdown.await().isClean)
        assertNull(accepted.ending())
    }
}
