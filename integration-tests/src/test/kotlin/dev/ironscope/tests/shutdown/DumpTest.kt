package dev.ironscope.tests.shutdown

import dev.ironscope.ScopeRejectedException
import dev.ironscope.ScopeSnapshot
import dev.ironscope.ThreadPoolCoroutineScope
import dev.ironscope.tests.support.OnEveryPool
import dev.ironscope.tests.support.OnEveryScope
import dev.ironscope.tests.support.ScopeFixture
import dev.ironscope.tests.support.ScopeKind
import dev.ironscope.tests.support.described
import dev.ironscope.tests.support.eventually
import dev.ironscope.tests.support.sleeper
import dev.ironscope.tests.support.workersOf
import kotlinx.coroutines.CompletableDeferred
import kotlinx.coroutines.CoroutineName
import kotlinx.coroutines.CoroutineStart
import kotlinx.coroutines.Dispatchers
import kotlinx.coroutines.awaitCancellation
import kotlinx.coroutines.cancel
import kotlinx.coroutines.coroutineScope
import kotlinx.coroutines.isActive
import kotlinx.coroutines.launch
import kotlinx.coroutines.withContext
import kotlinx.coroutines.withTimeout
import kotlinx.coroutines.yield
import org.junit.jupiter.api.Test
import org.junit.jupiter.params.ParameterizedTest
import org.junit.jupiter.params.provider.ValueSource
import kotlin.test.assertContains
import kotlin.test.assertEquals
import kotlin.test.assertFailsWith
import kotlin.test.assertFalse
import kotlin.test.assertTrue
import kotlin.time.Duration
import kotlin.time.Duration.Companion.hours

class DumpTest : ScopeFixture() {
    @OnEveryScope
    fun `D6 a dump shows scopes, pools, and jobs at every depth by name`(kind: ScopeKind) = scenario {
        val app = scope(kind, "app")
        pool(3, "database", app)
        scope(kind, "mail", app).sleeper()
        val ready = CompletableDeferred<Unit>()
        app.launch(CoroutineName("crawler")) {
            repeat(2) { sleeper(CoroutineName("fetch")) }
            ready.complete(Unit)
        }
        ready.await()
        val cleanup = CompletableDeferred<Unit>()
        app.sleeper(CoroutineName("flush")) { cleanup.await() }.cancel()

        val dump = app.dump()
        cleanup.complete(Unit)
        assertEquals(
            listOf("app: 1 JOB crawler ACTIVE", "app: 1 JOB flush CANCELLING", "app: 2 JOB fetch ACTIVE"),
            dump.work.described(),
        )
        assertEquals(listOf("database", "mail"), dump.children.map { it.name })
        assertEquals(3, dump.children.first().pool?.maxThreads)
        assertEquals(listOf("mail: 1 JOB null ACTIVE"), dump.children.last().work.described())
        listOf("app", "database", "mail", "crawler", "fetch", "flush").forEach { assertContains(dump.toString(), it) }
    }

    @Test
    fun `D6 a job counts once, whatever blocks it is inside`() = scenario {
        val scope = scope()
        val ready = CompletableDeferred<Unit>()
        scope.launch(CoroutineName("request")) {
            withTimeout(1.hours) {
                coroutineScope {
                    withContext(Dispatchers.IO) {
                        ready.complete(Unit)
                        awaitCancellation()
                    }
                }
            }
        }
        ready.await()
        assertEquals(listOf("subject: 1 JOB request ACTIVE"), scope.dump().work.described())
    }

    @OnEveryScope
    fun `D6 a dump shows the stack of a worker that is busy with a call`(kind: ScopeKind) = scenario {
        val scope = scope(kind)
        val gate = gate()
        launch { scope.offload(block = gate::pass) }
        gate.awaitArrivals()
        val text = scope.dump().toString()
        assertContains(text, "Gate.pass")
        assertFalse("dev.ironscope.internal" in text, text)
        gate.open()
    }

    @OnEveryPool
    fun `D6 a dump shows the stack of a worker that is busy with a job, once`(kind: ScopeKind) = scenario {
        val root = scope(kind)
        val child = scope(kind, "child", root)
        child.blockWorkers(1)
        val dump = root.dump()
        val stacks = (dump.children + dump).flatMap { it.busyWorkers }
        assertEquals(1, stacks.count { busy -> busy.frames.any { it.methodName == "pass" } })
    }

