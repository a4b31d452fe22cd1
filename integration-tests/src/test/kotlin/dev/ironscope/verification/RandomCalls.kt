package dev.ironscope.verification

import dev.ironscope.CloseableCoroutineScope
import dev.ironscope.ScopeRejectedException
import dev.ironscope.newFixedThreadPoolContext
import dev.ironscope.poolMetrics
import dev.ironscope.tests.support.awaitUntil
import dev.ironscope.withCancelAction
import kotlinx.coroutines.CancellationException
import kotlinx.coroutines.CoroutineDispatcher
import kotlinx.coroutines.CoroutineScope
import kotlinx.coroutines.ExecutorCoroutineDispatcher
import kotlinx.coroutines.Job
import kotlinx.coroutines.NonCancellable
import kotlinx.coroutines.awaitCancellation
import kotlinx.coroutines.cancel
import kotlinx.coroutines.cancelChildren
import kotlinx.coroutines.delay
import kotlinx.coroutines.job
import kotlinx.coroutines.launch
import kotlinx.coroutines.withContext
import kotlinx.coroutines.withTimeout
import kotlinx.coroutines.withTimeoutOrNull
import kotlinx.coroutines.yield
import java.lang.ref.WeakReference
import java.time.Duration
import java.util.concurrent.CompletableFuture
import java.util.concurrent.ConcurrentHashMap
import java.util.concurrent.ConcurrentLinkedQueue
import java.util.concurrent.RejectedExecutionException
import java.util.concurrent.atomic.AtomicLong
import java.util.concurrent.atomic.AtomicReferenceArray
import kotlin.coroutines.ContinuationInterceptor
import kotlin.coroutines.EmptyCoroutineContext
import kotlin.random.Random
import kotlin.test.assertFailsWith
import kotlin.time.Duration.Companion.hours
import kotlin.time.Duration.Companion.milliseconds

private const val SLOTS = 12
private const val MAX_UNFINISHED = 2_000
private val TEXTS =
    listOf("plain", "", "nul\u0000", "lone \ud800", "\udc00 first", "pair \ud83d\ude00", "x".repeat(70_000))

/**
 * Makes any public call on scopes and dispatchers that other threads are meanwhile closing or dropping, and keeps
 * account: whatever is accepted must end exactly once. A scope with no other parent gets [root], if there is one.
 */
class RandomCalls(private val root: CloseableCoroutineScope? = null) {
    private val scopes = AtomicReferenceArray<CloseableCoroutineScope?>(SLOTS)
    private val dispatchers = AtomicReferenceArray<CoroutineDispatcher?>(SLOTS)
    private val unfinished = ConcurrentHashMap<Long, String>()
    private val faults = ConcurrentLinkedQueue<Throwable>()
    private val made = ConcurrentLinkedQueue<WeakReference<AutoCloseable>>()
    private val numbers = AtomicLong()

    /** How many jobs, tasks and futures there have been. */
    val accounted: Long get() = numbers.get()

    init {
        Thread.setDefaultUncaughtExceptionHandler { _, failure ->
            faults += failure
            failure.printStackTrace()
        }
    }

    fun call(random: Random) {
        if (unfinished.size > MAX_UNFINISHED) awaitUntil("work ends") { unfinished.size < MAX_UNFINISHED / 2 }
        anyCall(random)
    }

    /** Once no thread is in [call]: waits for all work, drops every scope and dispatcher, and closes those that stay. */
    fun finish() {
        runCatching { awaitUntil("all work has ended") { unfinished.isEmpty() } }.onFailure {
            faults += AssertionError("Never ended: ${unfinished.values.groupingBy { it }.eachCount()}")
        }
        for (slot in 0..<SLOTS) {
            replace(slot, null)
            dispatchers[slot] = null
        }
        // HotSpot may keep a thread's last exception, so a worker can keep its own forgotten pool reachable.
        System.gc()
        generateSequence(made::poll).forEach { it.get()?.close() }
        faults.peek()?.let { throw AssertionError("${faults.size} faults", it) }
    }

