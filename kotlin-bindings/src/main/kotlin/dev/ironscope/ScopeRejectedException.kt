package dev.ironscope

import java.util.concurrent.RejectedExecutionException

/**
 * A scope would not run a call, or stopped it. The message names the scope.
 *
 * This is no `CancellationException`, which would end a healthy caller in silence.
 */
public class ScopeRejectedException internal constructor(
    message: String,
    public val reason: Reason,
    cause: Throwable?,
) : RejectedExecutionException(message, cause) {
    /** Why the scope said no. */
    public enum class Reason {
        /** It is closed or cancelled. */
        CLOSED,

        /** It is draining, and the caller is not part of the work that it has accepted. */
        SHUTTING_DOWN,

        /** It has as many calls as its queue limit allows. A later call may succeed. */
        QUEUE_FULL,
    }
}
