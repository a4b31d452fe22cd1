package dev.ironscope.internal

import kotlinx.coroutines.CoroutineDispatcher
import kotlinx.coroutines.CoroutineScope
import java.util.concurrent.atomic.AtomicLong

internal const val MAX_HUSKS = 100_000

/** A scope's unfinished offloaded calls, in lists that are striped so that callers seldom share a lock. */
internal class Calls(private val dispatcher: CoroutineDispatcher?) {
    open class Stripe {
        @JvmField var newest: Call<*>? = null

        @JvmField var size = 0
    }

    /** Keeps the next stripe off this one's cache line. */
    @Suppress("unused")
    private class PaddedStripe(val a: Long, val b: Long, val c: Long, val d: Long, val e: Long, val f: Long) : Stripe()

    private val stripes = Array<Stripe>(Settings.stripes) { PaddedStripe(0, 0, 0, 0, 0, 0) }
    val refused = AtomicLong()
    val leftBehind = AtomicLong()

    /** Calls that were cancelled in the queue, whose tickets stay there until a worker reaches them. */
    private val husks = AtomicLong()

    /** Whether the pool has been stuck for so long that cancelled calls would fill the heap despite a queue limit. */
    val isClogged: Boolean get() = husks.get() >= MAX_HUSKS

    val size: Int get() = stripes.sumOf { synchronized(it) { it.size } }

    /** Queues a call on the scope's dispatcher, or on the I/O pool if that would run it on the caller's thread. */
    fun dispatch(call: Call<*>, scope: CoroutineScope) {
        if (dispatcher is PoolDispatcher && dispatcher.pool.submit(call)) return
        val context = scope.coroutineContext
        val target = dispatcher?.takeIf { it.isDispatchNeeded(context) } ?: SharedPools.io
        target.dispatch(context, Tracked(call))
    }

    fun add(call: Call<*>) {
        val stripe = stripes[stripeOf(Thread.currentThread())]
        call.stripe = stripe
        synchronized(stripe) {
            call.older = stripe.newest
            stripe.newest?.newer = call
            stripe.newest = call
            stripe.size++
        }
    }

    fun remove(call: Call<*>) {
        val stripe = call.stripe ?: return
        synchronized(stripe) {
            val older = call.older
            val newer = call.newer
            older?.newer = newer
            if (newer == null) stripe.newest = older else newer.older = older
            call.older = null
            call.newer = null
            stripe.size--
        }
    }

    fun withdrawn() {
        husks.incrementAndGet()
    }

    fun discarded() {
        husks.decrementAndGet()
    }

    fun all(): List<Call<*>> = stripes.flatMap {
        synchronized(it) { generateSequence(it.newest, Call<*>::older).toList() }
    }

    /** Makes the tree wait for each call, and returns them. A call that is added later asks the tree for itself. */
    fun holdAll(): List<Call<*>> = all().onEach { it.holdNode() }
}
