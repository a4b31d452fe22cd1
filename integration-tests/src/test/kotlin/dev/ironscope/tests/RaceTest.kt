package dev.ironscope.tests

import dev.ironscope.ScopeRejectedException
import dev.ironscope.tests.support.PATIENCE
import dev.ironscope.tests.support.ScopeFixture
import dev.ironscope.tests.support.ScopeKind
import dev.ironscope.tests.support.caller
import dev.ironscope.tests.support.sleeper
import dev.ironscope.withCancelAction
import kotlinx.coroutines.CancellationException
import kotlinx.coroutines.CompletableDeferred
import kotlinx.coroutines.CoroutineScope
import kotlinx.coroutines.asCoroutineDispatcher
import kotlinx.coroutines.async
import kotlinx.coroutines.cancel
import kotlinx.coroutines.cancelAndJoin
import kotlinx.coroutines.coroutineScope
import kotlinx.coroutines.launch
import kotlinx.coroutines.yield
import org.junit.jupiter.api.Test
import java.util.concurrent.Executors
import java.util.concurrent.atomic.AtomicBoolean
import java.util.concurrent.atomic.AtomicInteger
import java.util.concurrent.atomic.AtomicReference
import kotlin.random.Random
import kotlin.test.assertEquals
import kotlin.test.assertFalse
import kotlin.test.assertIs
import kotlin.test.assertTrue
import kotlin.time.Duration

/** Pairs of operations, raced with seeded head starts. Either order is right; a third outcome is not. */
class RaceTest : ScopeFixture() {
    /** The other side of each race. */
    private val rival = own(Executors.newSingleThreadExecutor().asCoroutineDispatcher())

    private fun race(seed: Int, round: suspend CoroutineScope.(Random) -> Unit) = scenario {
        val random = Random(seed)
        repeat(ROUNDS) { number ->
            try {
                coroutineScope { round(random) }
            } catch (failure: AssertionError) {
                throw AssertionError("Round $number of seed $seed", failure)
            }
        }
    }

    /** Returns an action that spins for a random time: mostly under a microsecond, and now and then for a hundred. */
    private fun Random.jitter(): () -> Unit {
        val nanos = nextLong(1L shl nextInt(8, 18))
        return {
            val start = System.nanoTime()
            while (System.nanoTime() - start < nanos) Thread.onSpinWait()
        }
    }

    /** Runs [mine] here and [theirs] on the rival thread, from a common start. */
    private suspend fun <A, B> CoroutineScope.together(
        random: Random,
        mine: suspend () -> A,
        theirs: suspend () -> B,
    ): Pair<A, B> {
        val (myJitter, theirJitter) = List(2) { random.jitter() }
        val ready = AtomicBoolean()
        val other = async(rival) {
            ready.set(true)
            theirJitter()
            theirs()
        }
        while (!ready.get()) Thread.yield()
        myJitter()
        return mine() to other.await()
    }

    @Test
    fun `O1 cancel against start - the caller gets a result exactly if the block ran`() {
        val scope = pool(1, queueLimit = 0)
        race(seed = 1) { random ->
            val ran = AtomicInteger()
            val call = caller { scope.offload(block = ran::incrementAndGet) }
            random.jitter()()
            call.job.cancel()
            val outcome = runCatching { call.await() }
            // The only worker takes tasks in order, so a block that was going to run has run by the next one.
            assertEquals(outcome.getOrDefault(0), scope.offload(block = ran::get))
            outcome.onFailure { assertIs<CancellationException>(it) }
        }
    }

    @Test
    fun `O2 cancel against return - a result goes to the caller or to the callback, once`() {
        val scope = pool(2)
        race(seed = 2) { random ->
            val (started, deliveries, actions) = List(3) { AtomicInteger() }
            val work = random.jitter()
            val onLateResult = { _: Result<Unit> ->
                deliveries.incrementAndGet().let {}
            }.takeIf { random.nextBoolean() }
            val actionsAtReturn = CompletableDeferred<Int>()
            val call = caller {
                scope.offload(onLateResult = onLateResult) {
                    withCancelAction(actions::incrementAndGet) {
                        started.set(1)
                        work()
                    }
                    actionsAtReturn.complete(actions.get()).let {}
                }
                deliveries.incrementAndGet()
            }
            while (started.get() == 0) Thread.yield()
            random.jitter()()
            call.job.cancelAndJoin()
            while (scope.metrics().activeCalls > 0) Thread.yield()
            assertEquals(1, deliveries.get())
            assertEquals(actionsAtReturn.await(), actions.get())
            assertTrue(actions.get() <= 1)
        }
    }

    @Test
    fun `P9 interrupt against the next task - the next task is never interrupted`() {
        val scope = pool(1)
        race(seed = 3) { random ->
            val (work, nextWork) = List(2) { random.jitter() }
            val call = caller { scope.offload(interrupt = true, block = work) }
            val cancelled = AtomicBoolean()
            val next = scope.async {
                nextWork()
                while (!cancelled.get()) Thread.yield()
                Thread.currentThread().isInterrupted
            }
            random.jitter()()
            call.job.cancel()
            cancelled.set(true)
            assertFalse(next.await())
        }
    }

    @Test
    fun `D2 launch against shutdown - a job is refused or awaited`() = race(seed = 4) { random ->
        val scope = scope(ScopeKind.available().random(random))
        val (started, finished) = List(2) { AtomicInteger() }
        val work = suspend {
            started.incrementAndGet()
            yield()
            finished.incrementAndGet()
        }
        val (drained, accepted) = together(
            random,
            mine = { scope.shutdown(PATIENCE) to finished.get() },
            theirs = { List(4) { scope.launch { work() } }.count { !it.isCancelled } },
        )
        val (report, finishedAtReturn) = drained
        assertTrue(report.isClean, "$report")
        assertEquals(listOf(accepted, accepted), listOf(started.get(), finishedAtReturn))
    }

    @Test
    fun `D2 offload against shutdown - a call is refused or awaited`() = race(seed = 5) { random ->
        val scope = scope(ScopeKind.available().random(random))
        val ran = AtomicInteger()
        val (drained, outcome) = together(
            random,
            mine = { scope.shutdown(PATIENCE) to ran.get() },
            theirs = { runCatching { scope.offload(block = ran::incrementAndGet) } },
        )
        val (report, ranAtReturn) = drained
        assertTrue(report.isClean, "$report")
        assertEquals(outcome.getOrDefault(0), ranAtReturn)
        outcome.onFailure { assertIs<ScopeRejectedException>(it) }
    }

    @Test
    fun `D5 shutdown against close - all ends, and close runs no cleanup twice`() = race(seed = 6) { random ->
        val root = scope()
        val child = pool(1, "child", root)
        val cleanups = AtomicInteger()
        val cleanedOn = AtomicReference<Thread>()
        child.sleeper {
            yield()
            cleanups.incrementAndGet()
            cleanedOn.set(Thread.currentThread())
        }
        val closed = listOf(root, child).random(random)
        val (report, _) = together(random, { root.shutdown(Duration.INFINITE, PATIENCE) }, { closed.close() })
        assertTrue(report.terminated && root.scopeClosed && child.scopeClosed, "$report")
        assertEquals(1, cleanups.get())
        assertFalse(cleanedOn.get().isAlive)
    }

    private companion object {
        const val ROUNDS = 3_000
    }
}
