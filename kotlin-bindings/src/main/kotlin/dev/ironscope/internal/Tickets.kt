package dev.ironscope.internal

import java.util.Arrays
import java.util.concurrent.atomic.AtomicInteger
import java.util.concurrent.atomic.AtomicReferenceArray

private const val SLOT_BITS = 8
private const val SLOTS = 1 shl SLOT_BITS

/** With more chunks than this, a task that yields takes a new ticket, lest each such task keep a chunk to itself. */
private const val MAX_CHUNKS_FOR_KEEPING = 4096

internal const val NO_TICKET = -1

/**
 * Keeps a pool's tasks on the heap while Rust queues their tickets: a chunk's number and a slot in it.
 *
 * A slot is filled once. A chunk's number is used again only when every slot has been settled, and each ticket is in
 * one queue once, so no ticket can be stale. Chunks are made afresh rather than recycled because a store into a young
 * array is the cheap case of the collector's write barrier. The queue orders a slot's write before its read.
 */
internal class Tickets(private val poolName: String) {
    @Volatile private var chunks = arrayOfNulls<Array<Any?>>(0)

    @Volatile private var unsettled = arrayOfNulls<AtomicInteger>(0)
    private val free = FreeNumbers()

    /** The chunks that threads other than the pool's workers fill. No thread owns one, so none can strand one. */
    private val striped = AtomicReferenceArray<Cursor>(Settings.stripes)

    private class Cursor {
        @JvmField val claimed = AtomicInteger()

        @JvmField var first = 0
    }

    /** Also the lock under which the tables change. */
    private class FreeNumbers {
        @JvmField var numbers = IntArray(0)

        @JvmField var count = 0
    }

    val mayKeep: Boolean get() = chunks.size <= MAX_CHUNKS_FOR_KEEPING

    fun issue(task: Runnable, stripe: Int): Int {
        while (true) {
            val cursor = striped.get(stripe)
            if (cursor != null) {
                val slot = cursor.claimed.getAndIncrement()
                if (slot < SLOTS) return (cursor.first + slot).also { set(it, task) }
            }
            val fresh = Cursor().apply { first = open() }
            if (!striped.compareAndSet(stripe, cursor, fresh)) settle(fresh.first, SLOTS)
        }
    }

    /** Takes back a ticket that the pool refused. */
    fun revoke(ticket: Int) {
        set(ticket, null)
        settle(ticket, 1)
    }

    /** A ticket's task. For a thread that does not hold the ticket, it is only a good guess. */
    operator fun get(ticket: Int): Any? = chunks[ticket ushr SLOT_BITS]?.get(ticket and SLOTS - 1)

    private fun set(ticket: Int, task: Runnable?) {
        chunks[ticket ushr SLOT_BITS]!![ticket and SLOTS - 1] = task
    }

    /** Returns a new chunk's first ticket. */
    private fun open(): Int {
        val slots = arrayOfNulls<Any>(SLOTS)
        val count = AtomicInteger(SLOTS)
        synchronized(free) {
            if (free.count == 0) grow()
            val number = free.numbers[--free.count]
            chunks[number] = slots
            unsettled[number] = count
            return number shl SLOT_BITS
        }
    }

    private fun grow() {
        // A queued ticket takes 16 bytes outside the heap, where running out would abort the process.
        val limit = minOf(1L shl 25, Runtime.getRuntime().maxMemory() / 32).toInt() / SLOTS
        val old = chunks.size
        if (old >= limit) throw OutOfMemoryError("Pool ${quote(poolName)} is at its limit of ${limit * SLOTS} tasks")
        val size = minOf(maxOf(old * 2, 8), limit)
        val numbers = IntArray(size) { size - 1 - it }
        unsettled = Arrays.copyOf(unsettled, size)
        chunks = Arrays.copyOf(chunks, size)
        free.numbers = numbers
        free.count = size - old
    }

    /** Counts [slots] of this ticket's chunk as finished with. */
    private fun settle(ticket: Int, slots: Int) {
        val number = ticket ushr SLOT_BITS
        if (slots == 0 || unsettled[number]!!.addAndGet(-slots) != 0) return
        synchronized(free) {
            chunks[number] = null
            unsettled[number] = null
            free.numbers[free.count++] = number
        }
    }

    /** One worker's access: it fills a chunk of its own, and settles the slots that it has emptied in batches. */
    inner class Desk {
        private val ints = PaddedInts(3)

        /** The next ticket of its own chunk. A chunk's first means that there is none. */
        private var next: Int
            get() = ints[0]
            set(value) = ints.set(0, value)
        private var lastEmptied: Int
            get() = ints[1]
            set(value) = ints.set(1, value)
        private var emptied: Int
            get() = ints[2]
            set(value) = ints.set(2, value)

        fun issue(task: Runnable): Int {
            val ticket = if (next and SLOTS - 1 == 0) open() else next
            set(ticket, task)
            next = ticket + 1
            return ticket
        }

        fun finish(ticket: Int) {
            set(ticket, null)
            if ((ticket xor lastEmptied) ushr SLOT_BITS != 0) {
                settle(lastEmptied, emptied)
                lastEmptied = ticket
                emptied = 0
            }
            emptied++
        }

        fun close() {
            settle(lastEmptied, emptied)
            settle(next, -next and SLOTS - 1)
        }
    }
}
