package dev.ironscope.tests.ffi

import dev.ironscope.CloseableCoroutineScope
import dev.ironscope.DefaultCoroutineScope
import dev.ironscope.NativeDispatchers
import dev.ironscope.NativeTaskException
import dev.ironscope.ScopeRejectedException
import dev.ironscope.ThreadPoolCoroutineScope
import dev.ironscope.tests.support.Boom
import dev.ironscope.tests.support.PATIENCE
import dev.ironscope.tests.support.awaitUntil
import kotlinx.coroutines.CancellationException
import kotlinx.coroutines.CoroutineScope
import kotlinx.coroutines.CoroutineStart
import kotlinx.coroutines.Dispatchers
import kotlinx.coroutines.Job
import kotlinx.coroutines.isActive
import kotlinx.coroutines.launch
import org.junit.jupiter.api.Tag
import org.junit.jupiter.api.Test
import java.time.Duration
import java.util.concurrent.ConcurrentHashMap
import java.util.concurrent.ConcurrentLinkedQueue
import java.util.concurrent.atomic.AtomicInteger
import java.util.concurrent.atomic.AtomicReference
import java.util.concurrent.atomic.AtomicReferenceArray
import kotlin.concurrent.thread
import kotlin.random.Random
import kotlin.test.assertContentEquals
import kotlin.test.assertEquals
import kotlin.test.assertFalse
import kotlin.test.assertIs
import kotlin.test.assertNull
import kotlin.test.assertTrue
import kotlin.time.toJavaDuration

/** Random calls on both sides of the C interface, from several threads, under constant garbage collection. */
class BoundaryTest : NativeFixture() {
    @Test
    fun `random calls end every task once, with the outcome that was accepted`() {
        val seen = (1L..2L).flatMapTo(HashSet()) { Storm(it).run() }
        assertEquals(Status.entries.toSet(), seen)
    }

    @Test
    @Tag("stress")
    fun `the same, at length`() {
        val first = System.getProperty("ironscope.seed")?.toLong() ?: Random.nextLong()
        println("C interface: -Pironscope.seed=$first")
        repeat(Integer.getInteger("ironscope.storms", 100)) { Storm(first + it).run() }
    }
}

/** For each thread of a storm. */
private const val STEPS = 4_000
private const val STEPS_PER_COLLECTION = 250

private enum class Ending { VALUE, FAILURE, STOP }

/** One call of `awaitNative`. */
private class Attempt {
    @Volatile var task: Task? = null

    @Volatile var caller: Job? = null

    @Volatile var outcome: Result<ByteArray>? = null

    @Volatile var callerWasActive = false

    @Volatile var threw = false
    val registrations = AtomicInteger()

    /** The ending that the table has accepted from the test. */
    val accepted = AtomicReference<Ending>()

    fun verify() {
        val failure = outcome!!.exceptionOrNull()
        assertTrue(registrations.get() <= 1)
        when {
            threw -> assertIs<Boom>(failure)
            accepted.get() == Ending.VALUE -> assertContentEquals(task!!.result, outcome!!.getOrThrow())
            accepted.get() == Ending.FAILURE -> assertIs<NativeTaskException>(failure)
            failure is CancellationException -> assertFalse(callerWasActive, "a healthy caller was ended in silence")
            failure is NativeTaskException -> assertEquals(Ending.STOP, accepted.get())
            failure is IllegalStateException -> assertEquals(0, registrations.get())
            else -> assertIs<ScopeRejectedException>(failure)
        }
    }
}

/** The seed fixes each thread's choices, but not how the threads interleave. */
private class Storm(private val seed: Long) {
    private val root = DefaultCoroutineScope("root")
    private val scopes =
        AtomicReferenceArray(Array<CloseableCoroutineScope>(4) { DefaultCoroutineScope("first", root) })
    private val attempts = ConcurrentLinkedQueue<Attempt>()

    /** Recent attempts, which stay here after they have ended. */
    private val recent = AtomicReferenceArray<Attempt>(16)
    private val seen = ConcurrentHashMap.newKeySet<Status>()
    private val failures = ConcurrentLinkedQueue<Throwable>()

