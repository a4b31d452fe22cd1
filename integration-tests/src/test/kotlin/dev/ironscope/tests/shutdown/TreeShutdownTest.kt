package dev.ironscope.tests.shutdown

import dev.ironscope.ScopeSnapshot
import dev.ironscope.tests.support.Boom
import dev.ironscope.tests.support.OnEveryScope
import dev.ironscope.tests.support.PATIENCE
import dev.ironscope.tests.support.ScopeFixture
import dev.ironscope.tests.support.ScopeKind
import dev.ironscope.tests.support.awaitDraining
import dev.ironscope.tests.support.described
import dev.ironscope.tests.support.dispatcher
import dev.ironscope.tests.support.ending
import dev.ironscope.tests.support.sleeper
import kotlinx.coroutines.CompletableDeferred
import kotlinx.coroutines.CoroutineName
import kotlinx.coroutines.CoroutineStart
import kotlinx.coroutines.NonCancellable
import kotlinx.coroutines.asExecutor
import kotlinx.coroutines.async
import kotlinx.coroutines.awaitAll
import kotlinx.coroutines.delay
import kotlinx.coroutines.isActive
import kotlinx.coroutines.job
import kotlinx.coroutines.joinAll
import kotlinx.coroutines.launch
import kotlinx.coroutines.withContext
import org.junit.jupiter.api.Test
import java.util.concurrent.CopyOnWriteArrayList
import java.util.concurrent.CyclicBarrier
import kotlin.test.assertContains
import kotlin.test.assertEquals
import kotlin.test.assertFalse
import kotlin.test.assertNull
import kotlin.test.assertTrue
import kotlin.time.Duration
import kotlin.time.Duration.Companion.milliseconds

/** The order and the deadline of a shutdown, and its report. */
class TreeShutdownTest : ScopeFixture() {
    @OnEveryScope
    fun `D3 own jobs drain first, then child scopes, newest first and depth first`(kind: ScopeKind) = scenario {
        val root = scope(kind, "root")
        val oldest = scope(kind, "oldest", root)
        val middle = scope(kind, "middle", root)
        val newest = scope(kind, "newest", root)
        val leaf = scope(kind, "leaf", middle)
        val order = listOf(root, newest, middle, leaf, oldest)
        val releases = order.map { scope -> CompletableDeferred<Unit>().also { scope.launch { it.await() } } }
        val shutdown = async { root.shutdown(PATIENCE) }
        for ((turn, scope) in order.withIndex()) {
            scope.awaitDraining()
            order.drop(turn + 1).forEach { later -> assertEquals(1, later.async { 1 }.await() * later.offload { 1 }) }
            releases[turn].complete(Unit)
        }
        assertTrue(shutdown.await().isClean)
        assertTrue(order.all { it.scopeClosed })
    }

    @Test
    fun `D3 a component uses those made before it until it has finished`() = scenario {
        val app = scope(name = "app")
        val database = pool(1, "database", app)
        val audit = scope(name = "audit", parent = app)
        val orders = scope(name = "orders", parent = app)
        val written = CopyOnWriteArrayList<String>()
        orders.launch {
            orders.awaitDraining()
            database.offload { written += "order" }
            audit.launch {
                audit.awaitDraining()
                database.offload { written += "audit" }
            }
        }
        assertTrue(app.shutdown(PATIENCE).isClean)
        assertEquals(listOf("order", "audit"), written)
    }

    @Test
    fun `D3 a child's accepted job may still offload to its draining parent`() = scenario {
        val parent = pool(1)
        val child = scope(name = "child", parent = parent)
        val accepted = child.async {
            child.awaitDraining()
            parent.offload { "written" }
        }
        assertTrue(parent.shutdown(PATIENCE).isClean)
        assertEquals("written", accepted.await())
    }

    @Test
    fun `D3 a scope that an accepted job makes is drained too`() = scenario {
        val root = scope()
        val made = root.async {
            root.awaitDraining()
            scope(name = "late", parent = root).launch { delay(10) }
        }
        assertTrue(root.shutdown(PATIENCE).isClean)
        assertNull(made.await().ending())
    }

