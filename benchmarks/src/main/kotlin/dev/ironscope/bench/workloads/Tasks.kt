package dev.ironscope.bench.workloads

import dev.ironscope.bench.Pool
import kotlinx.coroutines.async
import kotlinx.coroutines.coroutineScope
import kotlinx.coroutines.launch
import kotlinx.coroutines.yield
import java.util.concurrent.CountDownLatch
import java.util.concurrent.atomic.LongAdder

/** A thread outside the pool launches coroutines that do next to nothing. */
internal fun launches(count: Int): Workload =
    Workload("launch/$count", count) { pool, _ -> pool.launchAndAwait(count) {} }

/** As [launches], but the workers are held until the last launch, so that all the tasks are queued at once. */
internal fun backlog(count: Int): Workload = Workload("backlog/$count", count) { pool, _ ->
    val held = CountDownLatch(pool.size)
    val gate = CountDownLatch(1)
    repeat(pool.size) {
        pool.scope.launch {
            held.countDown()
            gate.await()
        }
    }
    held.await()
    pool.launchAndAwait(count, gate::countDown)
}

private fun Pool.launchAndAwait(count: Int, afterLaunching: () -> Unit): Int {
    val ran = LongAdder()
    val done = CountDownLatch(count)
    repeat(count) {
        scope.launch {
            ran.increment()
            done.countDown()
        }
    }
    afterLaunching()
    done.await()
    return ran.toInt()
}

/** A binary tree in which each node is an `async` that awaits its two children. */
internal fun asyncTree(depth: Int): Workload {
    val nodes = (2 shl depth) - 1
    return onPool("tree/$nodes", nodes) { countNodes(depth) }
}

private suspend fun countNodes(depth: Int): Int = if (depth == 0) {
    1
} else {
    coroutineScope {
        val left = async { countNodes(depth - 1) }
        val right = async { countNodes(depth - 1) }
        1 + left.await() + right.await()
    }
}

internal fun yields(coroutines: Int, times: Int = 1000): Workload = onPool("yield/$coroutines", coroutines * times) {
    sumInParallel(coroutines, times) {
        yield()
        1
    }
}
