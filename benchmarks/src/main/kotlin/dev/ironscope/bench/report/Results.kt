package dev.ironscope.bench.report

import dev.ironscope.bench.Contender
import dev.ironscope.bench.Contender.IRONSCOPE
import dev.ironscope.bench.Kind
import dev.ironscope.bench.Metric
import java.util.Locale
import kotlin.math.abs

/** One figure from one fork: a line of the CSV file. */
internal class Sample(
    val round: Int,
    val row: String,
    val kind: Kind,
    val contender: Contender,
    val metric: Metric,
    val value: Double,
) {
    fun toCsv(): String = listOf(
        round,
        row,
        kind.name.lowercase(),
        contender.id,
        metric.name.lowercase(),
        decimals(value, 3),
    ).joinToString(",")

    companion object {
        const val HEADER: String = "round,row,kind,contender,metric,value"

        fun parse(line: String): Sample {
            val cells = line.split(',')
            require(cells.size == 6) { "Expected $HEADER, but found: $line" }
            val (round, row, kind, contender, metric) = cells
            return Sample(
                round.toInt(),
                row,
                Kind.valueOf(kind.uppercase()),
                Contender.of(contender),
                Metric.valueOf(metric.uppercase()),
                cells.last().toDouble(),
            )
        }
    }
}

/** A run, as its CSV file holds it. Every table and the chart come from this alone. */
internal class Results(val environment: String, samples: List<Sample>) {
    val failures: List<Sample> = samples.filter { it.metric == Metric.FAILED }
    val rows: List<RowResult> = (samples - failures.toSet()).groupBy { it.row }.values.map(::RowResult)
    val mainRows: List<RowResult> = rows.filter { it.kind != Kind.OTHER }

    operator fun get(id: String): RowResult? = rows.find { it.id == id }

    companion object {
        fun parse(lines: List<String>): Results {
            val (comments, data) = lines.filter {
                it.isNotBlank() && it != Sample.HEADER
            }.partition { it.startsWith("#") }
            return Results(comments.joinToString(" ") { it.removePrefix("#").trim() }, data.map(Sample::parse))
        }
    }
}

/** All the samples of one row. A figure is null where its contender did not run. */
internal class RowResult(private val samples: List<Sample>) {
    val id: String = samples.first().row
    val kind: Kind = samples.first().kind
    val contenders: List<Contender> = samples.map { it.contender }.distinct().sorted()

    /** What the row is judged by: wall time, unless it is a probe. */
    val primary: Metric = samples.minOf { it.metric }

    val bestPeer: Contender? = contenders.filter { it.isPeer }.minByOrNull { checkNotNull(median(it)) }

    fun byRound(contender: Contender?, metric: Metric = primary): Map<Int, Double> =
        samples.filter { it.contender == contender && it.metric == metric }.associate { it.round to it.value }

    fun median(contender: Contender?, metric: Metric = primary): Double? = byRound(contender, metric).values.ifEmpty {
        null
    }?.median()

    /** The peer's median over Ironscope's: above 1, Ironscope is ahead. */
    fun lead(peer: Contender? = bestPeer, metric: Metric = primary): Double? =
        median(peer, metric) over median(IRONSCOPE, metric)

    /** The lead over the best peer within each round. */
    fun leadsByRound(): List<Double> = byRound(IRONSCOPE).mapNotNull { (round, own) ->
        byRound(bestPeer)[round] over own
    }
}

internal infix fun Double?.over(divisor: Double?): Double? = if (this == null ||
    divisor == null
) {
    null
} else {
    this / divisor
}

internal fun Collection<Double>.median(): Double = sorted().let { (it[(size - 1) / 2] + it[size / 2]) / 2 }

internal fun decimals(value: Double, places: Int): String = "%.${places}f".format(Locale.ROOT, value)

internal fun figure(value: Double?): String = value?.let { decimals(it, if (abs(it) < 100) 1 else 0) }.orEmpty()

internal fun times(ratio: Double?): String = ratio?.let { decimals(it, if (it < 10) 2 else 1) + "x" }.orEmpty()
