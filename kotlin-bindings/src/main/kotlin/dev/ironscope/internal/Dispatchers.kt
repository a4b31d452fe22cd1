package dev.ironscope.internal

import kotlinx.coroutines.CancellationException
import kotlinx.coroutines.CoroutineDispatcher
import kotlinx.coroutines.Job
import java.util.concurrent.Executor
import java.util.concurrent.RejectedExecutionException
import java.util.concurrent.ThreadFactory
import kotlin.coroutines.CoroutineContext

/** A [Pool] as kotlinx.coroutines sees it. Its [views], if given, draw their threads from another pool. */
internal class PoolDispatcher(@JvmField val pool: Pool, private val views: PoolDispatcher? = null) :
    YieldingDispatcher(),
    Executor,
    NativeDelay {
    /** The scope that owns the pool, which lives as long as this dispatcher can be used. */
    @Volatile var owner: ScopeNode? = null

    override val executor: Executor get() = this
    override val timerCount: TimerCount get() = pool.timers

    override fun dispatch(context: CoroutineContext, block: Runnable) {
        if (!pool.submit(block)) pool.finishElsewhere(context) { block.run() }
    }

    override fun tryYield(block: Runnable): Boolean = pool.tryYield(block)

    override fun execute(command: Runnable) {
        if (pool.submit(command)) return
        pool.refused.incrementAndGet()
        throw RejectedExecutionException("The $pool is closed")
    }

    override fun limitedParallelism(parallelism: Int, name: String?): CoroutineDispatcher =
        views?.limitedParallelism(parallelism, name) ?: View(super.limitedParallelism(parallelism, name), pool)

    override fun close() {
        if (pool.shared) throw UnsupportedOperationException("The $pool is shared, and cannot be closed")
        owner?.scope?.close() ?: pool.end()
    }

    override fun toString(): String = pool.name
}

/** Makes a dispatcher with a pool of its own, whose threads end at the latest when nothing can use it any more. */
internal fun ownedDispatcher(size: Int, sizeArgument: String, name: String): PoolDispatcher {
    require(size in 1..MAX_POOL_SIZE) { "$sizeArgument must be from 1 to $MAX_POOL_SIZE, but is $size" }
    val pool = Pool(name, size, shared = false)
    val dispatcher = PoolDispatcher(pool)
    pool.safetyNet = cleaner.register(dispatcher) {
        if (!pool.isEnding) {
            pool.end()
            logWarning("The $pool was never closed. It has become unreachable, so its threads end now.")
        }
    }
    return dispatcher
}

/**
 * Cancels a coroutine that has reached this pool after its end, and lets it complete. Both happen on another thread,
 * since cancelling runs users' handlers and this may be the thread that keeps time.
 */
private fun Pool.finishElsewhere(context: CoroutineContext, finish: Runnable) {
    refused.incrementAndGet()
    SharedPools.elastic.submit {
        try {
            context[Job]?.cancel(CancellationException("The $this is closed"))
        } finally {
            finish.run()
        }
    }
}

/** A `limitedParallelism` view. On its own, kotlinx's would hide each task and its job from the pool. */
private class View(private val limited: CoroutineDispatcher, private val pool: Pool?) :
    CoroutineDispatcher(),
    NativeDelay {
    override val timerCount: TimerCount? get() = pool?.timers

    override fun dispatch(context: CoroutineContext, block: Runnable) {
        if (pool != null && !pool.shared && pool.isEnding) {
            pool.finishElsewhere(context) { limited.dispatch(context, block) }
        } else {
            limited.dispatch(context, Tracked(block, inView = true))
        }
    }

    override fun limitedParallelism(parallelism: Int, name: String?): CoroutineDispatcher =
        View(limited.limitedParallelism(parallelism, name), pool)

    override fun toString(): String = limited.toString()
}

/** Runs each task on a new virtual thread. */
internal class VirtualThreadDispatcher(private val name: String) :
    CoroutineDispatcher(),
    NativeDelay {
    private val factory: ThreadFactory

    init {
        val jdk = Runtime.version().feature()
        if (jdk < 21) throw UnsupportedOperationException("Virtual threads need JDK 21 or later, and this is JDK $jdk")
        // The library is compiled for JDK 17.
        val type = Class.forName("java.lang.Thread\$Builder")
        val builder = Thread::class.java.getMethod("ofVirtual").invoke(null)
        type.getMethod("name", String::class.java, Long::class.java).invoke(builder, "$name-", 1L)
        type.getMethod("inheritInheritableThreadLocals", Boolean::class.java).invoke(builder, false)
        factory = type.getMethod("factory").invoke(builder) as ThreadFactory
    }

    private val loader = Thread.currentThread().contextClassLoader

    override val timerCount: TimerCount? get() = null

    override fun dispatch(context: CoroutineContext, block: Runnable) =
        factory.newThread(Tracked(block)).also { it.contextClassLoader = loader }.start()

    override fun limitedParallelism(parallelism: Int, name: String?): CoroutineDispatcher =
        View(super.limitedParallelism(parallelism, name), null)

    override fun toString(): String = name
}
