package dev.ironscope.bench.report

import dev.ironscope.bench.Contender.IRONSCOPE
import dev.ironscope.bench.Metric

/** The tables of a run, as Markdown that also lines up in a terminal. */
internal fun summary(results: Results): String = listOf(
    results.failures.joinToString("") { "**FAILED:** ${it.row} on ${it.contender.id}, round ${it.round}.\n" },
    "${results.environment}\n",
    mainTable(results.mainRows),
    otherTable(results.rows - results.mainRows.toSet()),
    targetTable(results),
).filter { it.isNotEmpty() }.joinToString("\n")

private fun mainTable(rows: List<RowResult>): String {
    if (rows.isEmpty()) return ""
    val others = (rows.flatMap { it.contenders }.toSortedSet() - IRONSCOPE).toList()
    val header =
        listOf("Row", "ns/op") + others.map { it.title } +
            listOf("Best peer", "By round", "CPU ns/op", "Peer's CPU", "B/op", "Peer's B/op")
    val lines =
        rows.map { row ->
            listOf(row.id, figure(row.median(IRONSCOPE))) + others.map { times(row.lead(it)) } +
                listOf(
                    times(row.lead()),
                    range(row.leadsByRound()) { decimals(it, 2) },
                    figure(row.median(IRONSCOPE, Metric.CPU_NS)),
                    times(row.lead(metric = Metric.CPU_NS)),
                    figure(row.median(IRONSCOPE, Metric.ALLOCATED_BYTES)),
                    figure(row.median(row.bestPeer, Metric.ALLOCATED_BYTES)),
                )
        }
    return "Each ratio is a peer's figure over Ironscope's: above 1, Ironscope is ahead. " +
        "\"Peer's\" means the row's best peer.\n\n" + table(header, lines)
}

private fun otherTable(rows: List<RowResult>): String {
    val contenders = rows.flatMap { it.contenders }.toSortedSet()
    return table(
        listOf("Measure", "Unit") + contenders.map { it.title },
        rows.map { row -> listOf(row.id, row.primary.unit) + contenders.map { figure(row.median(it)) } },
    )
}

private fun targetTable(results: Results): String = table(
    listOf("Measure", "Result", "Target", "Met"),
    targets(results).map {
        listOf(it.measure, it.result, it.goal, it.verdict)
    },
)

/** Every contender's own figures. */
internal fun detailTable(results: Results): String {
    val metrics = listOf(Metric.CPU_NS, Metric.ALLOCATED_BYTES, Metric.JIT_SHARE)
    return table(
        listOf("Row", "Contender", "Median", "Unit", "By round") + metrics.map { it.unit },
        results.rows.flatMap { row ->
            row.contenders.map { contender ->
                val spread = range(row.byRound(contender).values, ::figure)
                listOf(row.id, contender.title, figure(row.median(contender)), row.primary.unit, spread) +
                    metrics.map { metric -> row.median(contender, metric)?.let { decimals(it, 2) }.orEmpty() }
            }
        },
    )
}

private fun range(values: Collection<Double>, format: (Double) -> String): String =
    if (values.size < 2) "" else "${format(values.min())}-${format(values.max())}"

/** The first column is aligned left and the others right. A column with nothing in it is left out. */
private fun table(header: List<String>, lines: List<List<String>>): String {
    if (lines.isEmpty()) return ""
    val widths =
        header.indices
            .filter { column -> lines.any { it[column].isNotEmpty() } }
            .associateWith { column -> (lines + listOf(header)).maxOf { it[column].length } }

    fun line(cells: List<String>) = widths.entries.joinToString(" | ", "| ", " |\n") { (column, width) ->
        if (column == 0) cells[column].padEnd(width) else cells[column].padStart(width)
    }
    val rule = widths.entries.joinToString("|", "|", "|\n") { (column, width) ->
        "-".repeat(width + 1) +
            if (column == 0) "-" else ":"
    }
    return line(header) + rule + lines.joinToString("", transform = ::line)
}
