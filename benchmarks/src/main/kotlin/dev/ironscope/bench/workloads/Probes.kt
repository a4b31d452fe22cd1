package dev.ironscope.bench.workloads

import dev.ironscope.bench.CORES
import dev.ironscope.bench.Contender
import dev.ironscope.bench.Contender.DEFAULT
import dev.ironscope.bench.Contender.FLOOR
import dev.ironscope.bench.Contender.IRONSCOPE
import dev.ironscope.bench.Jvm
import dev.ironscope.bench.Metric
import dev.ironscope.bench.Options
import dev.ironscope.bench.Pool
import dev.ironscope.bench.Probe
import dev.ironscope.bench.ThreadClocks
import dev.ironscope.bench.report.median
import kotlinx.coroutines.async
import kotlinx.coroutines.awaitAll
import kotlinx.coroutines.cancelAndJoin
import kotlinx.coroutines.delay
import kotlinx.coroutines.future.future
import kotlinx.coroutines.launch
import java.lang.management.ManagementFactory
import java.util.concurrent.CountDownLatch
import java.util.concurrent.locks.LockSupport

private const val MILLI = 1_000_000L

private val pair = setOf(IRONSCOPE, DEFAULT)
private val timekeepers = Contender.entries.toSet() - FLOOR

/** The measures that are not a throughput. */
internal val probes: List<Probe> =
    listOf(
        Probe("trickle-tasks", pair, Metric.CPU_NS) { contender, options ->
            cpuPerTick(contender, options, ::launchEachMilli)
        },
        Probe("trickle-timers", pair, Metric.CPU_NS) { contender, options ->
            cpuPerTick(contender, options, ::delayEachMilli)
        },
        Probe("lateness-idle", timekeepers, Metric.LATENESS_US) { contender, options ->
            p99Lateness(contender, options) { index -> delay(HOUR_MILLIS + index) }
        },
        Probe("lateness-firing", timekeepers, Metric.LATENESS_US) { contender, options ->
            p99Lateness(contender, options) { index ->
                delay(1L + index % 1000)
                while (true) delay(1000)
            }
        },
        Probe("start-up", pair, Metric.START_MS, measure = ::startUpMillis),
        Probe("sleeper-memory", pair, Metric.RETAINED_BYTES, Jvm.FOOTPRINT) { contender, _ ->
            bytesPerSleeper(contender)
        },
    )

private fun cpuPerTick(contender: Contender, options: Options, trickle: (Pool, ticks: Int) -> Unit): Double =
    contender.open(CORES).use { pool ->
        val ticks = 2 * options.timeMillis
        trickle(pool, options.warmupMillis)
        val clocks = ThreadClocks()
        trickle(pool, ticks)
        clocks.elapsedNanos().toDouble() / ticks
    }

private fun launchEachMilli(pool: Pool, ticks: Int) {
    val done = CountDownLatch(ticks)
    val start = System.nanoTime()
    for (tick in 1..ticks) {
        LockSupport.parkNanos(start + tick * MILLI - System.nanoTime())
        pool.scope.launch { done.countDown() }
    }
    done.await()
}

private fun delayEachMilli(pool: Pool, ticks: Int) {
    pool.scope.future { repeat(ticks) { delay(1) } }.get()
}

/** How late `delay(10)` returns while 100,000 other coroutines run [background]. */
private fun p99Lateness(contender: Contender, options: Options, background: suspend (index: Int) -> Unit): Double =
    contender.open(CORES).use { pool ->
        suspend fun sample(millis: Int) = List(20) { index ->
            pool.scope.async {
                delay(index / 2L)
                List(1 + millis / 10) {
                    val start = System.nanoTime()
                    delay(10)
                    System.nanoTime() - start - 10 * MILLI
                }
            }
        }.awaitAll().flatten()

        val lateness =
            pool.scope
                .future {
                    val crowd = startAll(100_000, background)
                    System.gc()
                    sample(options.warmupMillis)
                    sample(2 * options.timeMillis).also { crowd.cancelAndJoin() }
                }.get()
                .sorted()
        check(lateness.first() >= 0) { "A delay on ${contender.id} ended ${-lateness.first()} ns early" }
        lateness[lateness.size * 99 / 100] / 1000.0
    }

/** The heap is resident from the start, so whatever the resident size gains is native memory. */
private fun bytesPerSleeper(contender: Contender): Double = contender.open(CORES).use { pool ->
    fun footprint(): Long {
        System.gc()
        val heap = ManagementFactory.getMemoryMXBean().heapMemoryUsage.used
        return heap + 1024 * outputOf(listOf("ps", "-o", "rss=", "-p", "${ProcessHandle.current().pid()}")).toLong()
    }
    val sleepers = 500_000
    cancelledSleepers(1000).runChecked(pool, contender)
    footprint()
    val before = footprint()
    pool.scope
        .future {
            val crowd = startAll(sleepers) { delay(HOUR_MILLIS) }
            (footprint() - before).toDouble().also { crowd.cancelAndJoin() } / sleepers
        }.get()
}

private fun startUpMillis(contender: Contender, options: Options): Double {
    val command = options.javaCommand(emptyList(), FirstTask::class.java) + contender.id
    return List(5) { outputOf(command).lines().last().toDouble() / MILLI }.median()
}

private fun outputOf(command: List<String>): String {
    val process = ProcessBuilder(command).redirectError(ProcessBuilder.Redirect.INHERIT).start()
    val output = process.inputReader().readText()
    check(process.waitFor() == 0) { "${command.first()} exited with ${process.exitValue()}: $output" }
    return output.trim()
}
