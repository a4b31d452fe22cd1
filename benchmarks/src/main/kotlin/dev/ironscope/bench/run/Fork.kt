package dev.ironscope.bench.run

import dev.ironscope.bench.CORES
import dev.ironscope.bench.Contender
import dev.ironscope.bench.Metric
import dev.ironscope.bench.Options
import dev.ironscope.bench.Probe
import dev.ironscope.bench.RowBenchmark
import dev.ironscope.bench.Rows
import dev.ironscope.bench.TimedRow
import org.openjdk.jmh.annotations.Mode
import org.openjdk.jmh.profile.GCProfiler
import org.openjdk.jmh.runner.Runner
import org.openjdk.jmh.runner.options.OptionsBuilder
import org.openjdk.jmh.runner.options.TimeValue
import org.openjdk.jmh.runner.options.VerboseMode
import java.util.concurrent.TimeUnit
import kotlin.system.exitProcess

/** One contender's JVM. It obeys one command per line of its input, replies to each, and exits when the input ends. */
internal object Fork {
    const val PREWARM: String = "prewarm"
    const val MEASURE: String = "measure"
    const val REPLY: String = "@reply "
    const val SHORT_KEEP_ALIVE: String = "-Dkotlinx.coroutines.scheduler.keep.alive.sec=1"

    @JvmStatic
    fun main(args: Array<String>) {
        val contender = Contender.of(args[0])
        val options = Options(args.drop(1))
        reply(emptyMap())
        for (command in generateSequence(::readlnOrNull)) {
            if (command.startsWith(MEASURE)) awaitIdleIoThreadsGone()
            val metrics = runCatching { obey(command.split(' '), contender, options) }
            metrics.onFailure { System.err.println("${contender.id} failed to $command: ${it.stackTraceToString()}") }
            reply(metrics.getOrDefault(mapOf(Metric.FAILED to 1.0)))
        }
        exitProcess(0)
    }

    /**
     * `Dispatchers.Default` shares its scheduler with `Dispatchers.IO`, and idle threads that an earlier row left there
     * slow it down severalfold. With [SHORT_KEEP_ALIVE] they mostly retire during the other contenders' turns.
     */
    private fun awaitIdleIoThreadsGone() {
        repeat(50) {
            if (Thread.getAllStackTraces().keys.count { it.name.startsWith("DefaultDispatcher-") } <= CORES) return
            Thread.sleep(100)
        }
        System.err.println("Idle threads of Dispatchers.IO remain, and may slow Dispatchers.Default in the next row")
    }

    private fun reply(metrics: Map<Metric, Double>) = println(REPLY + metrics.entries.joinToString(" "))

    fun decode(line: String): Map<Metric, Double> = line
        .substringAfter(REPLY)
        .split(' ')
        .filter { it.isNotEmpty() }
        .associate { Metric.valueOf(it.substringBefore('=')) to it.substringAfter('=').toDouble() }

    private fun obey(words: List<String>, contender: Contender, options: Options): Map<Metric, Double> =
        when (val row = Rows[words[1]]) {
            is Probe -> mapOf(row.metric to row.measure(contender, options))

            is TimedRow ->
                if (words[0] == PREWARM) {
                    runJmh(row, contender, warmupMillis = 0, timeMillis = words[2].toInt().coerceAtLeast(1))
                } else {
                    runJmh(row, contender, options.warmupMillis, options.timeMillis)
                }
        }

    private fun runJmh(row: TimedRow, contender: Contender, warmupMillis: Int, timeMillis: Int): Map<Metric, Double> {
        val options =
            OptionsBuilder()
                .include(RowBenchmark::class.java.name)
                .param("row", row.id)
                .param("contender", contender.id)
                .forks(0)
                .mode(Mode.AverageTime)
                .timeUnit(TimeUnit.NANOSECONDS)
                .operationsPerInvocation(row.operations)
                .syncIterations(false)
                .warmupIterations(if (warmupMillis > 0) 1 else 0)
                .warmupTime(TimeValue.milliseconds(warmupMillis.toLong()))
                .measurementIterations(1)
                .measurementTime(TimeValue.milliseconds(timeMillis.toLong()))
                .timeout(TimeValue.milliseconds(30_000L + warmupMillis + timeMillis))
                .addProfiler(GCProfiler::class.java)
                .addProfiler(CpuProfiler::class.java)
                .shouldFailOnError(true)
                .verbosity(VerboseMode.SILENT)
                .build()
        val result = Runner(options).runSingle()
        val secondary = result.secondaryResults.mapValues { it.value.score }
        return mapOf(
            Metric.WALL_NS to result.primaryResult.score,
            Metric.CPU_NS to secondary.getValue(Metric.CPU_NS.name),
            // JMH leaves this one out when nothing was allocated.
            Metric.ALLOCATED_BYTES to (secondary["gc.alloc.rate.norm"] ?: 0.0),
            Metric.JIT_SHARE to secondary.getValue(Metric.JIT_SHARE.name),
        )
    }
}