    private fun anyCall(random: Random) {
        val slot = random.nextInt(SLOTS)
        val scope = scopes[slot] ?: return replace(slot, newScope(random))
        val dispatcher = dispatchers[slot] ?: scope.coroutineContext[ContinuationInterceptor] as CoroutineDispatcher
        val short = Duration.ofMillis(random.nextLong(3))
        when (random.nextInt(80)) {
            in 0..7 -> replace(slot, newScope(random))
            8 -> scope.close()
            9 -> scope.clearJobs(CancellationException(TEXTS.random(random)))
            10 -> if (random.nextBoolean()) scope.cancel() else scope.coroutineContext.cancelChildren()
            11 -> track("shutdownAsync", scope.shutdownAsync(short, short), random)
            12 -> if (random.nextInt(4) == 0) scope.shutdownBlocking(short, short)
            13 -> scope.dump().toString()
            14 -> listOf(scope.metrics(), scope.scopeClosed, scope.scopeCancelled, dispatcher.poolMetrics()).toString()
            15 -> dispatchers[slot] = newFixedThreadPoolContext(1 + random.nextInt(3), "fixed").also(::note)
            16 -> dispatchers[slot] = dispatcher.limitedParallelism(1 + random.nextInt(2))
            17, 18 -> dispatchers[slot] = null
            19 -> (dispatchers[slot] as? ExecutorCoroutineDispatcher)?.close()
            in 20..29 -> (dispatcher as? ExecutorCoroutineDispatcher)?.let { execute(it, random.fork()) }
            in 30..35 -> track("offloadAsync", scope.offloadAsync { 1 }, random)
            in 36..45 -> launch(CoroutineScope(dispatcher), scope, random)
            else -> launch(scope, scopes[random.nextInt(SLOTS)] ?: scope, random)
        }
    }

    /** A parent keeps its open children, so only those without one can be left to the collector. */
    private fun replace(slot: Int, scope: CloseableCoroutineScope?) {
        val old = scopes.getAndSet(slot, scope)
        if (root != null) old?.close()
    }

    private fun newScope(random: Random): CloseableCoroutineScope {
        val parent = scopes[random.nextInt(SLOTS)]?.takeIf { random.nextInt(3) == 0 }
        val job = scopes[random.nextInt(SLOTS)]?.coroutineContext?.job?.takeIf { random.nextInt(8) == 0 }
        val name = TEXTS.random(random).take(300)
        return scopeOfKind(random.nextInt(), name, parent ?: root, job ?: EmptyCoroutineContext).also(::note)
    }

    private fun note(closeable: AutoCloseable) {
        made += WeakReference(closeable)
    }

    private fun execute(dispatcher: ExecutorCoroutineDispatcher, random: Random) {
        val end = begin("execute")
        try {
            dispatcher.executor.execute {
                if (random.nextInt(8) == 0) assertFailsWith<IllegalStateException> { Thread.currentThread().run() }
                if (random.nextBoolean()) anyCall(random) else Thread.currentThread().interrupt()
                end()
            }
        } catch (_: RejectedExecutionException) {
            end()
        }
    }

    private fun launch(scope: CoroutineScope, other: CloseableCoroutineScope, random: Random) {
        val own = random.fork()
        val kind = random.nextInt(10)
        val end = begin("job of kind $kind")
        val job: Job = scope.launch {
            try {
                body(kind, other, own)
            } catch (_: ScopeRejectedException) {
                // The other scope may be closed.
            } finally {
                if (own.nextInt(4) == 0) withContext(NonCancellable) { delay(1) }
            }
        }
        job.invokeOnCompletion { end() }
        if (random.nextInt(8) == 0) job.cancel()
    }

    private suspend fun CoroutineScope.body(kind: Int, other: CloseableCoroutineScope, random: Random) {
        when (kind) {
            0 -> repeat(random.nextInt(300)) { yield() }
            1 -> withTimeout(1.hours) { delay(random.nextLong(5)) }
            2 -> withTimeoutOrNull(random.nextLong(5)) { awaitCancellation() }
            3 -> other.offload { anyCall(random.fork()) }
            4 -> withTimeoutOrNull(1) { other.offload(random.nextBoolean(), {}) { Thread.sleep(2) } }
            5 -> withTimeoutOrNull(1) { other.offload { withCancelAction({}) { Thread.sleep(2) } } }
            6 -> withContext(other.coroutineContext.minusKey(Job)) { delay(1) }
            7 -> repeat(random.nextInt(50)) { begin("child").let { end -> launch {}.invokeOnCompletion { end() } } }
            8 if random.nextInt(8) == 0 -> other.shutdown(2.milliseconds, 2.milliseconds)
            else -> anyCall(random)
        }
    }

    private fun track(what: String, future: CompletableFuture<*>, random: Random) {
        val end = begin(what)
        future.whenComplete { _, failure ->
            if (failure != null && failure !is ScopeRejectedException && failure !is CancellationException) {
                faults += failure
            }
            end()
        }
        if (random.nextInt(4) == 0) future.cancel(random.nextBoolean())
    }

    private fun begin(what: String): () -> Unit {
        val number = numbers.incrementAndGet()
        unfinished[number] = what
        return { if (unfinished.remove(number) == null) faults += AssertionError("$what ended twice") }
    }

    private fun Random.fork() = Random(nextLong())
}
