package dev.ironscope.bench

import dev.ironscope.bench.report.Results
import dev.ironscope.bench.report.chart
import dev.ironscope.bench.report.detailTable
import dev.ironscope.bench.report.summary
import dev.ironscope.bench.run.measure
import kotlin.system.exitProcess

internal object Main {
    @JvmStatic
    fun main(args: Array<String>) {
        try {
            val options = Options(args.asList())
            when {
                options.help -> print(USAGE)
                options.list -> options.rows().forEach { println(it.id) }
                else -> report(options)
            }
        } catch (e: IllegalArgumentException) {
            System.err.println("${e.message}\nSee ./dev bench --help")
            exitProcess(2)
        }
    }

    private fun report(options: Options) {
        options.out.mkdirs()
        val csv = options.redraw ?: options.out.resolve("results.csv").also { measure(options, it) }
        val results = Results.parse(csv.readLines())
        val summary = summary(results)
        options.out.resolve("summary.md").writeText(summary)
        options.out.resolve("details.md").writeText(detailTable(results))
        options.out.resolve("chart.svg").writeText(chart(results))
        println("\n$summary\nThe tables and the chart are in ${options.out}")
        if (results.failures.isNotEmpty()) exitProcess(1)
    }
}
