package dev.ironscope.internal

import kotlinx.coroutines.CancellationException
import kotlinx.coroutines.Job
import kotlin.coroutines.CoroutineContext

/**
 * A scope's context while it drains. Looking up its [Job] finds the real one, so that `cancel()` and `children` still
 * work; but a context built from it, as for a new coroutine, has a cancelled job instead, which refuses the coroutine.
 *
 * kotlinx.coroutines has no hook for a child being attached. A launch that read the context just before is attached to
 * the real job while that completes, and so is either awaited or cancelled by it.
 */
internal class DrainingContext(private val real: CoroutineContext, cause: CancellationException) : CoroutineContext {
    private val refusing = real + Job().apply { cancel(cause) }

    override fun <E : CoroutineContext.Element> get(key: CoroutineContext.Key<E>): E? = real[key]

    override fun <R> fold(initial: R, operation: (R, CoroutineContext.Element) -> R): R =
        refusing.fold(initial, operation)

    override fun minusKey(key: CoroutineContext.Key<*>): CoroutineContext = refusing.minusKey(key)

    override fun plus(context: CoroutineContext): CoroutineContext = refusing + context

    override fun toString(): String = real.toString()
}
