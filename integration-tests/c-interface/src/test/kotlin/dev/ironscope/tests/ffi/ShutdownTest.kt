package dev.ironscope.tests.ffi

import dev.ironscope.DefaultCoroutineScope
import dev.ironscope.ScopeRejectedException
import dev.ironscope.ScopeSnapshot
import dev.ironscope.ThreadPoolCoroutineScope
import dev.ironscope.WorkGroup
import dev.ironscope.tests.support.PATIENCE
import dev.ironscope.tests.support.collectGarbageUntil
import dev.ironscope.tests.support.workersOf
import kotlinx.coroutines.CompletableDeferred
import kotlinx.coroutines.CoroutineStart
import kotlinx.coroutines.Dispatchers
import kotlinx.coroutines.async
import kotlinx.coroutines.runBlocking
import kotlinx.coroutines.withTimeout
import org.junit.jupiter.api.Test
import java.lang.ref.WeakReference
import kotlin.test.assertContains
import kotlin.test.assertContentEquals
import kotlin.test.assertEquals
import kotlin.test.assertFailsWith
import kotlin.test.assertFalse
import kotlin.test.assertIs
import kotlin.test.assertTrue
import kotlin.time.Duration
import kotlin.time.toJavaDuration

/** Native tasks in `shutdown` and `dump`. */
class ShutdownTest : NativeFixture() {
    private fun List<WorkGroup>.nativeTasks() =
        filter { it.kind == WorkGroup.Kind.NATIVE_TASK }.map { "${it.count} ${it.name} ${it.state}" }

    @Test
    fun `dump groups tasks by name and state`() = scenario {
        val root = scope("root")
        val owner = scope(parent = root)
        val tasks = List(3) { awaiting(owner) }
        tasks[0].caller.cancel()
        assertEquals(listOf("2 task ACTIVE", "1 task CANCELLING"), root.dump().children.single().work.nativeTasks())
        assertContains(root.dump().toString(), "native task")

        tasks.onEach { it.task.complete() }.forEach { it.outcome() }
        assertEquals(emptyList(), owner.dump().work)
    }

    @Test
    fun `shutdown waits for a task, refuses new ones, and admits those of accepted jobs`() = scenario {
        val owner = own(ThreadPoolCoroutineScope(1, "owner"))
        val awaited = awaiting(owner)
        val draining = CompletableDeferred<Unit>()
        val accepted = owner.async {
            draining.await()
            owner.roundTrip()
        }
        val shutdown = owner.shutdownAsync(PATIENCE.toJavaDuration())
        val rejection = assertFailsWith<ScopeRejectedException> { owner.roundTrip() }
        assertEquals(ScopeRejectedException.Reason.SHUTTING_DOWN, rejection.reason)
        draining.complete(Unit)
        accepted.await()
        assertEquals(ScopeSnapshot.State.DRAINING, owner.dump().state)

        assertEquals(Status.OK, awaited.task.check())
        awaited.task.completeOnAThread()
        // This blocks the caller's thread too, which the shutdown must not need.
        assertTrue(shutdown.get().isClean)
        assertEquals(emptyList(), workersOf("owner"))
        assertContentEquals(awaited.task.result, awaited.outcome().getOrThrow())
    }

    @Test
    fun `a report lists a cancelled task, however quickly it stops`() = scenario {
        repeat(200) {
            val owner = scope()
            val awaited = awaiting(owner, Reaction.STOP_IN_CALLBACK, Dispatchers.Default)
            val report = owner.shutdown(Duration.ZERO, PATIENCE)
            assertTrue(report.terminated)
            assertEquals(listOf("1 task ACTIVE"), report.cancelled.nativeTasks())
            assertEquals("Scope \"owner\" ran out of time to shut down", Probe.lastCause())
            assertIs<ScopeRejectedException>(awaited.failure())
        }
    }

    @Test
    fun `a report lists a task that will not stop`() = scenario {
        val owner = scope()
        val awaited = awaiting(owner)
        val report = owner.shutdown(Duration.ZERO, Duration.ZERO)
        assertFalse(report.terminated)
        assertEquals(listOf("1 task CANCELLING"), report.stillRunning.nativeTasks())
        awaited.task.stop()
        assertTrue(owner.shutdown(Duration.ZERO, PATIENCE).terminated)
    }

    @Test
    fun `an override of close may wait for the scope's tasks`() = scenario {
        val root = scope("root")
        lateinit var awaited: Awaited
        var stopped: Throwable? = null
        val owner = object : DefaultCoroutineScope("owner", root) {
            override fun close() {
                super.close()
                stopped = runBlocking { withTimeout(PATIENCE) { awaited.failure() } }
            }
        }
        awaited = awaiting(owner, Reaction.STOP_ON_A_THREAD, Dispatchers.Default)
        root.close()
        assertIs<ScopeRejectedException>(stopped)
    }

    @Test
    fun `a task keeps an unreachable scope alive, and lets go at its end`() = scenario {
        lateinit var task: Task
        lateinit var owner: WeakReference<*>
        val caller = async(start = CoroutineStart.UNDISPATCHED) {
            DefaultCoroutineScope().also { owner = WeakReference(it) }.awaitTask { task = also { register() } }
        }
        System.gc()
        task.completeOnAThread()
        assertContentEquals(task.result, caller.await())
        collectGarbageUntil("the scope is freed") { owner.get() == null }
    }
}
