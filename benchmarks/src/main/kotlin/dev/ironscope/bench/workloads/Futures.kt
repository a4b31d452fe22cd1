package dev.ironscope.bench.workloads

import dev.ironscope.ThreadPoolCoroutineScope
import dev.ironscope.bench.Batch
import dev.ironscope.bench.Contender.FIXED
import dev.ironscope.bench.Contender.FORKJOIN
import dev.ironscope.bench.Contender.IRONSCOPE
import dev.ironscope.bench.TimedRow
import dev.ironscope.bench.asyncForkJoinPool
import java.util.concurrent.CompletableFuture
import java.util.concurrent.Executors

private const val POOL_SIZE = 4

/** The Java API: `offloadAsync` beside `CompletableFuture.supplyAsync`. One thread submits some calls, then joins them. */
internal val futureRows: List<TimedRow> =
    listOf(1, 1000).map { calls ->
        TimedRow("offloadAsync/$calls/p$POOL_SIZE", setOf(IRONSCOPE, FIXED, FORKJOIN), calls) { contender ->
            if (contender == IRONSCOPE) {
                val scope = ThreadPoolCoroutineScope(POOL_SIZE)
                submitAndJoin(calls, scope) { scope.offloadAsync { 1 } }
            } else {
                val executor = if (contender ==
                    FIXED
                ) {
                    Executors.newFixedThreadPool(POOL_SIZE)
                } else {
                    asyncForkJoinPool(POOL_SIZE)
                }
                submitAndJoin(calls, executor::shutdown) { CompletableFuture.supplyAsync({ 1 }, executor) }
            }
        }
    }

private fun submitAndJoin(calls: Int, pool: AutoCloseable, submit: () -> CompletableFuture<Int>): Batch =
    Batch(pool) { check(List(calls) { submit() }.sumOf { it.join() } == calls) }
