@file:JvmName("Pools")

package dev.ironscope

import dev.ironscope.internal.PoolDispatcher
import dev.ironscope.internal.SharedPools
import dev.ironscope.internal.ownedDispatcher
import kotlinx.coroutines.CoroutineDispatcher
import kotlinx.coroutines.ExecutorCoroutineDispatcher

/** The shared native pools, for use without a closeable scope. Their threads start on demand and retire when idle. */
public object NativeDispatchers {
    /** For computation: one thread per core, and at least two. */
    @JvmStatic
    public val Default: CoroutineDispatcher get() = SharedPools.default

    /**
     * For blocking calls: 64 threads, or one per core if that is more. A `limitedParallelism` view has its threads on
     * top of these, up to 4096 for all views together.
     */
    @JvmStatic
    public val IO: CoroutineDispatcher get() = SharedPools.io
}

/**
 * A dispatcher with up to [nThreads] daemon threads of its own, named after [name]. It replaces the function of the same
 * name in kotlinx.coroutines.
 *
 * After `close()`, queued tasks still run, and the threads then end. A coroutine that comes later is cancelled, and
 * completes on another thread; its `executor` throws `RejectedExecutionException`. A dispatcher cannot know which jobs
 * will come back to it, so prefer [ThreadPoolCoroutineScope], which keeps its threads for their cleanup.
 *
 * @throws IllegalArgumentException unless [nThreads] is from 1 to 4096.
 */
public fun newFixedThreadPoolContext(nThreads: Int, name: String): ExecutorCoroutineDispatcher =
    ownedDispatcher(nThreads, "nThreads", name)

/**
 * The figures of the native pool behind this dispatcher, such as [NativeDispatchers.IO] or one from
 * [newFixedThreadPoolContext]. Null for any other, and for a `limitedParallelism` view, whose queue is not the pool's.
 */
public fun CoroutineDispatcher.poolMetrics(): PoolMetrics? = (this as? PoolDispatcher)?.pool?.metrics()
