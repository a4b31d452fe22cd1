package dev.ironscope.bench.workloads

import dev.ironscope.bench.Contender
import dev.ironscope.bench.Pool
import kotlinx.coroutines.CoroutineScope
import kotlinx.coroutines.async
import kotlinx.coroutines.future.future

/**
 * One batch of work, the same for every contender. [body] runs on a thread outside the pool, waits for the work, and
 * returns a count of the operations that were performed, which must be [operations].
 *
 * @property apart whether the pool is called from coroutines on another dispatcher
 */
internal class Workload(
    val name: String,
    val operations: Int,
    val apart: Boolean = false,
    private val body: (Pool, Contender) -> Int,
) {
    fun runChecked(pool: Pool, contender: Contender) {
        val counted = body(pool, contender)
        check(counted == operations) { "$name on ${contender.id} counted $counted operations of $operations" }
    }
}

/** A workload that is one coroutine on the pool, with its children. */
internal fun onPool(name: String, operations: Int, body: suspend CoroutineScope.() -> Int): Workload =
    Workload(name, operations) { pool, _ -> pool.scope.future(block = body).get() }

/** Runs [step] [times] times in each of [coroutines] concurrent children, and adds up what it returns. */
internal suspend inline fun CoroutineScope.sumInParallel(
    coroutines: Int,
    times: Int,
    crossinline step: suspend () -> Int,
): Int = List(coroutines) {
    async {
        var sum = 0
        repeat(times) { sum += step() }
        sum
    }
}.sumOf { it.await() }
