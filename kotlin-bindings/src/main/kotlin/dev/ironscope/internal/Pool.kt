package dev.ironscope.internal

import dev.ironscope.PoolMetrics
import java.lang.ref.Cleaner
import java.lang.ref.Reference
import java.time.Duration
import java.util.concurrent.atomic.AtomicInteger
import java.util.concurrent.atomic.AtomicLong
import java.util.concurrent.atomic.AtomicReference
import java.util.concurrent.atomic.AtomicReferenceArray
import java.util.concurrent.locks.LockSupport

/** `MAX_THREADS` in the engine. */
internal const val MAX_POOL_SIZE = 4096

/** `WATCH_PERIOD` in the engine. */
private const val WATCH_PERIOD_NANOS = 100_000_000L
private const val WAKE = 1
private const val START = 2
private const val WATCH = 3
private const val ENDED = -1
private const val STALLED = 1 shl 30
private const val DEFAULT = -1L

private val stripesTaken = AtomicInteger()

@Volatile private var workerLoaded = false

/**
 * The threads and tasks of one native pool. It carries out the scheduler's signals and decides nothing.
 *
 * Its workers keep it reachable, so it must not refer to its dispatcher or scope: those are freed when unreachable.
 *
 * A [shared] pool lets idle threads retire, and is never ended.
 */
internal class Pool(val name: String, val size: Int, val shared: Boolean, briskPaceNanos: Long = DEFAULT) {
    @JvmField val tickets = Tickets(name)

    @JvmField val timers = TimerCount()
    val firstStripe: Int = stripesTaken.getAndAdd(size)
    val refused = AtomicLong()

    /** The id of the scope that owns this pool, if one does. */
    @Volatile var owner = 0L

    /** What ends this pool if it is never closed. */
    @Volatile var safetyNet: Cleaner.Cleanable? = null

    private val loader = if (shared) Pool::class.java.classLoader else Thread.currentThread().contextClassLoader
    private val stallNanos = Settings.stallNanos
    private val workers = AtomicReferenceArray<Worker>(size)
    private val watch = Watch()
    private val handle: Long

    /** It refers to the scope, so it is dropped once it is due. */
    private val onEnded = AtomicReference<Runnable>()

    @Volatile private var endRequested = false

    @Volatile private var refusalLogged = false

    init {
        NativeLoader.load()
        handle = Native.newPool(size, Settings.cores, if (shared) Settings.keepAliveNanos else DEFAULT, briskPaceNanos)
        freeWhenUnreachable(this, handle)
        if (!workerLoaded) {
            // A dispatch that must start a worker cannot count on the stack or the heap for loading its classes.
            newWorker(0)
            workerLoaded = true
        }
    }

    val isEnding: Boolean get() = native { Native.isEnding(it) }

    /** Queues a task. Returns false if the pool has ended. */
    fun submit(task: Runnable): Boolean {
        val thread = Thread.currentThread()
        return if (thread is Worker && thread.pool === this) thread.submit(task) else submitFromOutside(task, thread)
    }

    /** Queues a coroutine that yields, if that can be done the quick way. */
    fun tryYield(task: Runnable): Boolean {
        val thread = Thread.currentThread()
        return thread is Worker && thread.pool === this && !endRequested && thread.tryYield(task)
    }

    fun submitFromOutside(task: Runnable, thread: Thread): Boolean {
        val ticket = tickets.issue(task, stripeOf(thread))
        return submitting(ticket) { native { Native.submit(it, ticket) } }
    }

    /** If [call] throws, it has not queued the ticket. */
    inline fun submitting(ticket: Int, call: () -> Int): Boolean {
        val outcome = try {
            call()
        } catch (failure: Throwable) {
            tickets.revoke(ticket)
            throw failure
        }
        return outcome == 0 || submitted(ticket, outcome)
    }

    fun submitted(ticket: Int, outcome: Int): Boolean {
        if (outcome == ENDED) tickets.revoke(ticket) else signal(outcome)
        return outcome != ENDED
    }

    /** Never throws: a task is queued by now, so the scheduler must hear of a signal that was not carried out. */
    fun signal(signal: Int) {
        if (!carryOut(signal)) recover(signal)
    }

