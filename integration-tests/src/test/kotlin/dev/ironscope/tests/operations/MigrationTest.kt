package dev.ironscope.tests.operations

import dev.ironscope.CloseableCoroutineScope
import dev.ironscope.DefaultCoroutineScope
import dev.ironscope.IoCoroutineScope
import dev.ironscope.ThreadPoolCoroutineScope
import dev.ironscope.VirtualThreadCoroutineScope
import dev.ironscope.newFixedThreadPoolContext
import dev.ironscope.tests.support.Boom
import dev.ironscope.tests.support.ScopeFixture
import dev.ironscope.tests.support.UncaughtExceptions
import dev.ironscope.tests.support.ending
import dev.ironscope.tests.support.launchStarted
import dev.ironscope.tests.support.plainName
import kotlinx.coroutines.CancellationException
import kotlinx.coroutines.CoroutineName
import kotlinx.coroutines.CoroutineStart
import kotlinx.coroutines.DelicateCoroutinesApi
import kotlinx.coroutines.Dispatchers
import kotlinx.coroutines.ExecutorCoroutineDispatcher
import kotlinx.coroutines.SupervisorJob
import kotlinx.coroutines.awaitCancellation
import kotlinx.coroutines.delay
import kotlinx.coroutines.isActive
import kotlinx.coroutines.launch
import kotlinx.coroutines.withContext
import org.junit.jupiter.api.Test
import java.io.Closeable
import java.util.concurrent.ScheduledExecutorService
import kotlin.coroutines.CoroutineContext
import kotlin.coroutines.EmptyCoroutineContext
import kotlin.test.assertEquals
import kotlin.test.assertSame
import kotlin.test.assertTrue
import kotlin.time.Duration.Companion.milliseconds
import kotlin.time.TimeSource

/** What docs/migration.md says compiles, and its differences side by side with kotlinx.coroutines. */
class MigrationTest : ScopeFixture() {
    // These use only what bluetape4k's classes offer, in each way that they offer it.
    private class Mailer : DefaultCoroutineScope() {
        var closes = 0

        override fun close() {
            closes++
            super.close()
        }

        // Names that a subclass may have chosen for itself.
        val name = "mailer"
        val parent = 1
        val node = 2

        fun shutdown() = close()
    }

    private class Crawler : IoCoroutineScope() {
        override val coroutineContext: CoroutineContext = super.coroutineContext + CoroutineName("crawler")

        override fun toString() = "Crawler(coroutineContext=$coroutineContext)"
    }

    private class Fetcher : VirtualThreadCoroutineScope()

    private class Custom : CloseableCoroutineScope() {
        private val job = SupervisorJob()
        override val coroutineContext: CoroutineContext = Dispatchers.Default + job
    }

    private fun inBluetapeStyle(): List<CloseableCoroutineScope> = listOfNotNull(
        DefaultCoroutineScope(),
        IoCoroutineScope(),
        ThreadPoolCoroutineScope(),
        ThreadPoolCoroutineScope(2),
        ThreadPoolCoroutineScope(2, "positional"),
        ThreadPoolCoroutineScope(name = "named", poolSize = 2),
        Mailer(),
        Crawler(),
        Custom(),
        if (Runtime.version().feature() >= 21) Fetcher() else null,
    ).map(::own)

    @Test
    fun `code in bluetape4k's style compiles, and keeps its contract`() = scenario {
        for (scope in inBluetapeStyle()) {
            assertEquals(1, withContext(scope.coroutineContext) { 1 })
            val job = scope.launchStarted { awaitCancellation() }
            scope.clearJobs(cause = CancellationException("first"))
            scope.clearJobs()
            assertEquals("first", job.ending()?.message)
            assertTrue(scope.scopeCancelled && !scope.scopeClosed && !scope.isActive)
            val closeable: Closeable = scope
            closeable.use {}
            assertTrue(scope.scopeClosed)
        }
        val bare = object : CloseableCoroutineScope() {
            override val coroutineContext = EmptyCoroutineContext
        }
        assertTrue(bare.apply { close() }.scopeClosed)
        assertEquals(1, Mailer().apply { shutdown() }.closes)
    }

    /** From 1.10, kotlinx's pool leaves its timers to a shared thread. */
    private val theirsKeepsTime =
        javaClass.getResource("/META-INF/kotlinx_coroutines_core.version")!!.readText().startsWith("1.9.")

    /** What [observe] finds on kotlinx's dispatcher, and on ours. */
    @OptIn(DelicateCoroutinesApi::class)
    private suspend fun <T> both(observe: suspend (ExecutorCoroutineDispatcher) -> T): Pair<T, T> =
        observe(own(kotlinx.coroutines.newFixedThreadPoolContext(1, "solo"))) to
            observe(own(newFixedThreadPoolContext(1, "solo")))

    @Test
    fun `a single thread is numbered too`() = scenario {
        assertEquals("solo" to "solo-1", both { withContext(it) { Thread.currentThread().plainName } })
    }

    @Test
    fun `the executor is no ScheduledExecutorService`() = scenario {
        assertEquals(theirsKeepsTime to false, both { it.executor is ScheduledExecutorService })
    }

    @Test
    fun `inheritable thread-locals are not inherited`() = scenario {
        val local = InheritableThreadLocal<String>().apply { set("first caller's") }
        assertEquals("first caller's" to null, both { withContext(it) { local.get() } })
        local.remove()
    }

    @Test
    fun `what a Runnable throws is reported`() = scenario {
        val (_, ours) = both { dispatcher ->
            Boom().also {
                dispatcher.executor.execute { throw it }
                withContext(dispatcher) {}
            }
        }
        assertSame(ours, UncaughtExceptions.next())
    }

    @Test
    fun `a delay that is pending at close ends in cancellation`() = scenario {
        var millis = 100L
        do {
            millis *= 2
            var closedInTime = true
            val cancelled = both { dispatcher ->
                val due = TimeSource.Monotonic.markNow() + millis.milliseconds
                val job = launch(dispatcher, CoroutineStart.UNDISPATCHED) { delay(millis) }
                dispatcher.close()
                if (due.hasPassedNow()) closedInTime = false
                job.ending() != null
            }
            if (closedInTime) assertEquals(!theirsKeepsTime to true, cancelled)
        } while (!closedInTime)
    }
}
