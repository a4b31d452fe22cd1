package dev.ironscope.micrometer

import dev.ironscope.CloseableCoroutineScope
import dev.ironscope.DefaultCoroutineScope
import dev.ironscope.NativeDispatchers
import dev.ironscope.ThreadPoolCoroutineScope
import dev.ironscope.junit.IronscopeExtension
import dev.ironscope.newFixedThreadPoolContext
import io.micrometer.core.instrument.MeterRegistry
import io.micrometer.core.instrument.Tags
import io.micrometer.core.instrument.binder.jvm.ExecutorServiceMetrics
import io.micrometer.core.instrument.config.MeterFilter
import io.micrometer.core.instrument.simple.SimpleMeterRegistry
import io.micrometer.prometheusmetrics.PrometheusConfig
import io.micrometer.prometheusmetrics.PrometheusMeterRegistry
import kotlinx.coroutines.CoroutineStart
import kotlinx.coroutines.Dispatchers
import kotlinx.coroutines.delay
import kotlinx.coroutines.launch
import kotlinx.coroutines.runBlocking
import org.junit.jupiter.api.AfterEach
import org.junit.jupiter.api.Test
import org.junit.jupiter.api.Timeout
import org.junit.jupiter.api.extension.RegisterExtension
import java.lang.ref.WeakReference
import java.time.Duration
import java.util.concurrent.CountDownLatch
import java.util.concurrent.Executors
import kotlin.coroutines.EmptyCoroutineContext
import kotlin.test.assertContains
import kotlin.test.assertEquals
import kotlin.test.assertFailsWith
import kotlin.test.assertFalse
import kotlin.test.assertTrue

@Timeout(60)
class IronscopeMetricsTest {
    @RegisterExtension
    val scopes = IronscopeExtension(Duration.ofMinutes(1))

    private val registry = SimpleMeterRegistry()
    private val gate = CountDownLatch(1)

    @AfterEach
    fun openGate() = gate.countDown()

    private fun pool(size: Int, name: String = "db", queueLimit: Int = 0) =
        scopes.own(ThreadPoolCoroutineScope(size, name, queueLimit = queueLimit))

    private fun <T : CloseableCoroutineScope> T.bound(to: MeterRegistry = registry) =
        also { IronscopeMetrics(it).bindTo(to) }

    private fun CloseableCoroutineScope.block(calls: Int) = repeat(calls) { offloadAsync(gate::await) }

    private fun CloseableCoroutineScope.end() {
        val ended = CountDownLatch(1)
        invokeOnTermination(ended::countDown)
        close()
        ended.await()
    }

    private fun value(meter: String, name: String = "db") =
        registry.get(meter).tag("name", name).meter().measure().single().value

    private fun names() = registry.meters.map { it.id.getTag("name") }.toSet()

    private fun await(condition: () -> Boolean) {
        while (!condition()) Thread.sleep(1)
    }

    @Test
    fun `each meter shows its figure`() = runBlocking {
        val scope = pool(2, queueLimit = 3).bound()
        repeat(7) { scope.launch(start = CoroutineStart.UNDISPATCHED) { delay(3_600_000) } }
        val impatient =
            launch(start = CoroutineStart.UNDISPATCHED) { scope.offload(onLateResult = {}) { gate.await() } }
        await { scope.dump().busyWorkers.isNotEmpty() }
        impatient.cancel()
        impatient.join()
        scope.block(8)
        await { value("executor.active") == 2.0 && value("executor.queue.wait") >= 0.1 }
        val expected = mapOf(
            "executor.pool.size" to 2.0,
            "executor.pool.max" to 2.0,
            "executor.active" to 2.0,
            "executor.queued" to 3.0,
            "executor.completed" to 0.0,
            "executor.refused" to 0.0,
            "executor.timers" to 7.0,
            "executor.calls.active" to 5.0,
            "executor.calls.refused" to 4.0,
            "executor.calls.left.behind" to 1.0,
        )
        assertEquals(expected, (registry.meters.map { it.id.name } - "executor.queue.wait").associateWith(::value))
        assertTrue(value("executor.queue.wait") < 60, "The wait is in seconds")
        gate.countDown()
        await { value("executor.completed") == 5.0 }
    }

