package dev.ironscope.verification

import dev.ironscope.tests.support.ChildJvm
import dev.ironscope.tests.support.NativeCounts
import dev.ironscope.tests.support.collectGarbageUntil
import org.junit.jupiter.api.Tag
import org.junit.jupiter.api.Test
import java.util.logging.Level
import java.util.logging.Logger
import kotlin.concurrent.thread
import kotlin.random.Random
import kotlin.test.assertFalse

class RandomCallTest {
    @Test
    @Tag("slow")
    fun `random calls from four threads under constant collection lose nothing`() = run(seed = 1, calls = 10_000)

    @Test
    @Tag("stress")
    fun `a million random calls lose nothing`() {
        val seed = stressSeed()
        repeat(10) { run(seed + it, calls = 100_000) }
    }

    private fun run(seed: Long, calls: Int) {
        val options = listOf("-Xmx64m", "-XX:+UseSerialGC", "-Xcheck:jni")
        ChildJvm(Caller::class.java.name, listOf("$seed", "$calls"), options).use {
            assertFalse("WARNING" in it.awaitExit(), it.stdout)
        }
    }
}

/** Takes a seed and a number of calls. `scripts/sanitize.sh` runs it too. */
object Caller {
    private const val THREADS = 4

    // Forgotten scopes are part of the test. A logger keeps its level only while it is reachable.
    private val log = Logger.getLogger("dev.ironscope")

    @JvmStatic
    fun main(args: Array<String>) {
        System.setProperty("ironscope.keepAliveMillis", "5")
        log.level = Level.SEVERE
        val seeds = Random(args[0].toLong())
        val calls = RandomCalls()
        val callers = List(THREADS) {
            val random = Random(seeds.nextLong())
            thread { repeat(args[1].toInt() / THREADS) { calls.call(random) } }
        }
        while (callers.any { it.isAlive }) {
            System.gc()
            Thread.sleep(20)
        }
        calls.finish()
        collectGarbageUntil("no node, timer or thread is left") {
            NativeCounts.liveNodes == 0L && NativeCounts.liveTimers == 0L && ironscopeThreads().isEmpty()
        }
        println("${calls.accounted} jobs, tasks and futures ended once each")
    }
}
