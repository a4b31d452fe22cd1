package dev.ironscope.verification

import dev.ironscope.CloseableCoroutineScope
import dev.ironscope.DefaultCoroutineScope
import dev.ironscope.NativeDispatchers
import dev.ironscope.newFixedThreadPoolContext
import dev.ironscope.poolMetrics
import dev.ironscope.tests.support.ChildJvm
import dev.ironscope.tests.support.Gate
import dev.ironscope.tests.support.NativeCounts
import dev.ironscope.tests.support.awaitUntil
import kotlinx.coroutines.CompletableDeferred
import kotlinx.coroutines.CoroutineStart
import kotlinx.coroutines.DisposableHandle
import kotlinx.coroutines.Job
import kotlinx.coroutines.cancel
import kotlinx.coroutines.launch
import org.junit.jupiter.api.Tag
import org.junit.jupiter.api.Test
import org.junit.jupiter.api.condition.EnabledOnOs
import org.junit.jupiter.api.condition.OS
import java.util.concurrent.atomic.AtomicInteger
import kotlin.test.assertContains
import kotlin.test.assertEquals
import kotlin.test.assertFailsWith
import kotlin.test.assertTrue

@Tag("slow")
class LimitTest {
    @Test
    fun `a chain of 10,000 scopes is dumped, cancelled, closed and drained on a small stack`() {
        ChildJvm.run(Chains, "-Xss256k")
    }

    @Test
    @Tag("stress")
    @EnabledOnOs(OS.LINUX)
    fun `a million scopes, a million timers and ten million tasks fit, and give their memory back`() {
        val heap = arrayOf("-Xms1g", "-Xmx1g", "-XX:+AlwaysPreTouch", "-XX:+UseSerialGC")
        print(ChildJvm.run(Crowds, *heap, "-XX:TieredStopAtLevel=4"))
    }

    @Test
    fun `a runaway producer meets a Java error, and the process lives`() {
        ChildJvm.run(Runaways, "-Xmx32m", "-XX:+UseSerialGC")
    }
}

object Chains {
    @JvmStatic
    fun main(args: Array<String>) {
        chain { root, _ -> root.close() }
        chain { root, _ -> root.cancel() }
        chain { root, work ->
            assertContains("${root.dump()}", "more scopes")
            root.shutdownAsync(java.time.Duration.ofHours(1))
            work.complete(Unit)
        }
    }

    private fun chain(end: (root: CloseableCoroutineScope, work: CompletableDeferred<Unit>) -> Unit) {
        val work = CompletableDeferred<Unit>()
        val scopes = generateSequence(DefaultCoroutineScope()) {
            DefaultCoroutineScope(parent = it)
        }.take(10_000).toList()
        val jobs = scopes.map { it.launch(start = CoroutineStart.UNDISPATCHED) { work.await() } }
        end(scopes[0], work)
        awaitUntil("every job has ended") { jobs.all(Job::isCompleted) }
        assertTrue(jobs.all { it.isCancelled != work.isCompleted })
        scopes[0].assertShutsDown()
        assertEquals(0, NativeCounts.liveNodes)
    }
}

object Crowds {
    @JvmStatic
    fun main(args: Array<String>) {
        assertAllStillWorks()
        // What held the crowd lives on, as it does in a service.
        val root = DefaultCoroutineScope()
        DefaultCoroutineScope("survivor", root)
        givesBack("1,000,000 scopes") { peak ->
            val scopes = List(1_000_000) { DefaultCoroutineScope(parent = root) }
            peak()
            scopes.forEach { it.close() }
        }
        givesBack("1,000,000 scopes, closed by their parent") { peak ->
            val parent = DefaultCoroutineScope(parent = root)
            repeat(1_000_000) { DefaultCoroutineScope(parent = parent) }
            peak()
            parent.close()
        }
        assertEquals(2, NativeCounts.liveNodes)
        givesBack("1,000,000 timers") { peak ->
            val timers = List(1_000_000) { NativeDispatchers.Default.setTimer(3_600_000L + it) {} }
            peak()
            timers.forEach(DisposableHandle::dispose)
        }
        val pool = newFixedThreadPoolContext(1, "queue")
        givesBack("10,000,000 tasks") { peak ->
            val runs = AtomicInteger()
            val task = Runnable { runs.incrementAndGet() }
            Gate().use { gate ->
                pool.executor.execute(gate::pass)
                repeat(10_000_000) { pool.executor.execute(task) }
                peak()
            }
            awaitUntil("every task has run") { runs.get() == 10_000_000 }
        }
        pool.close()
        root.assertShutsDown()
    }

    private fun givesBack(what: String, crowd: (peak: () -> Unit) -> Unit) {
        val heap = liveHeap()
        val resident = residentMemory()
        val growth = { listOf(liveHeap() - heap, residentMemory() - resident).map { it / MEGABYTE } }
        crowd { println("$what: ${growth()} MB more heap and native memory") }
        // The JVM frees some of its own native memory only every few seconds.
        awaitUntil("$what have given their memory back") {
            val left = growth()
            println("left: $left")
            left.all { it < 6 }.also { if (!it) Thread.sleep(2_000) }
        }
    }
}

object Runaways {
    @JvmStatic
    fun main(args: Array<String>) {
        tasks()
        val timers = ArrayList<DisposableHandle>(2_000_000)
        runAway({ timers += NativeDispatchers.Default.setTimer(3_600_000) {} }) { timers.forEach { it.dispose() } }
        timers.apply { clear() }.trimToSize()
        val root = DefaultCoroutineScope()
        runAway({ DefaultCoroutineScope(parent = root) }) { root.assertShutsDown() }
        awaitUntil("nothing is left") { NativeCounts.liveNodes == 0L && NativeCounts.liveTimers == 0L }
        assertAllStillWorks()
    }

    /** One task queued many times takes little heap, so only the pool's own limit stands before the native allocator. */
    private fun tasks() = newFixedThreadPoolContext(1, "flooded").use { pool ->
        val runs = AtomicInteger()
        val task = Runnable { runs.incrementAndGet() }
        var accepted = 0
        Gate().use { gate ->
            pool.executor.execute(gate::pass)
            val error =
                assertFailsWith<OutOfMemoryError> { while (true) pool.executor.execute(task).also { accepted++ } }
            assertContains(error.message!!, "Pool \"flooded\" is at its limit of")
            assertTrue(pool.poolMetrics()!!.queuedTasks <= Runtime.getRuntime().maxMemory() / 32)
        }
        awaitUntil("every accepted task has run") { runs.get() == accepted }
    }

    private var reserve: ByteArray? = null

    private fun runAway(produce: () -> Unit, cleanUp: () -> Unit) {
        reserve = ByteArray(8 * MEGABYTE.toInt())
        try {
            while (true) produce()
        } catch (_: OutOfMemoryError) {
            reserve = null
        }
        cleanUp()
    }
}
