package dev.ironscope.internal

import dev.ironscope.ScopeRejectedException
import dev.ironscope.ScopeRejectedException.Reason
import dev.ironscope.ScopeSnapshot
import dev.ironscope.WorkGroup
import kotlinx.coroutines.CancellationException
import kotlinx.coroutines.Job
import java.util.concurrent.atomic.AtomicIntegerFieldUpdater
import kotlin.coroutines.Continuation
import kotlin.coroutines.CoroutineContext
import kotlin.coroutines.EmptyCoroutineContext

private const val QUEUED = 1
private const val RUNNING = 2
private const val RETURNED = 4
private const val DONE = 8
private const val CANCELLED = 16
private const val LEFT = 32

/** It counts against the tree's limit, until it has returned. */
private const val ADMITTED = 64

/** It holds its node, until it is done. */
private const val HELD = 128
private const val EXCUSED = 256

/**
 * One offloaded block. Its bits are only ever set, each by an atomic step that picks one winner:
 *
 * ```text
 *   new ──► QUEUED ──► RUNNING ──► RETURNED ──► DONE       DONE: the outcome has been handed over
 *    │        │           │ cancel: CANCELLED, and LEFT if the caller does not wait
 *    └────────┴── cancel or refusal: CANCELLED, RETURNED and DONE at once; the block never runs
 * ```
 *
 * Whoever sets RETURNED or LEFT first on a queued call resumes the caller. A canceller holds the call's monitor while
 * it interrupts, and the worker passes through that monitor before it goes on, so no interrupt reaches the next task.
 */
