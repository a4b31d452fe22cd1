package dev.ironscope.bench.workloads

import dev.ironscope.DefaultCoroutineScope
import dev.ironscope.bench.Batch
import dev.ironscope.bench.CORES
import dev.ironscope.bench.Contender.DEFAULT
import dev.ironscope.bench.Contender.FIXED
import dev.ironscope.bench.Contender.IRONSCOPE
import dev.ironscope.bench.TimedRow
import kotlinx.coroutines.CoroutineScope
import kotlinx.coroutines.Dispatchers
import kotlinx.coroutines.SupervisorJob
import kotlinx.coroutines.cancel
import kotlinx.coroutines.future.future
import kotlinx.coroutines.isActive

private const val SCOPES = 1000

/** The cost of making and closing scopes. */
internal val lifecycleRows: List<TimedRow> =
    listOf(
        TimedRow("pool-lifecycle", setOf(IRONSCOPE, FIXED), operations = 1) { contender ->
            Batch { contender.open(CORES).use { pool -> check(pool.scope.future { true }.get()) } }
        },
        TimedRow("scope-lifecycle", setOf(IRONSCOPE, DEFAULT), SCOPES) { contender ->
            Batch {
                // The list makes each scope escape, as a component's does.
                val scopes = List(SCOPES) { if (contender == IRONSCOPE) closedNativeScope() else cancelledPlainScope() }
                check(scopes.none { it.isActive })
            }
        },
    )

private fun closedNativeScope(): CoroutineScope = DefaultCoroutineScope().apply { close() }

private fun cancelledPlainScope(): CoroutineScope = CoroutineScope(Dispatchers.Default + SupervisorJob()).apply {
    cancel()
}
