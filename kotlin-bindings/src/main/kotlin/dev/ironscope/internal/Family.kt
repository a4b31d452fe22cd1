package dev.ironscope.internal

import dev.ironscope.ScopeSnapshot
import kotlinx.coroutines.CancellationException
import kotlinx.coroutines.Job
import java.util.ArrayDeque
import java.util.IdentityHashMap
import java.util.concurrent.atomic.AtomicInteger

/** An id that the tree never gives out. Zero would mean "no parent". */
private const val NO_NODE = 1L
private const val SMALL_FAMILY = 64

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
    private var mostMembers = 0
    private var cleanable: java.lang.ref.Cleaner.Cleanable? = null

    /** How many shutdowns are under way in this tree. */
    val shutdowns = AtomicInteger()

    /** Adds [node] to the tree. The lock keeps a notice for it from being delivered before it can be found. */
    @Synchronized
    fun add(node: ScopeNode, parent: Long, ownsPool: Boolean, maxCalls: Int): Long {
        // First, since the system may refuse its thread.
        val cleaner = cleaner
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
        val id = node.id
        // Ids repeat after 2^32 scopes, and a user may keep a closed scope for that long.
        node.id = NO_NODE
        if (node === root) return cleanable!!.clean()
        node.jobs.forEach { owners?.remove(it.job, node) }
        val left = members ?: return
        mostMembers = maxOf(mostMembers, left.size)
        left.remove(id)
        // A map never shrinks by itself.
        if (mostMembers > SMALL_FAMILY && left.size < mostMembers / 4) {
            mostMembers = left.size
            members = HashMap(left)
            owners = owners?.let(::IdentityHashMap)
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
            val id = Change.nodeOf(notice)
            val change = Change.of(notice)
            val node = family.find(id)
            when {
                // The notices after this one must be acted on, whatever has run out.
                node != null -> node.reporting { node.actOn(change, cause, callClose = node !== closing) }

                // The heap ran out while this scope was being made. Its parent must not wait for it.
                change <= Change.END_POOL -> family.follow(Native.release(id, excused = false))
            }
        }
    }

    private class Abandon(private val root: Long) : Runnable {
        override fun run() = Native.abandon(root)
    }

    private companion object {
        val deliveries = ThreadLocal<Delivery?>()
    }
}
