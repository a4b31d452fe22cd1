package dev.ironscope.internal

import dev.ironscope.ScopeSnapshot
import kotlinx.coroutines.CancellationException
import kotlinx.coroutines.Job
import java.util.ArrayDeque
import java.util.IdentityHashMap
import java.util.concurrent.atomic.AtomicInteger

/** What the tree says has happened to a node: `Change` in the engine, as rust/jni numbers it. */
internal object Change {
    const val CANCEL = 1
    const val CLOSE = 2
    const val CANCEL_AND_CLOSE = 3
    const val DRAIN = 4
    const val END_POOL = 5
    const val SETTLED = 6
    const val GONE = 7

    fun of(notice: Long): Int = (notice ushr 56).toInt()

    fun nodeOf(notice: Long): Long = notice and (1L shl 56) - 1
}

/**
 * The objects behind one native tree's nodes, to which it delivers that tree's notices.
 *
 * Any member can close or be closed by others, so they keep each other alive through this. When none is reachable,
 * the native tree is abandoned.
 */
internal class Family(private val root: ScopeNode) {
    private var members: HashMap<Long, ScopeNode>? = null
    private var owners: IdentityHashMap<Job, ScopeNode>? = null
    private var cleanable: java.lang.ref.Cleaner.Cleanable? = null

    /** How many shutdowns are under way in this tree. */
    val shutdowns = AtomicInteger()

    /** Adds [node] to the tree. The lock keeps a notice for it from being delivered before it can be found. */
    @Synchronized
    fun add(node: ScopeNode, parent: Long, ownsPool: Boolean, maxCalls: Int): Long {
        val notice = Native.addScope(parent, ownsPool, maxCalls)
        val id = Change.nodeOf(notice)
        node.id = id
        if (node === root) {
            cleanable = cleaner.register(this, Abandon(id))
        } else {
            (members ?: HashMap<Long, ScopeNode>().also { members = it })[id] = node
            node.jobs.forEach { addJob(it.job, node) }
        }
        return notice
    }

    @Synchronized
    fun addJob(job: Job, owner: ScopeNode) {
        if (owner !== root && members?.get(owner.id) === owner) {
            (owners ?: IdentityHashMap<Job, ScopeNode>().also { owners = it })[job] = owner
        }
    }

    @Synchronized
    fun remove(node: ScopeNode) {
        if (node === root) return cleanable!!.clean()
        node.jobs.forEach { owners?.remove(it.job, node) }
        // A map never shrinks.
        if (members?.remove(node.id) != null && members!!.isEmpty()) {
            members = null
            owners = null
        }
    }

    fun find(id: Long): ScopeNode? = if (id == root.id) root else synchronized(this) { members?.get(id) }

    /** The scope whose own job is [job]. */
    fun ownerOf(job: Job): ScopeNode? =
        if (root.jobs.any { it.job === job }) root else synchronized(this) { owners?.get(job) }

    /** The scope, if any, whose cancellation has reached [job] or is on its way to it. */
    fun cancelledOwnerOf(job: Job): ScopeNode? =
        job.ancestry().mapNotNull(::ownerOf).firstOrNull { it.state >= ScopeSnapshot.State.CANCELLED }

    /**
     * Acts on the notices that a user's call has produced, before that call returns. They cancel with [cause], and
     * close through each scope's own `close()`, except for [closing], whose `close()` is the caller.
     */
    fun deliver(notices: Long, cause: CancellationException? = null, closing: ScopeNode? = null) {
        if (notices == 0L) return
        val outer = deliveries.get()
        val delivery = Delivery(this, outer)
        deliveries.set(delivery)
        try {
            delivery.actOn(notices, cause, closing)
            while (true) delivery.actOn(delivery.later?.poll() ?: break, null, null)
        } finally {
            deliveries.set(outer)
        }
    }

    /** As [deliver], for notices that follow from ended work. One leads to the next, so they must not nest. */
    fun follow(notices: Long) {
        if (notices == 0L) return
        val delivery = deliveries.get()
        if (delivery?.family !== this) return deliver(notices)
        (delivery.later ?: ArrayDeque<Long>(2).also { delivery.later = it }).add(notices)
    }

    /** Whether this thread is in the middle of acting on this tree's notices, and so must not wait for the tree. */
    fun isDeliveringHere(): Boolean = generateSequence(deliveries.get()) { it.outer }.any { it.family === this }

    private class Delivery(val family: Family, val outer: Delivery?) {
        var later: ArrayDeque<Long>? = null

        fun actOn(notices: Long, cause: CancellationException?, closing: ScopeNode?) {
            if (notices > 0) return actOnOne(notices, cause, closing)
            for (notice in Native.takeNotices(notices)) actOnOne(notice, cause, closing)
        }

        private fun actOnOne(notice: Long, cause: CancellationException?, closing: ScopeNode?) {
            val node = family.find(Change.nodeOf(notice)) ?: return
            node.actOn(Change.of(notice), cause, callClose = node !== closing)
        }
    }

    private class Abandon(private val root: Long) : Runnable {
        override fun run() = Native.abandon(root)
    }

    private companion object {
        val deliveries = ThreadLocal<Delivery?>()
    }
}
