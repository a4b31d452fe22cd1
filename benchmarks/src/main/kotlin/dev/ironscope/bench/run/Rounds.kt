package dev.ironscope.bench.run

import dev.ironscope.bench.Contender
import dev.ironscope.bench.Jvm
import dev.ironscope.bench.Metric
import dev.ironscope.bench.Options
import dev.ironscope.bench.Row
import dev.ironscope.bench.TimedRow
import dev.ironscope.bench.report.Sample
import dev.ironscope.bench.report.figure
import java.io.File
import java.util.Collections
import kotlin.time.TimeSource

/** Runs every round, adding each sample to [csv] as it arrives, so that a run cut short can still be drawn. */
internal fun measure(options: Options, csv: File) {
    val groups = options.rows().groupBy { it.jvm }
    val start = TimeSource.Monotonic.markNow()
    csv.writeText("# ${describe(options)}\n${Sample.HEADER}\n")
    for (round in 1..options.forks) {
        for ((jvm, rows) in groups) {
            runGroup(options, round, jvm, rows) { row, samples ->
                csv.appendText(samples.joinToString("") { "${it.toCsv()}\n" })
                val firsts = samples.distinctBy { it.contender }
                val figures = firsts.joinToString { "${it.contender.id} ${figure(it.value)} ${it.metric.unit}" }
                println("[round $round/${options.forks}, ${start.elapsedNow().inWholeSeconds} s] ${row.id}: $figures")
            }
        }
    }
}

/** Gives each contender a JVM. They take turns row by row, so the two sides of a ratio are measured seconds apart. */
private fun runGroup(options: Options, round: Int, jvm: Jvm, rows: List<Row>, record: (Row, List<Sample>) -> Unit) {
    val contenders = options.contenders.filter { contender -> rows.any { contender in it.contenders } }
    Collections.rotate(contenders, 1 - round)
    val forks = contenders.associateWith { ForkProcess(options, jvm, it) }

    fun ask(contender: Contender, row: Row, command: String): List<Sample> = forks.getValue(contender).ask(command)
        .map { (metric, value) -> Sample(round, row.id, row.kind, contender, metric, value) }
    try {
        for (contender in contenders) {
            val timed = rows.filter { it is TimedRow && contender in it.contenders }
            for (row in timed) {
                val samples = ask(contender, row, "${Fork.PREWARM} ${row.id} ${options.prewarmMillis / timed.size}")
                if (samples.any { it.metric == Metric.FAILED }) record(row, samples)
            }
        }
        for (row in rows) {
            val entrants = contenders.filter { it in row.contenders }
            record(row, entrants.flatMap { ask(it, row, "${Fork.MEASURE} ${row.id}") })
        }
    } finally {
        forks.values.forEach(ForkProcess::close)
    }
}

/** The parent's end of a [Fork]. */
private class ForkProcess(options: Options, jvm: Jvm, private val contender: Contender) : AutoCloseable {
    private val jvmOptions = listOf(*jvm.options, "-XX:+AlwaysPreTouch", "-Djmh.ignoreLock=true", Fork.SHORT_KEEP_ALIVE)
    private val process =
        ProcessBuilder(options.javaCommand(jvmOptions, Fork::class.java) + contender.id + options.arguments)
            .redirectError(ProcessBuilder.Redirect.INHERIT)
            .start()

    init {
        awaitReply()
    }

    fun ask(command: String): Map<Metric, Double> {
        process.outputWriter().apply { appendLine(command) }.flush()
        return awaitReply()
    }

    /** Passes on whatever else the JVM prints, such as a GC log. */
    private fun awaitReply(): Map<Metric, Double> {
        while (true) {
            val line =
                checkNotNull(process.inputReader().readLine()) {
                    "The JVM of ${contender.id} exited with ${process.waitFor()}"
                }
            if (Fork.REPLY in line) return Fork.decode(line)
            println(line)
        }
    }

    override fun close() {
        process.outputStream.close()
        process.inputReader().forEachLine(::println)
        process.waitFor()
    }
}

private fun describe(options: Options): String {
    val coroutines = ClassLoader.getSystemResource("META-INF/kotlinx_coroutines_core.version").readText().trim()
    val cores = Runtime.getRuntime().availableProcessors()
    return "JDK ${options.jdkVersion}, kotlinx.coroutines $coroutines, $cores cores, " +
        "${System.getProperty("os.name")} ${System.getProperty("os.arch")}. Forks: ${options.forks}; " +
        "${options.warmupMillis} ms of warm-up and ${options.timeMillis} ms of measurement per row." +
        options.jvmArguments.joinToString("") { " $it" }
}
