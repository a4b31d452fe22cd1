package dev.ironscope.bench

import dev.ironscope.bench.report.Results
import dev.ironscope.bench.report.chart
import dev.ironscope.bench.report.summary
import dev.ironscope.bench.report.targets
import org.junit.jupiter.api.Test
import javax.xml.parsers.DocumentBuilderFactory
import kotlin.test.assertContains
import kotlin.test.assertEquals

class ReportTest {
    private fun lines(row: String, contender: String, vararg rounds: Int, metric: String = "wall_ns") =
        rounds.mapIndexed { index, value -> "${index + 1},$row,$contender,$metric,$value" }

    private val results = Results.parse(
        listOf(
            listOf("# JDK <25> & more"),
            lines("a,basic", "ironscope", 100, 900, 50),
            lines("a,basic", "fixed", 1600, 1600, 1600),
            lines("a,basic", "forkjoin", 800, 10, 900),
            lines("a,basic", "floor", 1, 1, 1),
            lines("b,general", "ironscope", 100),
            lines("b,general", "fixed", 400),
            lines("b,general", "default", 50),
            lines("b,general", "virtual", 1, metric = "failed"),
            lines("c,offload_blocking", "ironscope", 1000),
            lines("c,offload_blocking", "fixed", 1000),
            lines("trickle-tasks,other", "ironscope", 30, metric = "cpu_ns"),
            lines("trickle-tasks,other", "default", 20, metric = "cpu_ns"),
            lines("start-up,other", "ironscope", 120, metric = "start_ms"),
            lines("start-up,other", "default", 100, metric = "start_ms"),
        ).flatten(),
    )

    @Test
    fun `the best peer has the lowest median and is never the floor`() {
        assertEquals(
            listOf(Contender.FORKJOIN, Contender.DEFAULT, Contender.FIXED),
            results.mainRows.map {
                it.bestPeer
            },
        )
        assertEquals(listOf(8.0, 0.5, 1.0), results.mainRows.map { it.lead() })
    }

    @Test
    fun `targets are judged on ratios of medians`() {
        val judged = targets(results).associate { it.measure to "${it.result} ${it.verdict}".trim() }
        assertEquals("8.00x yes", judged["Over the fixed pool: geometric mean of 2"])
        assertEquals("4.00x", judged["Over the fixed pool, with the 1 ms calls: geometric mean of 3"])
        assertEquals("0.50x NO", judged["Against the best peer: worst row, b"])
        assertEquals("1.50x NO", judged["CPU at one task per millisecond, over Default's"])
        assertEquals("20.0 ms yes", judged["Added to start-up"])
    }

    @Test
    fun `a failed measurement is reported`() {
        assertContains(summary(results), "**FAILED:** b on virtual, round 1.")
    }

    @Test
    fun `the chart is well-formed and has a bar per row`() {
        val svg = DocumentBuilderFactory.newInstance().newDocumentBuilder().parse(chart(results).byteInputStream())
        val rects = svg.getElementsByTagName("rect")
        val classes = List(rects.length) { rects.item(it).attributes.getNamedItem("class").nodeValue }
        assertEquals(listOf("paper", "ahead", "behind", "ahead"), classes)
    }
}
