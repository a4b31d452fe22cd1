package dev.ironscope.tests.pools

import dev.ironscope.tests.support.OnEveryPool
import dev.ironscope.tests.support.OnEveryScope
import dev.ironscope.tests.support.PATIENCE
import dev.ironscope.tests.support.ScopeFixture
import dev.ironscope.tests.support.ScopeKind
import dev.ironscope.tests.support.dispatcher
import dev.ironscope.tests.support.ending
import dev.ironscope.tests.support.eventually
import dev.ironscope.tests.support.launchStarted
import kotlinx.coroutines.CompletableDeferred
import kotlinx.coroutines.Dispatchers
import kotlinx.coroutines.asExecutor
import kotlinx.coroutines.async
import kotlinx.coroutines.awaitAll
import kotlinx.coroutines.channels.Channel
import kotlinx.coroutines.delay
import kotlinx.coroutines.launch
import kotlinx.coroutines.yield
import org.junit.jupiter.api.Test
import org.junit.jupiter.params.ParameterizedTest
import org.junit.jupiter.params.provider.ValueSource
import java.util.concurrent.CountDownLatch
import java.util.concurrent.CyclicBarrier
import java.util.concurrent.TimeUnit
import java.util.concurrent.atomic.AtomicInteger
import java.util.concurrent.atomic.AtomicIntegerArray
import kotlin.coroutines.EmptyCoroutineContext
import kotlin.math.abs
import kotlin.test.assertEquals
import kotlin.test.assertFalse
import kotlin.test.assertNull
import kotlin.test.assertTrue

/** Which tasks run, where, and in what order. */
class DispatchTest : ScopeFixture() {
    @OnEveryScope
    fun `P1 every task from several threads runs exactly once`(kind: ScopeKind) = scenario {
        val dispatcher = scope(kind).dispatcher
        val runs = AtomicIntegerArray(20_000)
        val left = AtomicInteger(runs.length())
        repeat(4) { producer ->
            launch(Dispatchers.IO) {
                for (task in producer until runs.length() step 4) {
                    dispatcher.dispatch(EmptyCoroutineContext) {
                        runs.incrementAndGet(task)
                        left.decrementAndGet()
                    }
                }
            }
        }
        eventually("every task has run") { left.get() <= 0 }
        assertEquals(emptyList(), (0 until runs.length()).filter { runs[it] != 1 })
    }

    @OnEveryScope
    fun `P1 a task never runs inline, even when a worker dispatches it`(kind: ScopeKind) = inside(kind) {
        val dispatching = ThreadLocal.withInitial { false }
        repeat(1_000) {
            val ranInline = CompletableDeferred<Boolean>()
            dispatching.set(true)
            this.dispatcher.dispatch(coroutineContext) { ranInline.complete(dispatching.get()) }
            dispatching.set(false)
            assertFalse(ranInline.await())
        }
    }

    @Test
    fun `P1 one Runnable may be dispatched again before it returns`() = scenario {
        val executor = pool(4).dispatcher.asExecutor()
        val done = CompletableDeferred<Int>()
        executor.execute(
            object : Runnable {
                // Not volatile: each hand-off must publish the write before it.
                private var runs = 0

                override fun run() {
                    if (++runs == 50_000) done.complete(runs) else executor.execute(this)
                }
            },
        )
        assertEquals(50_000, done.await())
    }

    @ParameterizedTest
    @ValueSource(ints = [1, 2, 7, 64])
    fun `P4 n threads run n blocking calls at once, and never more`(size: Int) = scenario {
        val scope = pool(size)
        val gate = gate()
        val calls = List(3 * size) { scope.async { Thread.currentThread().also { gate.pass() } } }
        gate.awaitArrivals(size)
        delay(20)
        assertEquals(size, gate.arrivals)
        gate.open()
        assertEquals(size, calls.awaitAll().toSet().size)
    }

    @OnEveryPool
    fun `P4 a task does not wait behind the blocked worker that dispatched it`(kind: ScopeKind) = inside(kind) {
        repeat(50) { round ->
            // A run of quick tasks tempts the scheduler to keep the next one on this worker.
            repeat(round * 20) { yield() }
            val ran = CountDownLatch(1)
            launch { ran.countDown() }
            assertTrue(ran.await(PATIENCE.inWholeSeconds, TimeUnit.SECONDS))
        }
    }

    @Test
    fun `P4 a burst from one worker spreads over every idle thread`() = scenario {
        val scope = pool(8)
        repeat(20) {
            val barrier = CyclicBarrier(8)
            val met = scope.async {
                repeat(500) { yield() }
                List(8) { async { barrier.await(PATIENCE.inWholeSeconds, TimeUnit.SECONDS) } }.awaitAll()
            }
            assertEquals((0..7).toSet(), met.await().toSet())
        }
    }

    @Test
    fun `P4 one thread runs tasks in the order given, from outside and inside alike`() = scenario {
        val scope = pool(1)
        val given = mutableListOf<Int>()
        val ran = mutableListOf<Int>()

        fun give(id: Int) {
            synchronized(given) {
                given += id
                scope.launch {
                    ran += id
                    if (id < 20_000) give(id + 5_000)
                }
            }
        }
        repeat(5_000, ::give)
        eventually("every task is given") { synchronized(given) { given.size == 25_000 } }
        scope.shutdown(PATIENCE)
        assertEquals(given, ran)
    }

    @Test
    fun `P4 a backlog on several threads is taken in nearly the order given`() = scenario {
        val scope = pool(4)
        scope.blockWorkers(3)
        val last = scope.blockWorkers(1)
        val turn = AtomicInteger()
        val turns = List(5_000) { scope.async { turn.getAndIncrement() } }
        last.open()
        val worst = turns.awaitAll().withIndex().maxOf { (given, taken) -> abs(given - taken) }
        assertTrue(worst <= 64, "A task ran $worst places from its turn")
    }

    @ParameterizedTest
    @ValueSource(ints = [1, 2])
    fun `P4 jobs that keep their workers busy starve neither new tasks nor timers`(size: Int) = scenario {
        val scope = pool(size)
        repeat(size) {
            val ball = Channel<Unit>()
            scope.launchStarted { while (true) yield() }
            scope.launchStarted { while (true) ball.send(Unit) }
            scope.launchStarted { while (true) ball.receive() }
        }
        repeat(10) { assertNull(scope.launch { delay(1) }.ending()) }
    }
}