internal class Call<T>(
    private val node: ScopeNode,
    override var context: CoroutineContext,
    private var block: (() -> T)?,
    private var onLateResult: ((Result<T>) -> Unit)?,
    private var interrupt: Boolean,
) : CoroutineTask,
    (Throwable?) -> Unit {
    @JvmField @Volatile
    var state = 0
    private var caller: Continuation<T>? = null

    /** Found by the caller, whose core has its context in cache. */
    private var threadElements = context.threadElements()
    private var cancellation: Cancellation? = null

    var thread: Thread? = null
        private set

    // For Calls.
    @JvmField var stripe: Calls.Stripe? = null

    @JvmField var older: Call<*>? = null

    @JvmField var newer: Call<*>? = null

    /** How it shows in a dump; null while it may yet be refused, and when it is done. */
    val status: WorkGroup.State?
        get() = state.let {
            when {
                it has DONE || !(it has QUEUED) -> null
                it has LEFT -> WorkGroup.State.LEFT_BEHIND
                it has CANCELLED -> WorkGroup.State.CANCELLING
                it has RUNNING -> WorkGroup.State.ACTIVE
                else -> WorkGroup.State.QUEUED
            }
        }

    /** Whether its block has begun and not yet returned. */
    val isRunning: Boolean get() = state and (RUNNING or RETURNED) == RUNNING

    /** Joins the scope, or throws. [leave] must follow either way. */
    fun enter() {
        node.calls.add(this)
        // The node clears this flag before it lists its calls, so it finds this one or this one finds it cleared.
        if (node.undisturbed && node.maxCalls == Int.MAX_VALUE) return
        if (node.maxCalls != Int.MAX_VALUE && node.calls.isClogged) throw rejection(Reason.QUEUE_FULL, null)
        var refusal = Native.beginCall(node.id, accepted = false)
        if (refusal != 0 && isAcceptedWork()) refusal = Native.beginCall(node.id, accepted = true)
        if (refusal != 0) throw rejection(Reason.entries[refusal - 1], null)
        if (!set(ADMITTED, unless = RETURNED)) node.family.follow(Native.endCall(node.id))
        if (!node.undisturbed) holdNode()
    }

    /** Queues the block, whose outcome then goes to [caller]. Throws instead if the call is cancelled already. */
    fun start(caller: Continuation<T>) {
        this.caller = caller
        if (!set(QUEUED, unless = RETURNED)) throw failureFor(synchronized(this) { cancellation!! }, null)
        try {
            node.calls.dispatch(this, node.scope)
        } catch (failure: Throwable) {
            // If someone else has the call by now, they resume the caller.
            if (withdraw()) throw failure
        }
    }

    /** The caller has its outcome, or never got as far as queueing the call. */
    fun leave() {
        withdraw()
        if (!(state has LEFT)) node.calls.remove(this)
        if (state has RUNNING) return
        // It may sit in a stuck pool's queue for long yet, and must not keep its request alive there.
        block = null
        onLateResult = null
        caller = null
        cancellation = null
        threadElements = null
        context = EmptyCoroutineContext
    }

    override fun run() {
        thread = Thread.currentThread()
        if (!set(RUNNING, unless = RETURNED)) return node.calls.discarded()
        var result = runCatching { withThreadContext(threadElements, context, block!!) }
        val simple = onLateResult == null && caller !is CallFuture<*>
        val before = add(if (simple) RETURNED or DONE else RETURNED)
        if (before has CANCELLED) result = afterCancellation(result)
        if (before has ADMITTED) node.family.follow(Native.endCall(node.id))
        when {
            simple -> releaseNode(before)

            before has LEFT -> return handOverLate(result)

            // A shutdown waits until a future is complete, but not for a coroutine, which may resume right here.
            caller !is CallFuture<*> -> releaseNode(add(DONE))
        }
        caller!!.resumeWith(result)
        if (caller is CallFuture<*>) releaseNode(add(DONE))
    }

    /** The caller's job is no longer active. */
    override fun invoke(cause: Throwable?) {
        context[Job]?.let { cancel(it.cancellation(), byOwner = false) }
    }

    fun cancel(cause: CancellationException, byOwner: Boolean, interrupt: Boolean = false) {
        val cancellation: Cancellation
        val withdrawn: Boolean
        val left: Boolean
        synchronized(this) {
            if (state has (CANCELLED or RETURNED)) return
            cancellation = (this.cancellation ?: Cancellation()).also { this.cancellation = it }
            cancellation.cause = cause
            cancellation.byOwner = byOwner
            this.interrupt = this.interrupt || interrupt
            withdrawn = set(CANCELLED or RETURNED or DONE, unless = RUNNING or RETURNED)
            left = !withdrawn && stopRunning(cancellation)
        }
        if (withdrawn && state has QUEUED) node.calls.withdrawn()
        if (withdrawn) giveBack()
        if (left || (withdrawn && state has QUEUED)) caller!!.resumeWith(Result.failure(failureFor(cancellation, null)))
    }

    fun holdNode() {
        if (!(state has (HELD or DONE)) && Native.hold(node.id) && !set(HELD, unless = HELD or DONE)) node.release()
    }

    /** This running call is about to wait for a shutdown, which must therefore not wait for it. */
    fun excuse() {
        holdNode()
        // Only the hold can be excused, so the call stops counting against the limit.
        if (state has ADMITTED && STATE.getAndUpdate(this) { it and ADMITTED.inv() } has ADMITTED) {
            node.family.follow(Native.endCall(node.id))
        }
        if (state has HELD && set(EXCUSED, unless = EXCUSED)) node.family.follow(Native.excuse(node.id))
    }

    fun isWithin(scope: ScopeNode): Boolean = node.isWithin(scope)

    fun <R> withCancelAction(action: Runnable, block: () -> R): R {
        val guard = CancelAction(action, node, context)
        val cancellation = synchronized(this) { cancellation ?: Cancellation().also { cancellation = it } }
        val added = synchronized(this) { !(state has CANCELLED) && cancellation.actions.add(guard) }
        if (!added) throw failureFor(cancellation, null)
        try {
            return block()
        } finally {
            synchronized(this) { cancellation.actions -= guard }
            guard.awaitIfStarted()
        }
    }

    /** Returns whether the call is now left behind. */
    private fun stopRunning(cancellation: Cancellation): Boolean {
        val leave = onLateResult != null
        if (!set(if (leave) CANCELLED or LEFT else CANCELLED, unless = RETURNED)) return false
        if (leave) node.calls.leftBehind.incrementAndGet()
        cancellation.actionsRan = cancellation.actions.onEach { it.start() }.isNotEmpty()
        if (interrupt) thread!!.interrupt()
        return leave
    }

    /** Java's calls have no job to tell by, so for them it counts what this thread is working on. */
    private fun isAcceptedWork(): Boolean {
        if (node.owns(context)) return true
        if (context[Job] != null || node.state != ScopeSnapshot.State.DRAINING) return false
        val task = currentTask() ?: return false
        return (task is Call<*> && task.status != null && task.isWithin(node)) ||
            task.coroutine?.let(node::owns) == true
    }

    private fun withdraw() = set(RETURNED or DONE, unless = RUNNING or RETURNED).also { if (it) giveBack() }

    /** For a call that will never run. */
    private fun giveBack() {
        if (state has ADMITTED) node.family.follow(Native.endCall(node.id))
        releaseNode(state)
    }

    private fun releaseNode(state: Int) {
        if (state has HELD) node.release(excused = state has EXCUSED)
    }

    private fun afterCancellation(result: Result<T>): Result<T> {
        val cancellation = synchronized(this) { cancellation!! }
        if (interrupt) Thread.interrupted()
        val failure = result.exceptionOrNull()
        val provoked = failure is Exception && (cancellation.actionsRan || (interrupt && failure.stemsFromInterrupt()))
        return if (provoked) Result.failure(failureFor(cancellation, failure)) else result
    }

    private fun handOverLate(result: Result<T>) {
        node.reporting { withThreadContext(threadElements, context) { onLateResult!!(result) } }
        node.calls.remove(this)
        node.calls.leftBehind.decrementAndGet()
        releaseNode(add(DONE))
    }

    private fun failureFor(cancellation: Cancellation, provoked: Throwable?): Throwable = when {
        cancellation.byOwner -> rejection(Reason.CLOSED, provoked ?: cancellation.cause)
        provoked == null -> cancellation.cause
        else -> CancellationException(cancellation.cause.message, provoked)
    }

    private fun rejection(reason: Reason, cause: Throwable?): Throwable = node.rejection(context, reason, cause)
        .also { if (it is ScopeRejectedException && !(state has RUNNING)) node.calls.refused.incrementAndGet() }

    private fun set(bits: Int, unless: Int): Boolean {
        while (true) {
            val seen = state
            if (seen has unless) return false
            if (STATE.compareAndSet(this, seen, seen or bits)) return true
        }
    }

    /** Sets bits that only this thread sets, and returns the state before. */
    private fun add(bits: Int): Int = STATE.getAndAdd(this, bits)

    private companion object {
        val STATE: AtomicIntegerFieldUpdater<Call<*>> = AtomicIntegerFieldUpdater.newUpdater(Call::class.java, "state")

        infix fun Int.has(bits: Int) = this and bits != 0
    }
}
