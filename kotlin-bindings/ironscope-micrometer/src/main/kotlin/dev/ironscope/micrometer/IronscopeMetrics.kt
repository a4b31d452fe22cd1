package dev.ironscope.micrometer

import dev.ironscope.CloseableCoroutineScope
import dev.ironscope.poolMetrics
import io.micrometer.core.instrument.MeterRegistry
import io.micrometer.core.instrument.Tag
import io.micrometer.core.instrument.Tags
import io.micrometer.core.instrument.binder.MeterBinder
import kotlinx.coroutines.CoroutineDispatcher
import java.lang.ref.Cleaner
import java.util.concurrent.ConcurrentLinkedQueue
import kotlin.coroutines.ContinuationInterceptor

/**
 * Publishes the figures of a scope and its pool, or of a pool alone, under Micrometer's names for executors.
 *
 * The only tag that it adds is `name`, the scope's or the pool's. Those with the same name and tags are summed, and a
 * pool counts once however many scopes run on it. Child scopes are not bound.
 *
 * A scope's meters go away when it is closed and its work has ended. A registry keeps no scope or pool alive.
 */
public class IronscopeMetrics private constructor(
    private val scope: CloseableCoroutineScope?,
    private val pool: CoroutineDispatcher?,
    private val tags: Tags,
) : MeterBinder,
    AutoCloseable {
    private val bindings = ConcurrentLinkedQueue<Cleaner.Cleanable>()

    /** For [scope], and for the native pool that it runs on, if any. */
    @JvmOverloads
    public constructor(scope: CloseableCoroutineScope, tags: Iterable<Tag> = Tags.empty()) :
        this(scope, poolOf(scope), Tags.of(tags))

    /**
     * For one of `NativeDispatchers`, or a dispatcher from Ironscope's `newFixedThreadPoolContext`. Close the binder when
     * you close the dispatcher.
     *
     * @throws IllegalArgumentException for any other dispatcher.
     */
    @JvmOverloads
    public constructor(dispatcher: CoroutineDispatcher, tags: Iterable<Tag> = Tags.empty()) :
        this(null, dispatcher, Tags.of(tags)) {
        requireNotNull(dispatcher.poolMetrics()) { "The dispatcher $dispatcher is not one of Ironscope's pools" }
    }

    override fun bindTo(registry: MeterRegistry) {
        val exits = listOfNotNull(
            scope?.let { Series.join(registry, SCOPES, it, tags) },
            pool?.let { Series.join(registry, POOLS, it, tags) },
        )
        val binding = cleaner.register(scope ?: pool) { exits.forEach(Runnable::run) }
        bindings += binding
        scope?.invokeOnTermination(binding::clean)
    }

    /** Removes this binder's meters from every registry. The scope or pool stays open. */
    override fun close(): Unit = generateSequence(bindings::poll).forEach { it.clean() }
}

private val cleaner = Cleaner.create()

private fun poolOf(scope: CloseableCoroutineScope) =
    (scope.coroutineContext[ContinuationInterceptor] as? CoroutineDispatcher)?.takeIf { it.poolMetrics() != null }
