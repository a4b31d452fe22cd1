package dev.ironscope.bench.workloads

import kotlinx.coroutines.CoroutineStart
import kotlinx.coroutines.async
import kotlinx.coroutines.flow.MutableSharedFlow
import kotlinx.coroutines.flow.fold
import kotlinx.coroutines.flow.take
import kotlinx.coroutines.yield
import org.openjdk.jmh.infra.Blackhole

/** Coroutines whose steps are quick, but for one in [every] that blocks for 1 ms. An operation is a step. */
internal fun mixedSteps(every: Int, coroutines: Int = 64): Workload = onPool("mixed/$every", coroutines * every * 2) {
    List(coroutines) { index ->
        async {
            (0..<every * 2).count { step ->
                if ((step + index * 37) % every == 0) Thread.sleep(1) else yield()
                true
            }
        }
    }.sumOf { it.await() }
}

/** Rounds in which eight parts of uneven length, [tokens] of JMH's busy work on average, are computed and awaited. */
internal fun scatter(tokens: Int, rounds: Int = 1 + 500_000 / tokens): Workload =
    onPool("scatter/$tokens", rounds * 8) {
        (1..rounds).sumOf {
            List(8) { part ->
                async {
                    Blackhole.consumeCPU(tokens * (2L * part + 1) / 8)
                    1
                }
            }.sumOf { it.await() }
        }
    }

/** One publisher on a `SharedFlow` with a small buffer. An operation is one subscriber's receipt of one event. */
internal fun broadcast(subscribers: Int, events: Int = 500): Workload =
    onPool("broadcast/$subscribers", subscribers * events) {
        val bus = MutableSharedFlow<Int>(extraBufferCapacity = 4)
        val receipts = List(subscribers) {
            async(start = CoroutineStart.UNDISPATCHED) { bus.take(events).fold(0) { sum, event -> sum + event } }
        }
        repeat(events) { bus.emit(1) }
        receipts.sumOf { it.await() }
    }
