package dev.ironscope.bench.workloads

import dev.ironscope.bench.Contender
import dev.ironscope.bench.Pool
import kotlinx.coroutines.CoroutineDispatcher
import kotlinx.coroutines.CoroutineScope
import kotlinx.coroutines.Dispatchers
import kotlinx.coroutines.future.future
import kotlinx.coroutines.withContext

/** `withContext` into the pool and back. */
internal fun hops(callers: Int): Workload = calls("withContext", callers) { pool -> withContext(pool.dispatcher) { 1 } }

internal fun emptyOffloads(callers: Int): Workload = calls("offload", callers) { pool -> pool.offload { 1 } }

/** An application that has moved only its blocking calls to Ironscope. */
internal fun emptyOffloadsFromDefault(callers: Int): Workload =
    calls("offload-from-default", callers, home = { Dispatchers.Default }) { pool -> pool.offload { 1 } }

internal fun blockingOffloads(callers: Int, poolSize: Int): Workload =
    calls("offload-1ms", callers, times = (32 * poolSize / callers).coerceIn(1, 32)) { pool ->
        pool.offload {
            Thread.sleep(1)
            1
        }
    }

/** Callers on another dispatcher each make [times] calls into the pool, one after another. An operation is a call. */
private inline fun calls(
    name: String,
    callers: Int,
    times: Int = (16_000 / callers).coerceAtMost(500),
    crossinline home: (Contender) -> CoroutineDispatcher = { it.home },
    crossinline call: suspend (Pool) -> Int,
): Workload = Workload("$name/$callers", callers * times, apart = true) { pool, contender ->
    CoroutineScope(home(contender)).future { sumInParallel(callers, times) { call(pool) } }.get()
}
