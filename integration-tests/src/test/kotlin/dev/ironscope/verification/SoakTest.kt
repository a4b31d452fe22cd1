package dev.ironscope.verification

import dev.ironscope.DefaultCoroutineScope
import dev.ironscope.ThreadPoolCoroutineScope
import dev.ironscope.tests.support.ChildJvm
import dev.ironscope.tests.support.NativeCounts
import dev.ironscope.tests.support.collectGarbageUntil
import dev.ironscope.tests.support.liveThreads
import kotlinx.coroutines.delay
import kotlinx.coroutines.launch
import kotlinx.coroutines.runBlocking
import kotlinx.coroutines.yield
import org.junit.jupiter.api.Tag
import org.junit.jupiter.api.Test
import org.junit.jupiter.api.condition.EnabledOnOs
import org.junit.jupiter.api.condition.OS
import java.io.File
import java.util.concurrent.TimeUnit
import java.util.concurrent.atomic.AtomicLong
import java.util.logging.Level
import java.util.logging.Logger
import kotlin.random.Random
import kotlin.test.assertEquals
import kotlin.test.assertTrue
import kotlin.time.Duration.Companion.seconds
import kotlin.time.TimeSource
import kotlin.time.toKotlinDuration

@Tag("stress")
@EnabledOnOs(OS.LINUX)
class SoakTest {
    /** `-Pironscope.soakSeconds` changes its length. */
    @Test
    fun `20 minutes of mixed load on G1 and ZGC lose no task and leak nothing`() {
        val seconds = System.getProperty("ironscope.soakSeconds")?.toLong() ?: 1200
        val args = listOf("${stressSeed()}", "$seconds")
        val options = listOf("-Xms128m", "-Xmx128m", "-XX:+AlwaysPreTouch", "-XX:TieredStopAtLevel=4")
        fun soak(collector: String) = ChildJvm(Soak::class.java.name, args, options + "-XX:+Use$collector")
        soak("G1GC").use { g1 ->
            soak("ZGC").use { zgc ->
                g1.process.waitFor(seconds, TimeUnit.SECONDS)
                println("G1:\n${g1.awaitExit()}\nZGC:\n${zgc.awaitExit()}")
            }
        }
    }
}

/** Works in bursts that add up to an eighth of a core. After each twentieth of its time it comes to rest and measures. */
object Soak {
    private const val PERIODS = 20
    private const val CORE_SHARE = 8
    private val log = Logger.getLogger("dev.ironscope")

    private data class Sample(val heapKb: Long, val residentKb: Long, val threads: Int, val files: Int)

    @JvmStatic
    fun main(args: Array<String>) {
        System.setProperty("ironscope.keepAliveMillis", "200")
        log.level = Level.SEVERE
        val random = Random(args[0].toLong())
        val start = TimeSource.Monotonic.markNow()
        val root = DefaultCoroutineScope("root")
        val steady = ThreadPoolCoroutineScope(2, "steady", root)
        val calls = RandomCalls(root)
        var tasks = 0L
        val samples = (1..PERIODS).map { period ->
            while (start.elapsedNow() < args[1].toLong().seconds * period / PERIODS) {
                if (cpuTime() * CORE_SHARE > start.elapsedNow()) {
                    Thread.sleep(50)
                } else {
                    repeat(1_000) { calls.call(random) }
                    tasks += burst(steady)
                }
            }
            calls.finish()
            collectGarbageUntil("only the lasting scopes and their threads are left") {
                Thread.sleep(250)
                NativeCounts.liveNodes == 2L &&
                    NativeCounts.liveTimers == 0L &&
                    ironscopeThreads().all { it.name.startsWith("steady") }
            }
            sample().also { println("$it after ${calls.accounted} random jobs and $tasks steady tasks") }
        }
        root.assertShutsDown()
        // The compiler is still at work in the first half. A leak raises even the lowest of the later samples.
        val (before, after) = samples.drop(PERIODS / 2).chunked(PERIODS / 4)
        fun growth(of: (Sample) -> Number) = after.minOf { of(it).toLong() } - before.maxOf { of(it).toLong() }
        assertTrue(growth { it.heapKb } < 256, "The heap grows")
        assertTrue(growth { it.residentKb } < 4096, "Resident memory grows")
        assertTrue(growth { it.threads } <= 0, "Threads pile up")
        assertTrue(growth { it.files } <= 0, "File descriptors pile up")
    }

    /** Enough tasks and timers on one lasting pool that its ticket numbers and timer keys are used many times over. */
    private fun burst(scope: ThreadPoolCoroutineScope): Long = runBlocking {
        val steps = AtomicLong()
        scope.launch {
            repeat(500) {
                launch {
                    repeat(20) { step ->
                        if (step == 0) delay(1) else yield()
                        steps.incrementAndGet()
                    }
                }
            }
        }.join()
        steps.get().also { assertEquals(500L * 20, it) }
    }

    private fun cpuTime() = ProcessHandle.current().info().totalCpuDuration().get().toKotlinDuration()

    private fun sample() = Sample(
        heapKb = liveHeap() / 1024,
        residentKb = residentMemory() / 1024,
        threads = liveThreads().count { !it.name.startsWith("ForkJoinPool") },
        files = File("/proc/self/fd").list()!!.size,
    )
}
