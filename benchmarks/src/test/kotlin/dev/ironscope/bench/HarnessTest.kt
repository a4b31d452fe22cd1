package dev.ironscope.bench

import dev.ironscope.bench.report.Results
import dev.ironscope.bench.run.measure
import dev.ironscope.bench.workloads.onPool
import org.junit.jupiter.api.Test
import org.junit.jupiter.api.assertDoesNotThrow
import org.junit.jupiter.api.io.TempDir
import java.io.File
import kotlin.test.assertEquals
import kotlin.test.assertFailsWith
import kotlin.test.assertNotNull

class HarnessTest {
    @Test
    fun `every row of the quick run passes its own check`() {
        for (row in Options(listOf("--quick")).rows()) {
            assertDoesNotThrow(row.id) { Rows.open(row.id, "ironscope").use { it.run() } }
        }
    }

    @Test
    fun `a workload that loses an operation fails`() {
        Contender.FLOOR.open(1).use { pool ->
            assertFailsWith<IllegalStateException> { onPool("lossy", 2) { 1 }.runChecked(pool, Contender.FLOOR) }
        }
    }

    @Test
    fun `a run records every metric of every contender`(@TempDir directory: File) {
        val csv = directory.resolve("results.csv")
        val arguments = "--quick --rows ^launch/10/ --contenders ironscope,fixed --prewarm 1 --warmup 1 --time 1"
        measure(Options(arguments.split(' ')), csv)
        val row = Results.parse(csv.readLines()).rows.single()
        assertEquals(listOf(Contender.IRONSCOPE, Contender.FIXED), row.contenders)
        for (metric in listOf(Metric.WALL_NS, Metric.CPU_NS, Metric.ALLOCATED_BYTES)) {
            row.contenders.forEach { assertNotNull(row.median(it, metric), "$metric of $it") }
        }
    }

    @Test
    fun `a bad option is named`() {
        val error = assertFailsWith<IllegalArgumentException> { Options(listOf("--forks", "0")) }
        assertEquals("--forks takes a positive whole number, not '0'", error.message)
    }
}