    /** Returns the answers that it has met. */
    fun run(): Set<Status> = try {
        val threads = List(4) { index ->
            val random = Random(seed * 4 + index)
            thread { runCatching { repeat(STEPS) { step(random) } }.onFailure(failures::add) }
        }
        threads.forEach(Thread::join)
        attempts.forEach { it.end(Ending.VALUE, Task::complete) }
        assertTrue(root.shutdownBlocking(PATIENCE.toJavaDuration()).terminated)
        failures.peek()?.let { throw it }
        awaitUntil("every caller has its outcome") { attempts.all { it.outcome != null } }
        attempts.forEach(Attempt::verify)
        seen
    } catch (failure: Throwable) {
        throw AssertionError("Failed with -Pironscope.seed=$seed", failure)
    }

    private fun step(random: Random) {
        // Paced by steps: paced by the clock, collections would starve these threads on a busy machine.
        if (random.nextInt(STEPS_PER_COLLECTION) == 0) System.gc()
        val slot = random.nextInt(scopes.length())
        val scope = scopes[slot]
        val attempt = recent[random.nextInt(recent.length())]
        when (random.nextInt(100)) {
            in 0..29 -> start(scope, random)
            in 30..74 -> attempt?.poke(random)
            in 75..84 -> attempt?.caller?.cancel()
            in 85..88 -> attempt?.task?.let { forge(it.api, random) }
            89 -> scope.close()
            90 -> scope.clearJobs()
            91 -> scope.shutdownAsync(Duration.ofMillis(random.nextLong(3)), Duration.ZERO)
            92 -> scope.dump().toString()
            else -> scopes.getAndSet(slot, newScope(random)).takeIf { random.nextInt(4) == 0 }?.close()
        }
    }

    private fun newScope(random: Random): CloseableCoroutineScope = when (random.nextInt(8)) {
        0 -> ThreadPoolCoroutineScope(1, "pool", root)
        1, 2 -> DefaultCoroutineScope("nested", scopes[random.nextInt(scopes.length())])
        else -> DefaultCoroutineScope("plain", root)
    }

    private fun start(owner: CloseableCoroutineScope, random: Random) {
        val attempt = Attempt().also(attempts::add)
        recent[random.nextInt(recent.length())] = attempt
        val outsiders = listOf(Dispatchers.Unconfined, Dispatchers.Default, NativeDispatchers.Default)
        val home = (outsiders.map(::CoroutineScope) + owner + scopes[0]).random(random)
        // Undispatched, so that the block runs on this thread, and may use its random numbers.
        attempt.caller = home.launch(start = CoroutineStart.UNDISPATCHED) {
            val outcome = runCatching {
                owner.awaitTask {
                    attempt.task = this
                    if (random.nextInt(8) == 0) attempt.poke(random)
                    if (random.nextInt(8) != 0) attempt.register(random, version = 1)
                    if (random.nextInt(4) == 0) attempt.poke(random)
                    attempt.threw = random.nextInt(16) == 0
                    if (attempt.threw) throw Boom()
                }
            }
            attempt.callerWasActive = isActive
            attempt.outcome = outcome
        }
    }

    private fun Attempt.poke(random: Random) {
        when (random.nextInt(8)) {
            0 -> register(random, version = random.nextInt(3))
            1 -> task?.let { seen += it.check() }
            2 -> end(Ending.FAILURE) { fail(1) }
            3 -> end(Ending.FAILURE, Task::completeNull)
            4 -> end(Ending.STOP, Task::stop)
            else -> end(Ending.VALUE, Task::complete)
        }
    }

    private fun Attempt.register(random: Random, version: Int) {
        val status = task?.register(Reaction.entries.random(random), version)?.also(seen::add)
        if (status == Status.OK) registrations.incrementAndGet()
    }

    private fun Attempt.end(ending: Ending, call: Task.() -> Status) {
        val status = task?.call()?.also(seen::add)
        if (status == Status.OK || status == Status.BAD_ARGUMENT) assertNull(accepted.getAndSet(ending), "ended twice")
    }

    private fun forge(api: Long, random: Random) {
        val handle = if (random.nextBoolean()) 0 else random.nextLong()
        val status = Task(api, handle).complete().also(seen::add)
        assertEquals(if (handle == 0L) Status.NULL_HANDLE else Status.STALE_HANDLE, status)
    }
}
