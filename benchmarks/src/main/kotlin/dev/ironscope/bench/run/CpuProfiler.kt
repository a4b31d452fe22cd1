package dev.ironscope.bench.run

import com.sun.management.OperatingSystemMXBean
import dev.ironscope.bench.Metric
import dev.ironscope.bench.ThreadClocks
import org.openjdk.jmh.infra.BenchmarkParams
import org.openjdk.jmh.infra.IterationParams
import org.openjdk.jmh.profile.InternalProfiler
import org.openjdk.jmh.results.AggregationPolicy
import org.openjdk.jmh.results.IterationResult
import org.openjdk.jmh.results.ScalarResult
import java.lang.management.ManagementFactory

/** The process's clock adds up user and system time, each of which advances in steps of 10 ms. */
private const val PROCESS_CLOCK_ERROR_NANOS = 20_000_000

/** Reports the CPU time of the whole process, the collector included, and the JIT compiler's share of the time. */
internal class CpuProfiler : InternalProfiler {
    private val system = ManagementFactory.getPlatformMXBean(OperatingSystemMXBean::class.java)
    private val compiler = ManagementFactory.getCompilationMXBean()
    private var threadClocks = ThreadClocks()
    private var processNanos = 0L
    private var jitMillis = 0L
    private var startNanos = 0L

    override fun getDescription(): String = "Process CPU time per operation"

    override fun beforeIteration(benchmark: BenchmarkParams, iteration: IterationParams) {
        threadClocks = ThreadClocks()
        processNanos = system.processCpuTime
        jitMillis = compiler.totalCompilationTime
        startNanos = System.nanoTime()
    }

    override fun afterIteration(
        benchmark: BenchmarkParams,
        iteration: IterationParams,
        result: IterationResult,
    ): List<ScalarResult> = mapOf(
        Metric.CPU_NS to cpuNanos().toDouble() / result.metadata.allOps,
        Metric.JIT_SHARE to (compiler.totalCompilationTime - jitMillis) * 1e6 / (System.nanoTime() - startNanos),
    ).map { (metric, value) -> ScalarResult(metric.name, value, metric.unit, AggregationPolicy.AVG) }

    /** Where the two clocks agree, takes the finer one: a row that mostly sleeps uses only a few steps of the other. */
    private fun cpuNanos(): Long {
        val process = system.processCpuTime - processNanos
        val threads = threadClocks.elapsedNanos()
        return if (process - threads < PROCESS_CLOCK_ERROR_NANOS) threads else process
    }
}
