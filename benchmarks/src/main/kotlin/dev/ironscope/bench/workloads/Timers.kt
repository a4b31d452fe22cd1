package dev.ironscope.bench.workloads

import kotlinx.coroutines.CompletableDeferred
import kotlinx.coroutines.CoroutineScope
import kotlinx.coroutines.Job
import kotlinx.coroutines.cancelAndJoin
import kotlinx.coroutines.coroutineScope
import kotlinx.coroutines.delay
import kotlinx.coroutines.launch
import kotlinx.coroutines.withTimeout
import kotlinx.coroutines.yield
import java.util.concurrent.atomic.AtomicInteger
import java.util.concurrent.atomic.LongAdder

internal const val HOUR_MILLIS: Long = 3_600_000

/** A timeout that never fires, around a block that suspends once. */
internal fun timeouts(coroutines: Int, times: Int = 250): Workload = onPool("timeout/$coroutines", coroutines * times) {
    sumInParallel(coroutines, times) {
        withTimeout(60_000) {
            yield()
            1
        }
    }
}

/** Coroutines that each wait 1 to 4 ms. */
internal fun shortDelays(count: Int): Workload = onPool("delay/$count", count) {
    val woken = LongAdder()
    coroutineScope {
        repeat(count) { index ->
            launch {
                delay(1L + index % 4)
                woken.increment()
            }
        }
    }
    woken.toInt()
}

/** Starts sleepers and cancels them all. An operation is the whole life of one. */
internal fun cancelledSleepers(count: Int): Workload = onPool("cancel/$count", count) {
    val ended = LongAdder()
    startAll(count) {
        try {
            delay(HOUR_MILLIS)
        } finally {
            ended.increment()
        }
    }.cancelAndJoin()
    ended.toInt()
}

/** Launches [count] coroutines, and returns their parent once every one has begun to run. */
internal suspend inline fun CoroutineScope.startAll(count: Int, crossinline body: suspend (index: Int) -> Unit): Job {
    val waiting = AtomicInteger(count)
    val started = CompletableDeferred<Unit>()
    val parent =
        launch {
            repeat(count) { index ->
                launch {
                    if (waiting.decrementAndGet() == 0) started.complete(Unit)
                    body(index)
                }
            }
        }
    started.await()
    return parent
}
