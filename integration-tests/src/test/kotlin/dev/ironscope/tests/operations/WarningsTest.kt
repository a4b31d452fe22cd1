package dev.ironscope.tests.operations

import dev.ironscope.ThreadPoolCoroutineScope
import dev.ironscope.newFixedThreadPoolContext
import dev.ironscope.tests.support.Gate
import dev.ironscope.tests.support.NativeCounts
import dev.ironscope.tests.support.ScopeFixture
import dev.ironscope.tests.support.collectGarbageUntil
import dev.ironscope.tests.support.eventually
import kotlinx.coroutines.launch
import org.junit.jupiter.api.Test
import java.util.concurrent.CopyOnWriteArrayList
import java.util.logging.Handler
import java.util.logging.Level
import java.util.logging.LogRecord
import java.util.logging.Logger
import kotlin.test.assertContains
import kotlin.test.assertEquals
import kotlin.test.assertFailsWith

/** Keeps the warnings that reach `System.Logger`, whose default back end is java.util.logging. */
private class Warnings :
    Handler(),
    AutoCloseable {
    private val texts = CopyOnWriteArrayList<String>()
    private val logger = Logger.getLogger("dev.ironscope").also { it.addHandler(this) }

    fun about(name: String) = texts.filter { name in it }

    override fun publish(record: LogRecord) {
        if (record.level == Level.WARNING) texts += record.message
    }

    override fun flush() = Unit

    override fun close() = logger.removeHandler(this)
}

class WarningsTest : ScopeFixture() {
    private val warnings = own(Warnings())

    /** A pool reads the property when it is made. */
    private fun impatientPool(size: Int, name: String, stallMillis: String = "150"): ThreadPoolCoroutineScope = try {
        System.setProperty("ironscope.stallMillis", stallMillis)
        pool(size, name)
    } finally {
        System.clearProperty("ironscope.stallMillis")
    }

    private fun stuckInTheDriver(gate: Gate) = gate.pass()

    private suspend fun ThreadPoolCoroutineScope.stall(workers: Int): Gate = gate().also { gate ->
        repeat(workers) { launch { stuckInTheDriver(gate) } }
        gate.awaitArrivals(workers)
        launch {}
    }

    /** Returns when another pool has stalled for three times as long as a warning takes. */
    private suspend fun awaitWitness() {
        impatientPool(1, "witness", "450").stall(1)
        eventually("the witness is logged") { warnings.about("\"witness\"").isNotEmpty() }
    }

    @Test
    fun `a stall is logged once, with the workers' stacks`() = scenario {
        val scope = impatientPool(2, "stuck")
        scope.stall(2)
        eventually("the stall is logged") { warnings.about("\"stuck\"").isNotEmpty() }
        scope.launch {}
        awaitWitness()
        val text = warnings.about("\"stuck\"").single()
        assertContains(text, "pool \"stuck\": 2 of 2 threads busy, 1 queued")
        assertContains(text, "(and 1 with the same stack)")
        assertContains(text, "stuckInTheDriver")
    }

    @Test
    fun `a second stall is logged again`() = scenario {
        val scope = impatientPool(1, "twice")
        for (count in 1..2) {
            val gate = scope.stall(1)
            eventually("stall $count is logged") { warnings.about("\"twice\"").size >= count }
            gate.open()
            scope.launch {}.join()
        }
    }

    @Test
    fun `long calls with nothing waiting are no stall`() = scenario {
        impatientPool(2, "patient").blockWorkers()
        awaitWitness()
        assertEquals(emptyList(), warnings.about("pool \"patient\": 2 of 2 threads busy"))
    }

    @Test
    fun `the watch leaves no timer behind once the queue is empty`() = scenario {
        eventually("no timer is left from other tests") { NativeCounts.liveTimers == 0L }
        val gate = impatientPool(1, "watched").stall(1)
        eventually("the stall is logged") { warnings.about("\"watched\"").isNotEmpty() }
        gate.open()
        var quiet = 0
        // The watch has no timer for a moment at each tick.
        eventually("the watch has stopped") {
            quiet = if (NativeCounts.liveTimers == 0L) quiet + 1 else 0
            quiet == 200
        }
    }

    @Test
    fun `a name cannot forge a line of the warning`() = scenario {
        impatientPool(1, "evil\nSEVERE: {0} forged").stall(1)
        eventually("the stall is logged") { warnings.about("evil").isNotEmpty() }
        assertEquals(emptyList(), warnings.about("evil").first().lines().filter { it.startsWith("SEVERE") })
    }

    @Test
    fun `a bad stall time is refused by name`() {
        for (value in listOf("0", "-5", "soon")) {
            val refusal = assertFailsWith<IllegalArgumentException> { impatientPool(1, "never", value) }
            assertContains(refusal.message.orEmpty(), "ironscope.stallMillis")
        }
    }

    private fun forgetPools() {
        ThreadPoolCoroutineScope(1, "lost but closed").apply { offloadAsync {}.get() }.close()
        ThreadPoolCoroutineScope(1, "lost but shut down").shutdownBlocking(java.time.Duration.ofSeconds(60))
        newFixedThreadPoolContext(1, "lost but closed dispatcher").close()
        ThreadPoolCoroutineScope(1, "lost scope").offloadAsync {}.get()
        ThreadPoolCoroutineScope(1, "lost after clearJobs").clearJobs()
        newFixedThreadPoolContext(1, "lost dispatcher").executor.execute {}
    }

    @Test
    fun `a pool that is freed without close is logged by name, and a closed one is not`() {
        forgetPools()
        collectGarbageUntil("three pools are logged") { warnings.about("\"lost ").size >= 3 }
        ThreadPoolCoroutineScope(1, "last one")
        collectGarbageUntil("a later pool is logged") { warnings.about("last one").isNotEmpty() }
        assertEquals(
            listOf("lost after clearJobs", "lost dispatcher", "lost scope").map { "The pool \"$it\" was never closed" },
            warnings.about("\"lost ").map { it.substringBefore('.') }.sorted(),
        )
    }
}
