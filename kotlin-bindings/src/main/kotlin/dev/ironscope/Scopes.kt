package dev.ironscope

import dev.ironscope.internal.PoolDispatcher
import dev.ironscope.internal.SharedPools
import dev.ironscope.internal.VirtualThreadDispatcher
import dev.ironscope.internal.ownedDispatcher
import kotlin.coroutines.CoroutineContext
import kotlin.coroutines.EmptyCoroutineContext

/**
 * A supervising scope for computation, on [NativeDispatchers.Default].
 *
 * @param name what dumps, reports and errors call this scope.
 * @param parent the scope that owns this one. Nothing of its context is inherited.
 * @param context added to the scope's own, such as an exception handler. A dispatcher in it replaces the pool, and a
 * `Job` becomes the parent of the scope's job, unless it belongs to a scope above this one.
 */
public open class DefaultCoroutineScope @JvmOverloads constructor(
    name: String = "DefaultCoroutineScope",
    parent: CloseableCoroutineScope? = null,
    context: CoroutineContext = EmptyCoroutineContext,
) : CloseableCoroutineScope(name, parent, SharedPools.default + context, null, Int.MAX_VALUE) {
    override val coroutineContext: CoroutineContext get() = node.context
}

/** A supervising scope for blocking calls, on [NativeDispatchers.IO]. Its arguments are as for [DefaultCoroutineScope]. */
public open class IoCoroutineScope @JvmOverloads constructor(
    name: String = "IoCoroutineScope",
    parent: CloseableCoroutineScope? = null,
    context: CoroutineContext = EmptyCoroutineContext,
) : CloseableCoroutineScope(name, parent, SharedPools.io + context, null, Int.MAX_VALUE) {
    override val coroutineContext: CoroutineContext get() = node.context
}

/**
 * A supervising scope that runs each task on a new virtual thread. Its arguments are as for [DefaultCoroutineScope].
 *
 * @throws UnsupportedOperationException before JDK 21.
 */
public open class VirtualThreadCoroutineScope @JvmOverloads constructor(
    name: String = "VirtualThreadCoroutineScope",
    parent: CloseableCoroutineScope? = null,
    context: CoroutineContext = EmptyCoroutineContext,
) : CloseableCoroutineScope(name, parent, VirtualThreadDispatcher(name) + context, null, Int.MAX_VALUE) {
    override val coroutineContext: CoroutineContext get() = node.context
}

/**
 * A supervising scope with a pool of its own. The threads are daemons named after the scope. They start on demand, and
 * end when the scope is closed and its jobs have cleaned up.
 */
public class ThreadPoolCoroutineScope private constructor(
    maxCalls: Int,
    pool: PoolDispatcher,
    parent: CloseableCoroutineScope?,
    context: CoroutineContext,
) : CloseableCoroutineScope(pool.pool.name, parent, pool + context, pool, maxCalls) {
    /**
     * The other arguments are as for [DefaultCoroutineScope].
     *
     * @param poolSize the most threads, from 1 to 4096.
     * @param queueLimit how many offloaded calls may wait: with `poolSize + queueLimit` unfinished, [offload] throws.
     * Coroutines are never refused on its account.
     * @throws IllegalArgumentException if [poolSize] is out of range or [queueLimit] is negative.
     */
    @JvmOverloads
    public constructor(
        poolSize: Int = Runtime.getRuntime().availableProcessors(),
        name: String = "ThreadPoolCoroutineScope",
        parent: CloseableCoroutineScope? = null,
        context: CoroutineContext = EmptyCoroutineContext,
        queueLimit: Int = Int.MAX_VALUE,
    ) : this(maxCalls(poolSize, queueLimit), ownedDispatcher(poolSize, "poolSize", name), parent, context)

    override val coroutineContext: CoroutineContext get() = node.context
}

private fun maxCalls(poolSize: Int, queueLimit: Int): Int {
    require(queueLimit >= 0) { "queueLimit must not be negative, but is $queueLimit" }
    return minOf(poolSize.toLong() + queueLimit, Int.MAX_VALUE.toLong()).toInt()
}
