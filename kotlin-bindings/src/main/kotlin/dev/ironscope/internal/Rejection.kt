package dev.ironscope.internal

import dev.ironscope.ScopeRejectedException
import dev.ironscope.ScopeRejectedException.Reason
import kotlinx.coroutines.CancellationException
import kotlinx.coroutines.Job
import kotlin.coroutines.CoroutineContext

/** What a caller gets when this scope refuses or stops its work. */
internal fun ScopeNode.rejection(caller: CoroutineContext, reason: Reason, cause: Throwable?): Throwable {
    // A caller that goes down with this scope is cancelled, not failed, even if its own notice has yet to come.
    val job = caller[Job]
    job?.let(family::cancelledOwnerOf)?.let { owner ->
        val doom = owner.cause ?: this.cause ?: ScopeCancellation(owner.name, "was cancelled")
        reporting { job.cancel(doom) }
        return if (cause == null || cause === doom) doom else CancellationException(doom.message, cause)
    }
    val why = when (reason) {
        Reason.CLOSED -> if (scope.scopeClosed) "is closed" else "is cancelled"
        Reason.SHUTTING_DOWN -> "is shutting down"
        Reason.QUEUE_FULL if calls.isClogged -> "is stuck, with $MAX_HUSKS cancelled calls in its queue"
        Reason.QUEUE_FULL -> "has its limit of $maxCalls running and queued calls"
    }
    return ScopeRejectedException("Scope ${quote(name)} $why", reason, cause)
}

/** Why a scope's jobs were cancelled, if the user gave no cause. Where it was made says nothing, so it has no trace. */
internal class ScopeCancellation(private val scope: String, private val event: String) : CancellationException(null) {
    override val message: String get() = "Scope ${quote(scope)} $event"

    override fun fillInStackTrace(): Throwable = this
}
