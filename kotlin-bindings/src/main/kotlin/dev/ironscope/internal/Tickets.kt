package dev.ironscope.internal

import java.util.concurrent.atomic.AtomicInteger
import java.util.concurrent.atomic.AtomicReferenceArray

private const val SLOT_BITS = 8
private const val SLOTS = 1 shl SLOT_BITS

/**
 * Keeps a pool's tasks on the heap while Rust queues their tickets: a chunk's number and a slot in it.
 *
 * A slot is used once. A chunk's number is used again only when every slot has been settled, and each ticket is in
 * one queue once, so no ticket can be stale. Chunks are made afresh rather than recycled because a store into a young
 * array is the cheap case of the collector's write barrier. The queue orders a slot's write before its read.
 */
internal class Tickets(private val poolName: String) {
    @Volatile private var chunks = arrayOfNulls<Chunk>(0)
    private var freeNumbers = IntArray(0)
    private var freeCount = 0

    /** The chunks that threads other than the pool's workers fill. No thread owns one, so none can strand one. */
    private val striped = AtomicReferenceArray<Chunk>(Settings.stripes)

    /** As an integer, how many slots threads have claimed of a striped chunk. */
    private class Chunk : AtomicInteger() {
        @JvmField val slots = arrayOfNulls<Any>(SLOTS)

        @JvmField val unsettled = AtomicInteger(SLOTS)

        @JvmField var number = 0

        fun put(slot: Int, task: Runnable): Int {
            slots[slot] = task
            return number shl SLOT_BITS or slot
        }

        override fun toByte() = toInt().toByte()

        override fun toShort() = toInt().toShort()
    }

    fun issue(task: Runnable, stripe: Int): Int {
        while (true) {
            val chunk = striped.get(stripe)
            if (chunk != null) {
                val slot = chunk.getAndIncrement()
                if (slot < SLOTS) return chunk.put(slot, task)
            }
            val fresh = open()
            if (!striped.compareAndSet(stripe, chunk, fresh)) settle(fresh, SLOTS)
        }
    }

    /** Takes back a ticket that the pool refused. */
    fun revoke(ticket: Int) {
        val chunk = chunks[ticket ushr SLOT_BITS]!!
        chunk.slots[ticket and SLOTS - 1] = null
        settle(chunk, 1)
    }

    /** The task of a ticket that a worker is running. From another thread, it is only a good guess. */
    fun peek(ticket: Int): Runnable? = chunks[ticket ushr SLOT_BITS]?.slots?.get(ticket and SLOTS - 1) as Runnable?

    private fun open(): Chunk {
        val chunk = Chunk()
        synchronized(this) {
            if (freeCount == 0) grow()
            chunk.number = freeNumbers[--freeCount]
            chunks[chunk.number] = chunk
        }
        return chunk
    }

    private fun grow() {
        // A queued ticket takes 16 bytes outside the heap, where running out would abort the process.
        val limit = minOf(1L shl 25, Runtime.getRuntime().maxMemory() / 32).toInt() / SLOTS
        val old = chunks.size
        if (old >=
            limit
        ) {
            throw OutOfMemoryError("Pool ${quote(poolName)} has its limit of ${limit * SLOTS} queued tasks")
        }
        val size = minOf(maxOf(old * 2, 8), limit)
        val numbers = IntArray(size) { size - 1 - it }
        chunks = java.util.Arrays.copyOf(chunks, size)
        freeNumbers = numbers
        freeCount = size - old
    }

    private fun settle(chunk: Chunk, slots: Int) {
        if (slots == 0 || chunk.unsettled.addAndGet(-slots) != 0) return
        synchronized(this) {
            chunks[chunk.number] = null
            freeNumbers[freeCount++] = chunk.number
        }
    }

    /** One worker's access: it fills a chunk of its own, and settles the slots that it has emptied in batches. */
    inner class Desk {
        private var filling: Chunk? = null
        private var filled = SLOTS

        private var reading: Chunk? = null
        private var readingNumber = -1
        private var readingSlots: Array<Any?>? = null
        private var emptied = 0

        fun issue(task: Runnable): Int {
            if (filled == SLOTS) {
                filling = open()
                filled = 0
            }
            return filling!!.put(filled++, task)
        }

        /** Runs a ticket's task, which stays in its slot meanwhile for [peek]. */
        fun run(ticket: Int) {
            if (ticket ushr SLOT_BITS != readingNumber) turnTo(ticket ushr SLOT_BITS)
            val slots = readingSlots!!
            val slot = ticket and SLOTS - 1
            try {
                (slots[slot] as Runnable).run()
            } finally {
                slots[slot] = null
                emptied++
            }
        }

        fun close() {
            reading?.let { settle(it, emptied) }
            filling?.let { settle(it, SLOTS - filled) }
        }

        // The unsettled slots keep the chunk's number from being reused while it is cached here.
        private fun turnTo(number: Int) {
            reading?.let { settle(it, emptied) }
            val chunk = chunks[number]!!
            reading = chunk
            readingNumber = number
            readingSlots = chunk.slots
            emptied = 0
        }
    }
}
