package dev.ironscope.internal

import dev.ironscope.ScopeRejectedException
import dev.ironscope.ScopeRejectedException.Reason

/** What a caller gets when this scope refuses or stops its work. */
internal fun ScopeNode.rejection(reason: Reason, cause: Throwable?): ScopeRejectedException {
    val why = when (reason) {
        Reason.CLOSED -> if (scope.scopeClosed) "is closed" else "is cancelled"
        Reason.SHUTTING_DOWN -> "is shutting down"
        Reason.QUEUE_FULL -> "has its limit of $maxCalls running and queued calls"
    }
    return ScopeRejectedException("Scope ${quote(name)} $why", reason, cause)
}
