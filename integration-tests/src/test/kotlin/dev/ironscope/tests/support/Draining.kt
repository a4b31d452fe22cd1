package dev.ironscope.tests.support

import dev.ironscope.CloseableCoroutineScope
import dev.ironscope.ScopeSnapshot
import dev.ironscope.ShutdownReport
import dev.ironscope.WorkGroup
import kotlinx.coroutines.CoroutineScope
import kotlinx.coroutines.Deferred
import kotlinx.coroutines.async

/** Starts a shutdown with ample time, and returns once [scope] refuses new work. */
suspend fun CoroutineScope.startShutdown(scope: CloseableCoroutineScope): Deferred<ShutdownReport> =
    async { scope.shutdown(PATIENCE, PATIENCE) }.also { scope.awaitDraining() }

suspend fun CloseableCoroutineScope.awaitDraining(): Unit = eventually("the scope drains") {
    dump().state !=
        ScopeSnapshot.State.OPEN
}

/** Each group as one line, sorted, for comparing. */
fun List<WorkGroup>.described(): List<String> = map {
    "${it.scope}: ${it.count} ${it.kind} ${it.name} ${it.state}"
}.sorted()
