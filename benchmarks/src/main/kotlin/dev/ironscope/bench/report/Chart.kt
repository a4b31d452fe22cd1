package dev.ironscope.bench.report

import dev.ironscope.bench.Contender.FIXED
import kotlin.math.abs
import kotlin.math.ceil
import kotlin.math.floor
import kotlin.math.log2
import kotlin.math.pow
import kotlin.math.roundToInt

private const val WIDTH = 860
private const val LEFT = 250
private const val RIGHT = 660
private const val TOP = 88
private const val LINE = 20

// The chart paints its own background, so it stays readable when the page's theme differs from the system's.
private const val STYLE = """<style>
text { fill: #1f2328; font-family: sans-serif } .paper { fill: #ffffff } .grid { stroke: #d8dee4 }
.ahead { fill: #4a94e0 } .behind { fill: #d9631e } .mark { stroke: #1f2328; fill: none }
@media (prefers-color-scheme: dark) {
  text { fill: #e6edf3 } .paper { fill: #0d1117 } .grid { stroke: #30363d } .mark { stroke: #e6edf3 }
}
</style>"""

/** Ironscope's lead in each row of the main table, on a logarithmic axis. */
internal fun chart(results: Results): String {
    val rows = results.mainRows.filter { it.lead() != null }
    val powers = (rows.flatMap { it.leadsByRound() + listOfNotNull(it.lead(), it.lead(FIXED)) } + 0.5 + 2.0).map(::log2)
    val (low, high) = floor(powers.min()) to ceil(powers.max())

    fun x(ratio: Double) = (LEFT + (RIGHT - LEFT) * (log2(ratio) - low) / (high - low)).roundToInt()
    val bottom = TOP + rows.size * LINE
    val height = bottom + 32
    return buildString {
        appendLine(
            """<svg xmlns="http://www.w3.org/2000/svg" width="$WIDTH" height="$height" viewBox="0 0 $WIDTH $height" role="img">""",
        )
        appendLine(STYLE)
        appendLine("""<rect class="paper" width="$WIDTH" height="$height" rx="6"/>""")
        appendLine(
            """<text x="16" y="28" font-size="16" font-weight="bold">How many times as fast Ironscope is</text>""",
        )
        label(16, 48, "Bar: against the row's best peer. Line: the range over rounds. Circle: against the fixed pool.")
        for (power in low.toInt()..high.toInt()) {
            val ratio = 2.0.pow(power)
            appendLine("""<path class="${if (power == 0) "mark" else "grid"}" d="M${x(ratio)} ${TOP - 4}V$bottom"/>""")
            label(x(ratio), TOP - 10, if (power < 0) "1/${1 shl -power}" else "${1 shl power}x", anchor = "middle")
        }
        rows.forEachIndexed { index, row ->
            val y = TOP + index * LINE + LINE / 2
            val lead = checkNotNull(row.lead())
            val ends = row.leadsByRound().map(::x)
            val bar = """x="${minOf(x(1.0), x(lead))}" y="${y - 6}" width="${abs(x(lead) - x(1.0))}" height="12""""
            label(LEFT - 12, y + 4, row.id, anchor = "end")
            appendLine("""<rect class="${if (lead >= 1) "ahead" else "behind"}" $bar/>""")
            if (ends.size > 1) appendLine("""<path class="mark" d="M${ends.min()} ${y}H${ends.max()}"/>""")
            row.lead(FIXED)?.let { appendLine("""<circle class="mark" cx="${x(it)}" cy="$y" r="4"/>""") }
            label(RIGHT + 56, y + 4, times(lead), anchor = "end")
            label(RIGHT + 66, y + 4, row.bestPeer?.title.orEmpty())
        }
        label(16, bottom + 20, results.environment)
        appendLine("</svg>")
    }
}

private fun StringBuilder.label(x: Int, y: Int, text: String, anchor: String = "start") {
    appendLine(
        """<text x="$x" y="$y" font-size="12" text-anchor="$anchor">${text.replace(
            "&",
            "&amp;",
        ).replace("<", "&lt;")}</text>""",
    )
}