    fun enlist(slot: Int): Long = native { Native.newWorker(it, slot) }

    fun startFailed(worker: Worker, failure: Throwable) {
        workers.set(worker.slot, null)
        logRefusal(failure)
        recover(worker.slot shl 2 or START)
    }

    fun left(worker: Worker, last: Boolean) {
        if (shared) workers.compareAndSet(worker.slot, worker, null)
        if (!last || onEnded.get() == null) return
        // Only another thread can see this one dead.
        SharedPools.handlers.submit {
            threads().forEach { it.join() }
            onEnded.getAndSet(null)?.run()
        }
    }

    /** Refuses new tasks and lets the threads end. [onEnded] runs when none is alive. */
    fun end(onEnded: Runnable? = null) {
        if (onEnded != null) this.onEnded.set(onEnded)
        endRequested = true
        val ended = native { Native.endPool(it) }
        for (slot in 0..<size) LockSupport.unpark(workers.get(slot))
        safetyNet?.clean()
        if (ended) this.onEnded.getAndSet(null)?.run()
    }

    fun threads(): List<Worker> = (0..<size).mapNotNull(workers::get)

    fun metrics(): PoolMetrics {
        val (threads, busy, queued, wait, finished) = native { Native.poolStats(it) }
        return PoolMetrics(
            name = name,
            maxThreads = size,
            threads = threads.toInt(),
            busyThreads = busy.toInt(),
            queuedTasks = queued,
            queueWait = Duration.ofNanos(wait),
            completedTasks = finished,
            refusedTasks = refused.get(),
            liveTimers = timers.sum(),
        )
    }

    override fun toString(): String = "pool ${quote(name)}"

    private fun carryOut(signal: Int): Boolean = try {
        when (signal and 3) {
            WAKE -> LockSupport.unpark(workers.get(signal ushr 2))
            START -> start(signal ushr 2)
            else -> watch.start(WATCH_PERIOD_NANOS)
        }
        true
    } catch (failure: Throwable) {
        if (signal and 3 == START) logRefusal(failure)
        false
    }

    private fun newWorker(slot: Int) = withoutCallers { Worker(this, slot, loader) }

    private fun start(slot: Int) {
        val worker = newWorker(slot)
        workers.set(slot, worker)
        worker.start()
    }

    /**
     * The watch tries a failed signal again. If there is no thread for the watch either, and no worker that will come
     * to the tasks, only this thread is left to try. It does so until the pool counts as stalled.
     */
    private fun recover(failed: Int) {
        val since = System.nanoTime()
        var signal = failed
        do {
            signal = if (signal == WATCH && !hasLiveWorker() && System.nanoTime() - since < stallNanos) {
                pauseBeforeRetry()
                native { Native.watch(it, Long.MAX_VALUE) }
            } else {
                native { Native.signalFailed(it, signal) }
            }
        } while (signal != 0 && !carryOut(signal))
    }

    private fun hasLiveWorker(): Boolean {
        for (slot in 0..<size) if (workers.get(slot)?.isAlive == true) return true
        return false
    }

    private fun logRefusal(failure: Throwable) {
        try {
            if (refusalLogged || failure is StackOverflowError) return
            refusalLogged = true
            logWarning("The system refused a thread for $this. Its tasks wait, and it keeps trying.", failure)
        } catch (_: Throwable) {
            // Logging needs the memory that has just run out. So may the first use of any class.
            refusalLogged = false
        }
    }

    /** The only way to the handle, which must not be freed during the call. */
    private inline fun <T> native(call: (Long) -> T): T {
        val result = call(handle)
        Reference.reachabilityFence(this)
        return result
    }

    private inner class Watch : Timer() {
        override fun fire() {
            val outcome = native { Native.watch(it, stallNanos) }
            (outcome and STALLED.inv()).let { if (it != 0) signal(it) }
            try {
                if (outcome and STALLED != 0) SharedPools.elastic.submit { logWarning(stallText(this@Pool)) }
            } catch (_: OutOfMemoryError) {
                // A retry would start a second watch.
            }
        }
    }
}
