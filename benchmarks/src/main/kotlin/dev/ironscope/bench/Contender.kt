package dev.ironscope.bench

import dev.ironscope.NativeDispatchers
import dev.ironscope.ThreadPoolCoroutineScope
import kotlinx.coroutines.CoroutineDispatcher
import kotlinx.coroutines.CoroutineScope
import kotlinx.coroutines.DelicateCoroutinesApi
import kotlinx.coroutines.Dispatchers
import kotlinx.coroutines.SupervisorJob
import kotlinx.coroutines.asCoroutineDispatcher
import kotlinx.coroutines.cancel
import kotlinx.coroutines.newFixedThreadPoolContext
import kotlinx.coroutines.withContext
import java.util.concurrent.ExecutorService
import java.util.concurrent.Executors
import java.util.concurrent.ForkJoinPool
import kotlin.coroutines.ContinuationInterceptor

/** The size of `Dispatchers.Default`. */
internal val CORES: Int = Runtime.getRuntime().availableProcessors().coerceAtLeast(2)

internal enum class Contender(val title: String) {
    IRONSCOPE("Ironscope"),
    FIXED("Fixed pool"),
    DEFAULT("Default/IO"),
    FORKJOIN("ForkJoinPool"),
    VIRTUAL("Virtual threads"),

    /** A reference, never a peer: see [FloorDispatcher]. */
    FLOOR("Floor"),
    ;

    val id: String = name.lowercase()

    val isPeer: Boolean get() = this != IRONSCOPE && this != FLOOR

    /** Where an application built on this contender runs its ordinary coroutines. */
    val home: CoroutineDispatcher get() = if (this == IRONSCOPE) NativeDispatchers.Default else Dispatchers.Default

    /** Opens a pool of [size] threads. One that is [apart] is called from [home], so it cannot be [home] itself. */
    @OptIn(DelicateCoroutinesApi::class)
    fun open(size: Int, apart: Boolean = false): Pool = when (this) {
        IRONSCOPE -> IronscopePool(size)
        FIXED -> newFixedThreadPoolContext(size, "fixed").let { PeerPool(size, it, it) }
        DEFAULT -> PeerPool(size, sharedDispatcher(size, apart), owned = null)
        FORKJOIN -> asyncForkJoinPool(size).asCoroutineDispatcher().let { PeerPool(size, it, it) }
        VIRTUAL -> virtualThreads().asCoroutineDispatcher().let { PeerPool(size, it, it) }
        FLOOR -> FloorDispatcher().let { PeerPool(1, it, it) }
    }

    companion object {
        fun of(id: String): Contender = requireNotNull(
            entries.find {
                it.id == id
            },
        ) { "Unknown contender '$id'; choose from ${entries.map { it.id }}" }
    }
}

/** A supervising scope and the threads that run it. */
internal interface Pool : AutoCloseable {
    val size: Int
    val scope: CoroutineScope
    val dispatcher: CoroutineDispatcher

    suspend fun <T> offload(block: () -> T): T
}

private class IronscopePool(override val size: Int) : Pool {
    override val scope = ThreadPoolCoroutineScope(size, "ironscope")
    override val dispatcher = scope.coroutineContext[ContinuationInterceptor] as CoroutineDispatcher

    override suspend fun <T> offload(block: () -> T): T = scope.offload(block)

    override fun close() = scope.close()
}

private class PeerPool(
    override val size: Int,
    override val dispatcher: CoroutineDispatcher,
    private val owned: AutoCloseable?,
) : Pool {
    override val scope = CoroutineScope(dispatcher + SupervisorJob())

    override suspend fun <T> offload(block: () -> T): T = withContext(dispatcher) { block() }

    override fun close() {
        scope.cancel()
        owned?.close()
    }
}

private fun sharedDispatcher(size: Int, apart: Boolean): CoroutineDispatcher = when {
    apart || size > CORES -> Dispatchers.IO.limitedParallelism(size)
    size < CORES -> Dispatchers.Default.limitedParallelism(size)
    else -> Dispatchers.Default
}

internal fun asyncForkJoinPool(size: Int): ForkJoinPool =
    ForkJoinPool(size, ForkJoinPool.defaultForkJoinWorkerThreadFactory, null, true)

// By reflection, since the benchmarks also run on JDK 17.
private fun virtualThreads() =
    Executors::class.java.getMethod("newVirtualThreadPerTaskExecutor").invoke(null) as ExecutorService
