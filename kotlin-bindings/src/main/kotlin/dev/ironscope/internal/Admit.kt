package dev.ironscope.internal

import dev.ironscope.ScopeRejectedException.Reason
import dev.ironscope.ScopeSnapshot.State
import kotlinx.coroutines.CancellationException
import kotlinx.coroutines.CoroutineScope
import kotlinx.coroutines.CoroutineStart
import kotlinx.coroutines.Job
import kotlinx.coroutines.NonCancellable
import kotlinx.coroutines.coroutineScope
import kotlinx.coroutines.currentCoroutineContext
import kotlinx.coroutines.ensureActive
import kotlinx.coroutines.isActive
import kotlinx.coroutines.job
import kotlinx.coroutines.launch
import kotlinx.coroutines.withContext
import kotlin.coroutines.CoroutineContext

/** A job has one parent, here the scope. The caller gets the rest of a parent's part: it cancels, waits and throws. */
internal suspend fun <T> ScopeNode.admit(block: suspend CoroutineScope.() -> T): T {
    val context = currentCoroutineContext()
    val caller = context[Job]
    context.ensureActive()
    adoptSubclassJob()
    if (owns(context)) return coroutineScope(block)
    if (!undisturbed && state != State.OPEN) throw refusal(context, null)

    var outcome: Result<T>? = null
    val work = scope.launch(context.minusKey(Job), CoroutineStart.UNDISPATCHED) {
        // An undispatched start runs even a job that the scope has refused.
        if (!isActive) return@launch
        val self = coroutineContext.job
        val hook = caller?.onCancelling { self.cancel(caller.cancellation()) }
        outcome = runCatching { coroutineScope(block) }
        hook?.dispose()
    }
    if (!work.isCompleted) withContext(NonCancellable) { work.join() }

    return (outcome ?: throw refusal(context, null)).getOrElse { failure ->
        val byScope = failure is CancellationException && work.isCancelled && caller?.isCancelled != true
        throw if (byScope) refusal(context, failure) else failure
    }
}

private fun ScopeNode.refusal(caller: CoroutineContext, cause: Throwable?): Throwable =
    rejection(caller, if (state == State.DRAINING) Reason.SHUTTING_DOWN else Reason.CLOSED, cause)
