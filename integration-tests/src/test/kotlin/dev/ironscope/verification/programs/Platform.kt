package dev.ironscope.verification.programs

import dev.ironscope.CloseableCoroutineScope
import dev.ironscope.IoCoroutineScope
import dev.ironscope.NativeDispatchers
import dev.ironscope.verification.scopeOfKind
import kotlinx.coroutines.CancellationException
import kotlinx.coroutines.CoroutineDispatcher
import kotlinx.coroutines.CoroutineScope
import kotlinx.coroutines.Dispatchers
import kotlinx.coroutines.SupervisorJob
import kotlinx.coroutines.cancel
import kotlinx.coroutines.job
import kotlinx.coroutines.withContext
import kotlin.coroutines.CoroutineContext

const val DISPATCHERS = 4

/** What a program runs on. */
abstract class Platform(default: CoroutineDispatcher, io: CoroutineDispatcher) {
    val dispatchers = listOf(default, io, default.limitedParallelism(1), io.limitedParallelism(2))

    abstract fun scope(kind: Int, parent: CoroutineScope?, context: CoroutineContext): CoroutineScope

    abstract fun close(scope: CoroutineScope)

    abstract fun clearJobs(scope: CoroutineScope, cause: CancellationException)

    abstract suspend fun offload(block: () -> Int): Int
}

class Stock : Platform(Dispatchers.Default, Dispatchers.IO) {
    override fun scope(kind: Int, parent: CoroutineScope?, context: CoroutineContext) =
        CoroutineScope(dispatchers[kind.mod(DISPATCHERS)] + context + SupervisorJob(parent?.coroutineContext?.job))

    override fun close(scope: CoroutineScope) = scope.cancel()

    override fun clearJobs(scope: CoroutineScope, cause: CancellationException) = scope.cancel(cause)

    override suspend fun offload(block: () -> Int) = withContext(Dispatchers.IO) { block() }
}

class Ironscope(private val io: IoCoroutineScope) : Platform(NativeDispatchers.Default, NativeDispatchers.IO) {
    override fun scope(kind: Int, parent: CoroutineScope?, context: CoroutineContext) =
        scopeOfKind(kind, "program", parent as CloseableCoroutineScope?, context)

    override fun close(scope: CoroutineScope) = (scope as CloseableCoroutineScope).close()

    override fun clearJobs(scope: CoroutineScope, cause: CancellationException) =
        (scope as CloseableCoroutineScope).clearJobs(cause)

    override suspend fun offload(block: () -> Int) = io.offload(block)
}
