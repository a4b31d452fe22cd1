package dev.ironscope

import dev.ironscope.internal.describe
import dev.ironscope.internal.quote
import java.time.Duration

/** One scope's figures. */
public class ScopeMetrics internal constructor(
    public val name: String,
    /** The native pool that the scope runs on, if any. A shared pool's figures cover all its scopes. */
    public val pool: PoolMetrics?,
    /** Offloaded calls that are queued or running, those left behind included. */
    public val activeCalls: Int,
    /** Offloaded calls that the scope has refused so far. */
    public val refusedCalls: Long,
    /** Offloaded calls that still run although their callers have gone on. */
    public val callsLeftBehind: Int,
) {
    override fun toString(): String =
        "scope ${quote(name)}: $activeCalls calls active, $callsLeftBehind left behind, $refusedCalls refused" +
            pool?.let { "; $it" }.orEmpty()
}

/** One pool's figures. A task is one stretch of a coroutine between suspensions, one call, or one `Runnable`. */
public class PoolMetrics internal constructor(
    public val name: String,
    public val maxThreads: Int,
    /** Threads that are alive. */
    public val threads: Int,
    /** Threads that are running tasks. */
    public val busyThreads: Int,
    /** Tasks that wait for a thread. A cancelled call counts until a thread has discarded it. */
    public val queuedTasks: Long,
    /** How long the oldest of them has waited while every thread was busy, rounded down by up to 100 ms. */
    public val queueWait: Duration,
    /** Tasks that have run so far. */
    public val completedTasks: Long,
    /** Tasks that came after the pool had ended. */
    public val refusedTasks: Long,
    /** Delays and timeouts that have neither fired nor been cancelled. */
    public val liveTimers: Int,
) {
    override fun toString(): String = describe()
}
