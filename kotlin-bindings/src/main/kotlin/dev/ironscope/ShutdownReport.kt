package dev.ironscope

import dev.ironscope.internal.flatten
import dev.ironscope.internal.workLines

/** How a shutdown went. A caller inside the tree is left out of it. */
public class ShutdownReport internal constructor(
    /** The work that was unfinished when its scope was closed or cancelled during the shutdown. */
    public val cancelled: List<WorkGroup>,
    /** The tree as it stood when the time for cleanup ran out; null if all had ended. */
    public val remains: ScopeSnapshot?,
) {
    /** Whether all work and all owned threads have ended. */
    @get:JvmName("isTerminated")
    public val terminated: Boolean get() = remains == null

    /** Whether all has ended and nothing had to be cancelled. */
    public val isClean: Boolean get() = terminated && cancelled.isEmpty()

    /** The work in [remains]. */
    public val stillRunning: List<WorkGroup> get() = remains?.flatten()?.flatMap { it.work }?.toList().orEmpty()

    override fun toString(): String = buildString {
        append(
            if (isClean) {
                "Shutdown was clean"
            } else if (terminated) {
                "Shutdown ended"
            } else {
                "Shutdown did not end"
            },
        )
        if (cancelled.isNotEmpty()) append("\nCancelled:")
        workLines(cancelled, WorkGroup::toString).forEach { append("\n  ").append(it) }
        if (remains != null) append("\nStill running:\n").append(remains.toString().prependIndent("  "))
    }
}