    @Test
    fun `D6 a dump tells running calls from queued ones, and leaves out idle workers`() = scenario {
        val scope = pool(2)
        scope.blockWorkers().open()
        eventually("the workers are idle") { scope.dump().busyWorkers.isEmpty() }
        val gate = gate()
        repeat(5) { launch(CoroutineName("query")) { scope.offload(block = gate::pass) } }
        gate.awaitArrivals(2)
        val dump = scope.dump()
        assertEquals(listOf("subject: 2 CALL query ACTIVE", "subject: 3 CALL query QUEUED"), dump.work.described())
        assertEquals(setOf("subject-1", "subject-2"), dump.busyWorkers.map { it.thread.substringBefore(" @") }.toSet())
        gate.open()
    }

    @Test
    fun `D6 100,000 alike jobs fit a screen`() {
        val scope = scope()
        repeat(100_000) { scope.launch(CoroutineName("session"), CoroutineStart.UNDISPATCHED) { awaitCancellation() } }
        val dump = scope.dump()
        assertEquals(listOf("subject: 100000 JOB session ACTIVE"), dump.work.described())
        assertFitsAScreen(dump)
    }

    @Test
    fun `D6 thousands of names, thousands of scopes and many stuck workers fit a screen too`() = scenario {
        val (named, tenants) = List(2) { scope() }
        repeat(2_000) {
            named.launch(CoroutineName("request-$it"), CoroutineStart.UNDISPATCHED) { awaitCancellation() }
            scope(name = "tenant-$it", parent = tenants)
        }
        val stuck = pool(32).apply { blockWorkers() }
        assertEquals(2_000, named.dump().work.size)
        assertEquals(2_000, tenants.dump().children.size)
        eventually("the workers are parked") { workersOf("subject").none { it.state == Thread.State.RUNNABLE } }
        listOf(named, tenants, stuck).forEach { assertFitsAScreen(it.dump()) }
    }

    @Test
    fun `D6 a dump is safe while jobs and scopes come and go`() = scenario {
        val root = scope()
        val churn = launch(Dispatchers.Default) {
            repeat(300) {
                ThreadPoolCoroutineScope(1, "child", root).use { child -> root.launch { child.offload {} }.join() }
            }
        }
        while (churn.isActive) {
            val dump = root.dump()
            assertTrue(dump.children.all { it.name == "child" } && dump.work.all { it.count == 1 }, "$dump")
            yield()
        }
    }

    @ParameterizedTest(name = "{displayName}, with character {0}")
    @ValueSource(ints = [0x0A, 0x0D, 0x00, 0x08, 0x0B, 0x0C, 0x1B, 0x7F, 0x85, 0x9B, 0x2028, 0x2029, 0x202E])
    fun `D6 no name can forge a line of a dump, a report or a refusal`(code: Int) = scenario {
        val hostile = "a${Char(code)}forged"
        val scope = pool(1, hostile, queueLimit = 0)
        scope.sleeper(CoroutineName(hostile))
        val gate = gate()
        launch(CoroutineName(hostile)) { scope.offload(block = gate::pass) }
        gate.awaitArrivals()
        assertEquals(hostile, scope.dump().name)

        val refusal = assertFailsWith<ScopeRejectedException> { scope.offload {} }
        val parts = with(scope.dump()) { listOf(this, work, busyWorkers, pool) }
        val texts = parts + listOf(scope, scope.metrics(), refusal, scope.shutdown(Duration.ZERO, Duration.ZERO))
        for (text in texts.map { it.toString() }) {
            assertContains(text, "forged")
            assertFalse("${Char(code)}forged" in text, text)
        }
        gate.open()
    }

    @Test
    fun `D6 names in any script stay readable`() {
        assertContains(scope(name = "주문 처리 🧵").dump().toString(), "주문 처리 🧵")
    }

    private fun assertFitsAScreen(dump: ScopeSnapshot) = assertTrue(dump.toString().lines().size <= 60, "$dump")
}
