@file:OptIn(InternalCoroutinesApi::class, ExperimentalCoroutinesApi::class)

package dev.ironscope.internal

import kotlinx.coroutines.CancellableContinuation
import kotlinx.coroutines.CancellationException
import kotlinx.coroutines.CoroutineDispatcher
import kotlinx.coroutines.Delay
import kotlinx.coroutines.DisposableHandle
import kotlinx.coroutines.ExecutorCoroutineDispatcher
import kotlinx.coroutines.ExperimentalCoroutinesApi
import kotlinx.coroutines.InternalCoroutinesApi
import kotlinx.coroutines.Job
import java.util.concurrent.TimeUnit.MILLISECONDS
import kotlin.coroutines.Continuation
import kotlin.coroutines.ContinuationInterceptor
import kotlin.coroutines.CoroutineContext
import kotlin.coroutines.jvm.internal.CoroutineStackFrame

// Every use of kotlinx.coroutines' internal API is in this file. The tests run it on each supported version.

/** Gives a dispatcher the native timers for `delay` and `withTimeout`. */
internal interface NativeDelay : Delay {
    val timerCount: TimerCount?

    override fun scheduleResumeAfterDelay(timeMillis: Long, continuation: CancellableContinuation<Unit>) {
        val timer = DelayTimer(this as CoroutineDispatcher, continuation)
        timer.start(MILLISECONDS.toNanos(timeMillis))
        continuation.invokeOnCancellation(timer)
    }

    override fun invokeOnTimeout(timeMillis: Long, block: Runnable, context: CoroutineContext): DisposableHandle =
        TimeoutTimer(timerCount, block).also { it.start(MILLISECONDS.toNanos(timeMillis)) }
}

/** A dispatcher that may have a quicker way for `yield`. */
internal abstract class YieldingDispatcher : ExecutorCoroutineDispatcher() {
    abstract fun tryYield(block: Runnable): Boolean

    final override fun dispatchYield(context: CoroutineContext, block: Runnable) {
        if (!tryYield(block)) dispatch(context, block)
    }
}

/** When due, it goes onto its pool's queue, and resumes the coroutine from there. */
private class DelayTimer(
    private val dispatcher: CoroutineDispatcher,
    private val continuation: CancellableContinuation<Unit>,
) : Timer(),
    CoroutineTask,
    (Throwable?) -> Unit {
    override val count get() = (dispatcher as NativeDelay).timerCount
    override val context get() = continuation.context

    override fun fire() = dispatcher.dispatch(context, this)

    override fun run() = with(continuation) { dispatcher.resumeUndispatched(Unit) }

    override fun invoke(cause: Throwable?) = cancel()
}

/** When due, it runs on a thread that neither keeps time nor belongs to the pool, whose workers may all be blocked. */
internal class TimeoutTimer(override val count: TimerCount?, private val block: Runnable) :
    Timer(),
    DisposableHandle {
    override fun fire() {
        SharedPools.handlers.submit(block)
    }

    override fun dispose() = cancel()
}

/** Calls [handler] as soon as this job is cancelled, not when it has completed; or with null if it never is. */
internal fun Job.onCancelling(handler: (Throwable?) -> Unit): DisposableHandle =
    invokeOnCompletion(onCancelling = true, invokeImmediately = true, handler)

/** What a coroutine of this job, which is no longer active, meets at its next suspension. */
internal fun Job.cancellation(): CancellationException = getCancellationException()

/** Whether this job is a `withContext`, `coroutineScope` or the like, which runs as part of its caller. */
internal val Job.isScoped: Boolean get() = this is CoroutineStackFrame

/** Whether this is the event loop of a `runBlocking`, whose thread waits for the coroutines on it. */
internal val ContinuationInterceptor.blocksItsThread: Boolean get() = javaClass.simpleName == "BlockingEventLoop"

/** This job and those whose cancellation reaches it. */
internal fun Job.ancestry(): Sequence<Job> = generateSequence(this) { it.parent }

/** This job and all that wait for it: its ancestors, and callers that `withContext(NonCancellable)` cut off. */
internal fun Job.lineage(): Set<Job> {
    val found = LinkedHashSet<Job>()
    val pending = arrayListOf(this)
    while (pending.isNotEmpty()) {
        val job = pending.removeAt(pending.size - 1)
        if (!found.add(job)) continue
        ((job as? CoroutineStackFrame)?.callerFrame as? Continuation<*>)?.context?.get(Job)?.let(pending::add)
        job.parent?.let(pending::add)
    }
    return found
}
