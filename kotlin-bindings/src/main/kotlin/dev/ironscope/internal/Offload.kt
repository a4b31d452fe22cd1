package dev.ironscope.internal

import dev.ironscope.ScopeRejectedException
import kotlinx.coroutines.CancellationException
import kotlinx.coroutines.DisposableHandle
import kotlinx.coroutines.Job
import kotlinx.coroutines.ensureActive
import java.util.concurrent.Callable
import java.util.concurrent.CompletableFuture
import kotlin.coroutines.Continuation
import kotlin.coroutines.CoroutineContext
import kotlin.coroutines.EmptyCoroutineContext
import kotlin.coroutines.coroutineContext
import kotlin.coroutines.intrinsics.COROUTINE_SUSPENDED
import kotlin.coroutines.intrinsics.intercepted
import kotlin.coroutines.intrinsics.suspendCoroutineUninterceptedOrReturn

/** Awaits a [Call]. It resumes with no check for cancellation, which would drop a result that needs closing. */
internal suspend fun <T> ScopeNode.offload(
    interrupt: Boolean,
    onLateResult: ((Result<T>) -> Unit)?,
    block: () -> T,
): T {
    val job = coroutineContext[Job]
    job?.ensureActive()
    val call = Call(this, coroutineContext, block, onLateResult, interrupt)
    var hook: DisposableHandle? = null
    try {
        call.enter()
        hook = job?.onCancelling(call)
        return suspendCoroutineUninterceptedOrReturn {
            call.start(it.intercepted())
            COROUTINE_SUSPENDED
        }
    } finally {
        hook?.dispose()
        call.leave()
    }
}

/** A [Call] as Java awaits it. */
internal class CallFuture<T>(private val node: ScopeNode, block: Callable<T>) :
    CompletableFuture<T>(),
    Continuation<T> {
    private var call: Call<T>? = Call(node, EmptyCoroutineContext, block::call, null, interrupt = false)

    override val context: CoroutineContext get() = EmptyCoroutineContext

    fun start() = apply {
        val call = call!!
        try {
            call.enter()
            call.start(this)
        } catch (failure: Throwable) {
            resumeWith(Result.failure(failure))
        }
    }

    override fun resumeWith(result: Result<T>) {
        val call = call!!
        this.call = null
        val failure = result.exceptionOrNull()
        val delivered = result.fold({ super.complete(it) }, { super.completeExceptionally(it) })
        call.leave()
        val expected = failure == null || failure is CancellationException || failure is ScopeRejectedException
        if (!delivered && !expected) node.report(failure)
    }

    override fun cancel(mayInterruptIfRunning: Boolean) = super.cancel(false).also { stop(mayInterruptIfRunning) }

    // orTimeout and completeOnTimeout end a future through these two.
    override fun completeExceptionally(ex: Throwable) = super.completeExceptionally(ex).also { stop(false) }

    override fun complete(value: T) = super.complete(value).also { stop(false) }

    private fun stop(interrupt: Boolean) {
        call?.cancel(CancellationException("The future was completed before its call"), byOwner = false, interrupt)
    }
}
