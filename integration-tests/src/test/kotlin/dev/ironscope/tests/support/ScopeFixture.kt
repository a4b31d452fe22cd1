package dev.ironscope.tests.support

import dev.ironscope.CloseableCoroutineScope
import dev.ironscope.ScopeRejectedException
import dev.ironscope.ThreadPoolCoroutineScope
import kotlinx.coroutines.CompletableDeferred
import kotlinx.coroutines.CoroutineDispatcher
import kotlinx.coroutines.CoroutineScope
import kotlinx.coroutines.CoroutineStart
import kotlinx.coroutines.Job
import kotlinx.coroutines.async
import kotlinx.coroutines.launch
import kotlin.coroutines.ContinuationInterceptor
import kotlin.coroutines.CoroutineContext
import kotlin.coroutines.EmptyCoroutineContext
import kotlin.test.assertContains
import kotlin.test.assertEquals
import kotlin.test.assertFailsWith

/** A [Fixture] that makes scopes, and closes them after the test. */
abstract class ScopeFixture : Fixture() {
    protected fun scope(
        kind: ScopeKind = ScopeKind.DEFAULT,
        name: String = "subject",
        parent: CloseableCoroutineScope? = null,
        context: CoroutineContext = EmptyCoroutineContext,
    ): CloseableCoroutineScope = own(kind.create(name, parent, context))

    protected fun pool(
        size: Int,
        name: String = "subject",
        parent: CloseableCoroutineScope? = null,
        queueLimit: Int = Int.MAX_VALUE,
    ): ThreadPoolCoroutineScope = own(ThreadPoolCoroutineScope(size, name, parent, queueLimit = queueLimit))

    /** Runs [body] as a job of a fresh scope of this [kind]. */
    protected fun inside(
        kind: ScopeKind,
        context: CoroutineContext = EmptyCoroutineContext,
        body: suspend CoroutineScope.() -> Unit,
    ): Unit = scenario { scope(kind, context = context).async(block = body).await() }

    /** Blocks [count] workers, by default all of them, until the returned gate opens. */
    protected suspend fun CloseableCoroutineScope.blockWorkers(count: Int = maxThreads): Gate = gate().also { gate ->
        repeat(count) { launch { gate.pass() } }
        gate.awaitArrivals(count)
    }
}

val CloseableCoroutineScope.maxThreads: Int get() = checkNotNull(metrics().pool).maxThreads

val CoroutineScope.dispatcher: CoroutineDispatcher
    get() = coroutineContext[ContinuationInterceptor] as CoroutineDispatcher

/** The thread on which this scope runs a job. */
suspend fun CoroutineScope.worker(): Thread = async { Thread.currentThread() }.await()

/** Checks that [call] is refused for this [reason], by an exception that names the [scope]. */
inline fun assertRejected(
    reason: ScopeRejectedException.Reason,
    scope: String = "subject",
    call: () -> Unit,
): ScopeRejectedException {
    val refusal = assertFailsWith<ScopeRejectedException> { call() }
    assertEquals(reason, refusal.reason)
    assertContains(refusal.message.orEmpty(), scope)
    return refusal
}

/** A coroutine that starts at once and keeps what its call gave it, even if it is cancelled. */
class Caller<T>(scope: CoroutineScope, call: suspend () -> T) {
    private val outcome = CompletableDeferred<Result<T>>()
    val job: Job = scope.launch(start = CoroutineStart.UNDISPATCHED) { outcome.complete(runCatching { call() }) }

    suspend fun await(): T = outcome.await().getOrThrow()
}

fun <T> CoroutineScope.caller(call: suspend () -> T): Caller<T> = Caller(this, call)