    @Test
    fun `D3 one deadline covers the whole tree`() = scenario {
        val root = scope()
        val release = CompletableDeferred<Unit>()
        // A deadline for each scope would add up to ten minutes.
        repeat(3_000) {
            scope(name = "child", parent = root).launch(start = CoroutineStart.UNDISPATCHED) {
                withContext(NonCancellable) { release.await() }
            }
        }
        val report = root.shutdown(grace = 100.milliseconds, cleanup = 100.milliseconds)
        assertEquals(3_000, report.cancelled.sumOf { it.count })
        assertEquals(3_000, report.stillRunning.sumOf { it.count })
        release.complete(Unit)
    }

    @Test
    fun `D3 a child's shutdown leaves its parent and siblings alone`() = scenario {
        val root = scope()
        val (child, sibling) = List(2) { scope(name = "child", parent = root) }
        val others = listOf(root.sleeper(), sibling.sleeper())
        assertTrue(child.shutdown(PATIENCE).isClean)
        assertTrue(others.all { it.isActive })
        assertEquals(1, root.dump().children.size)
    }

    @Test
    fun `D3 shutdown awaits a child that was closed before and still cleans up`() = scenario {
        val root = scope()
        val child = pool(1, "child", root)
        val cleaning = child.sleeper { root.awaitDraining().also { delay(10) } }
        child.close()
        assertTrue(root.shutdown(PATIENCE).isClean)
        assertTrue(cleaning.isCompleted)
    }

    @Test
    fun `D4 after a clean shutdown no owned thread is alive`() = scenario {
        repeat(100) {
            val root = pool(2)
            val scopes = listOf(root, pool(2, "child", scope(parent = root)))
            val threads = scopes.flatMap { scope ->
                val both = CyclicBarrier(2)
                List(2) { scope.async { Thread.currentThread().also { both.await() } } }.awaitAll()
            }
            val report = root.shutdown(PATIENCE)
            assertEquals(emptyList(), threads.filter { it.isAlive })
            assertTrue(
                report.isClean && report.terminated && report.cancelled.isEmpty() && report.stillRunning.isEmpty(),
            )
            assertNull(report.remains)
            assertEquals(ScopeSnapshot.State.TERMINATED, root.dump().state)
        }
    }

    @Test
    fun `D4 the report says what was cancelled, what still runs, and where it is stuck`() = scenario {
        val app = scope(name = "app")
        val database = pool(1, "database", app)
        val gate = gate()
        val pollers = List(3) { app.sleeper(CoroutineName("poller")) }
        launch(CoroutineName("export")) { database.offload(block = gate::pass) }
        gate.awaitArrivals()

        val first = app.shutdown(Duration.ZERO, Duration.ZERO)
        assertEquals(listOf("app: 3 JOB poller ACTIVE", "database: 1 CALL export ACTIVE"), first.cancelled.described())
        assertContains(first.toString(), "poller")

        pollers.joinAll()
        val report = app.shutdown(Duration.ZERO, 10.milliseconds)
        assertFalse(report.terminated || report.isClean)
        assertEquals(listOf("database: 1 CALL export CANCELLING"), report.stillRunning.described())
        assertEquals("database", report.remains?.children?.single()?.name)
        assertContains(report.toString(), "export")
        assertContains(report.toString(), "Gate.pass")
        gate.open()
        assertTrue(app.shutdown(PATIENCE, PATIENCE).terminated)
    }

    @Test
    fun `D4 a pool held by a raw task has not terminated, and the report shows its stack`() = scenario {
        val scope = pool(1)
        val gate = gate()
        scope.dispatcher.asExecutor().execute(gate::pass)
        gate.awaitArrivals()
        val report = scope.shutdown(Duration.ZERO, 10.milliseconds)
        assertFalse(report.terminated)
        assertContains(report.toString(), "Gate.pass")
    }

    @Test
    fun `D3 a child that takes over its parent's whole context drains in its turn`() = scenario {
        val parent = pool(1)
        val child = scope(name = "child", parent = parent, context = parent.coroutineContext)
        val accepted = child.launch { child.awaitDraining() }
        assertEquals(0, parent.coroutineContext.job.children.count())
        assertTrue(parent.shutdown(PATIENCE).isClean)
        assertNull(accepted.ending())
    }

    @Test
    fun `D4 a queued call that its caller's cancellation withdraws is reported as cancelled`() = scenario {
        val app = scope(name = "app")
        val database = pool(1, "database", app)
        database.blockWorkers()
        app.launch(CoroutineName("save"), CoroutineStart.UNDISPATCHED) { database.offload { throw Boom() } }
        assertContains(app.shutdown(Duration.ZERO, Duration.ZERO).cancelled.described(), "database: 1 CALL save QUEUED")
    }
}
