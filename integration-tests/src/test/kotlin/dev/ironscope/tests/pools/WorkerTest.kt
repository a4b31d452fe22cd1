package dev.ironscope.tests.pools

import dev.ironscope.CloseableCoroutineScope
import dev.ironscope.tests.support.Boom
import dev.ironscope.tests.support.OnEveryPool
import dev.ironscope.tests.support.ScopeFixture
import dev.ironscope.tests.support.ScopeKind
import dev.ironscope.tests.support.UncaughtExceptions
import dev.ironscope.tests.support.dispatcher
import dev.ironscope.tests.support.eventually
import dev.ironscope.tests.support.plainName
import dev.ironscope.tests.support.worker
import dev.ironscope.tests.support.workersOf
import kotlinx.coroutines.Deferred
import kotlinx.coroutines.asExecutor
import kotlinx.coroutines.async
import kotlinx.coroutines.awaitAll
import org.junit.jupiter.api.Test
import java.net.URLClassLoader
import kotlin.concurrent.thread
import kotlin.test.assertEquals
import kotlin.test.assertFalse
import kotlin.test.assertSame
import kotlin.test.assertTrue

/** A pool's threads, as the JVM sees them. */
class WorkerTest : ScopeFixture() {
    @Test
    fun `P7 workers are daemons, started on demand and named after the pool`() = scenario {
        val scope = pool(16, "orders-db")
        assertEquals(emptyList(), workersOf("orders-db"))
        scope.blockWorkers(1)
        assertTrue(workersOf("orders-db").size < 16)
        scope.blockWorkers(15)
        val workers = workersOf("orders-db")
        assertEquals((1..16).map { "orders-db-$it" }.toSet(), workers.map { it.plainName }.toSet())
        assertTrue(workers.all { it.isDaemon })
    }

    @Test
    fun `P7 an owned pool's workers take after its creator, not its first caller`() = scenario {
        val (creators, callers) = List(2) { own(URLClassLoader(emptyArray())) }
        val request = InheritableThreadLocal<String>()
        lateinit var scope: CloseableCoroutineScope
        thread(contextClassLoader = creators) { scope = pool(1) }.join()
        lateinit var seen: Deferred<List<Any?>>
        thread(contextClassLoader = callers, priority = Thread.MIN_PRIORITY) {
            request.set("the first caller's")
            seen = scope.async { with(Thread.currentThread()) { listOf(contextClassLoader, priority, request.get()) } }
        }.join()
        assertEquals(listOf(creators, Thread.NORM_PRIORITY, null), seen.await())
    }

    @OnEveryPool
    fun `P8 an idle worker shows as waiting, even after an interrupt`(kind: ScopeKind) = scenario {
        val idle = scope(kind).worker()
        repeat(2) {
            eventually("the worker waits") {
                !idle.isInterrupted &&
                    idle.state in setOf(Thread.State.WAITING, Thread.State.TIMED_WAITING)
            }
            idle.interrupt()
        }
    }

    @Test
    fun `P9 an interrupt never leaks to the next task`() = scenario {
        val scope = pool(1)
        val gate = scope.blockWorkers()
        val interrupted =
            List(100) { scope.async { with(Thread.currentThread()) { isInterrupted.also { interrupt() } } } }
        gate.open()
        assertEquals(setOf(false), interrupted.awaitAll().toSet())

        val idle = workersOf("subject").single()
        eventually("the worker waits") { idle.state != Thread.State.RUNNABLE }
        idle.interrupt()
        assertFalse(scope.async { Thread.currentThread().isInterrupted }.await())
    }

    @Test
    fun `P9 an interrupt never leaks to the next task of a view`() = scenario {
        val scope = pool(1)
        val view = scope.dispatcher.limitedParallelism(1)
        val gate = scope.blockWorkers()
        val interrupted =
            List(100) { scope.async(view) { with(Thread.currentThread()) { isInterrupted.also { interrupt() } } } }
        gate.open()
        assertEquals(setOf(false), interrupted.awaitAll().toSet())
    }

    @Test
    fun `P9 what a raw Runnable throws reaches the uncaught-exception handler, and the worker lives`() = scenario {
        val scope = pool(1)
        val only = scope.worker()
        for (failure in listOf(Boom(), StackOverflowError(), InterruptedException())) {
            scope.dispatcher.asExecutor().execute { throw failure }
            assertSame(failure, UncaughtExceptions.next())
            assertSame(only, scope.worker())
        }
    }

    @Test
    fun `P9 a worker survives an uncaught-exception handler that throws`() = scenario {
        val scope = pool(1)
        val only = scope.worker()
        only.setUncaughtExceptionHandler { _, _ -> throw Boom("from the handler") }
        scope.dispatcher.asExecutor().execute { throw Boom() }
        assertSame(only, scope.worker())
    }
}
