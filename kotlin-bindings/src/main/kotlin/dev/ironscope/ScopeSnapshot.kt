package dev.ironscope

import dev.ironscope.internal.describe
import dev.ironscope.internal.draw
import dev.ironscope.internal.quote

/** A scope and those below it, at about one moment. */
public class ScopeSnapshot internal constructor(
    public val name: String,
    public val state: State,
    /** The native pool that the scope runs on, if any. */
    public val pool: PoolMetrics?,
    /** Its own unfinished work, with the largest group first. */
    public val work: List<WorkGroup>,
    /** The threads that are running its work. */
    public val busyWorkers: List<WorkerStack>,
    /** Its child scopes, oldest first. */
    public val children: List<ScopeSnapshot>,
) {
    /** Where a scope is in its life. */
    public enum class State {
        /** It takes new work. */
        OPEN,

        /** It is shutting down, and lets accepted work finish. */
        DRAINING,

        /** It is cancelled, but not closed. */
        CANCELLED,

        /** It is closed, with work or threads left. */
        CLOSED,

        /** It is closed, and all has ended. */
        TERMINATED,
    }

    /** Draws the tree for a log. Names are quoted and escaped, and what is alike or too much to read is summed up. */
    override fun toString(): String = draw(this)
}

/** Units of work in one scope that have the same kind, name and state. */
public class WorkGroup internal constructor(
    /** The name of the scope. */
    public val scope: String,
    public val kind: Kind,
    /** The `CoroutineName` of a job or of a call's caller, or the name of a native task. */
    public val name: String?,
    public val state: State,
    public val count: Int,
) {
    /** What the work is. */
    public enum class Kind {
        /** A coroutine. */
        JOB,

        /** An offloaded block. */
        CALL,

        /** Work in a native library. */
        NATIVE_TASK,
    }

    /** How far the work has got. */
    public enum class State {
        /** A call that waits for a thread, or a lazy job that has not been started. */
        QUEUED,

        /** Running, or suspended. */
        ACTIVE,

        /** Cancelled, and not yet ended. */
        CANCELLING,

        /** A cancelled call whose caller has gone on without it. */
        LEFT_BEHIND,
    }

    override fun toString(): String = "${describe()} in scope ${quote(scope)}"
}

/** What a busy thread is doing. */
public class WorkerStack internal constructor(
    /** The thread's name. */
    public val thread: String,
    /** Its whole stack, innermost first. */
    public val frames: List<StackTraceElement>,
) {
    override fun toString(): String = draw(this)
}