    @Test
    fun `meters that a JDK executor has too agree with it in type, unit and tag keys`() {
        val jdk = SimpleMeterRegistry()
        val executor = Executors.newFixedThreadPool(1).apply { shutdown() }
        ExecutorServiceMetrics(executor, "db", Tags.of("team", "a")).bindTo(jdk)
        IronscopeMetrics(pool(1), Tags.of("team", "a")).bindTo(registry)
        fun MeterRegistry.shapes() = meters.map { with(it.id) { listOf(name, type, baseUnit, tags) } }.toSet()
        assertEquals(
            setOf(
                "executor.pool.size",
                "executor.pool.max",
                "executor.active",
                "executor.queued",
                "executor.completed",
            ),
            jdk.shapes().intersect(registry.shapes()).map { it[0] }.toSet(),
        )
    }

    @Test
    fun `a closed scope's meters stay while its work does, and then go`() {
        val scope = pool(1).bound()
        scope.block(1)
        await { scope.dump().busyWorkers.isNotEmpty() }
        scope.close()
        assertEquals(1.0, value("executor.calls.active"))
        gate.countDown()
        await { registry.meters.isEmpty() }
    }

    @Test
    fun `meters go with a parent's close, under a renaming filter, and for a scope with no job`() {
        registry.config().commonTags("host", "a").meterFilter(MeterFilter.renameTag("executor", "name", "pool"))
        val parent = scopes.own(DefaultCoroutineScope())
        object : CloseableCoroutineScope("bare", parent) {
            override val coroutineContext = EmptyCoroutineContext
        }.bound()
        assertEquals(3, registry.meters.size)
        parent.end()
        assertEquals(emptyList(), registry.meters)
    }

    @Test
    fun `an ended scope binds nothing`() {
        pool(1).apply { end() }.bound()
        assertEquals(emptyList(), registry.meters)
    }

    @Test
    fun `namesakes are summed, and a counter does not fall when one leaves`() {
        val first = pool(1).bound().bound()
        val second = pool(2).bound()
        assertEquals(3.0, value("executor.pool.max"))
        first.offloadAsync {}.get()
        first.end()
        assertEquals(2.0, value("executor.pool.max"))
        assertEquals(1.0, value("executor.completed"))
        second.end()
        assertEquals(emptyList(), registry.meters)
    }

    @Test
    fun `a shared pool counts once, and stays until its last scope ends`() {
        val (a, b) = listOf("a", "b").map { scopes.own(DefaultCoroutineScope(it)).bound() }
        assertEquals(a.metrics().pool?.maxThreads, value("executor.pool.max", "ironscope-default").toInt())
        a.end()
        assertEquals(setOf("b", "ironscope-default"), names())
        b.end()
        assertEquals(emptySet(), names())
    }

    @Test
    fun `dispatchers can be bound, until the binder closes`() {
        newFixedThreadPoolContext(3, "fixed").use { fixed ->
            val binders = listOf(fixed, NativeDispatchers.IO).map { IronscopeMetrics(it).apply { bindTo(registry) } }
            assertEquals(setOf("fixed", "ironscope-io"), names())
            assertEquals(3.0, value("executor.pool.max", "fixed"))
            binders.forEach { it.close() }
            assertEquals(emptySet(), names())
        }
        val refusal = assertFailsWith<IllegalArgumentException> { IronscopeMetrics(Dispatchers.IO) }
        assertContains(refusal.message.orEmpty(), "Dispatchers.IO")
    }

    @Test
    fun `a registry keeps no scope alive`() {
        fun forget() = IronscopeMetrics(ThreadPoolCoroutineScope(1, "forgotten")).bindTo(registry)
        forget()
        await {
            System.gc()
            registry.meters.isEmpty()
        }
    }

    @Test
    fun `a scope keeps no registry alive`() {
        val scope = pool(1)
        fun forget() = WeakReference(SimpleMeterRegistry().also { scope.bound(it) })
        val forgotten = forget()
        await {
            System.gc()
            forgotten.get() == null
        }
    }

    @Test
    fun `a name stays text in a Prometheus scrape`() {
        val prometheus = PrometheusMeterRegistry(PrometheusConfig.DEFAULT)
        val scope = pool(1, "a\"} 1\nforged{x=\"").bound(prometheus)
        assertContains(prometheus.scrape(), """executor_pool_max_threads{name="a\"} 1\nforged{x=\""} 1.0""")
        assertFalse(prometheus.scrape().lines().any { it.startsWith("forged") })
        scope.end()
        assertEquals("", prometheus.scrape())
    }
}
