package dev.ironscope.micrometer

import dev.ironscope.CloseableCoroutineScope
import dev.ironscope.PoolMetrics
import dev.ironscope.ScopeMetrics
import dev.ironscope.micrometer.Figure.Kind.COUNTER
import dev.ironscope.micrometer.Figure.Kind.GAUGE
import dev.ironscope.micrometer.Figure.Kind.LONGEST_NANOS
import dev.ironscope.poolMetrics
import io.micrometer.core.instrument.binder.BaseUnits.TASKS
import io.micrometer.core.instrument.binder.BaseUnits.THREADS
import kotlinx.coroutines.CoroutineDispatcher

/** One meter, read from a snapshot of type [M]. */
internal class Figure<M>(
    val name: String,
    val kind: Kind,
    val unit: String?,
    val description: String,
    val read: (M) -> Number,
) {
    enum class Kind { GAUGE, COUNTER, LONGEST_NANOS }
}

/** How sources of type [S] are measured. */
internal class Figures<S : Any, M>(val snapshot: (S) -> M, val nameOf: (M) -> String, val all: List<Figure<M>>)

// The first five have the names, types and units that ExecutorServiceMetrics gives them, so dashboards carry over.
internal val POOLS = Figures<CoroutineDispatcher, PoolMetrics>(
    { checkNotNull(it.poolMetrics()) },
    { it.name },
    listOf(
        Figure("executor.pool.size", GAUGE, THREADS, "Threads that are alive") { it.threads },
        Figure("executor.pool.max", GAUGE, THREADS, "The most threads that the pool may have") { it.maxThreads },
        Figure("executor.active", GAUGE, THREADS, "Threads that are running tasks") { it.busyThreads },
        Figure("executor.queued", GAUGE, TASKS, "Tasks that wait for a thread") { it.queuedTasks },
        Figure("executor.completed", COUNTER, TASKS, "Tasks that have run") { it.completedTasks },
        Figure("executor.refused", COUNTER, TASKS, "Tasks that came after the pool had ended") { it.refusedTasks },
        Figure("executor.queue.wait", LONGEST_NANOS, null, "The oldest queued task's wait") { it.queueWait.toNanos() },
        Figure("executor.timers", GAUGE, null, "Pending delays and timeouts") { it.liveTimers },
    ),
)

internal val SCOPES = Figures<CloseableCoroutineScope, ScopeMetrics>(
    { it.metrics() },
    { it.name },
    listOf(
        Figure("executor.calls.active", GAUGE, null, "Offloaded calls that are queued or running") { it.activeCalls },
        Figure("executor.calls.refused", COUNTER, null, "Offloaded calls that were refused") { it.refusedCalls },
        Figure("executor.calls.left.behind", GAUGE, null, "Running calls with no caller") { it.callsLeftBehind },
    ),
)
