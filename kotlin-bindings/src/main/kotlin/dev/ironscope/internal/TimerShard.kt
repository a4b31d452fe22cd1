package dev.ironscope.internal

private const val PAGE_BITS = 8
private const val PAGE = 1 shl PAGE_BITS
private const val ROUSE_BITS = 2

/**
 * Holds each [Timer] of one native wheel under the key that Rust gave it, in pages that are freed when empty.
 *
 * Its lock spans each native call and the matching store, so a key always names the same timer on both sides.
 */
internal class TimerShard(private val number: Int, private val wakeKeeper: () -> Unit) {
    private val lock = paddedLock()
    private var pages = arrayOfNulls<Array<Any?>>(1)
    private var sizes = PaddedInts(1)

    /** The page that emptied last. It is kept, so that one timer coming and going does not allocate. */
    private var spare = 0

    /** Returns what to do to the keeper. */
    fun add(timer: Timer, nanos: Long): Int = synchronized(lock) {
        val added = Native.addTimer(number, nanos)
        val key = added ushr ROUSE_BITS
        val rouse = added and (1 shl ROUSE_BITS) - 1
        try {
            pageFor(key ushr PAGE_BITS)[key and PAGE - 1] = timer
        } catch (failure: Throwable) {
            Native.cancelTimer(number, key)
            // Others may be counting on the earlier wake-up that this timer has planned.
            if (rouse != 0) wakeKeeper()
            throw failure
        }
        sizes[key ushr PAGE_BITS]++
        timer.place = key shl STRIPE_BITS or number
        timer.count?.add(number, 1)
        rouse
    }

    /** Returns what to do to the keeper. */
    fun remove(timer: Timer): Int = synchronized(lock) {
        val key = timer.place ushr STRIPE_BITS
        // If the timer has fired, its key may be another's by now.
        if (pages.getOrNull(key ushr PAGE_BITS)?.get(key and PAGE - 1) !== timer) return 0
        Native.cancelTimer(number, key).also { take(key) }
    }

    fun takeDue(keys: IntArray, into: Array<Timer?>): Int = synchronized(lock) {
        Native.expireTimers(number, keys).also { for (index in 0..<it) into[index] = take(keys[index]) }
    }

    private fun pageFor(index: Int): Array<Any?> {
        if (index >= pages.size) {
            sizes = sizes.resized(index * 2)
            pages = pages.copyOf(index * 2)
        }
        return pages[index] ?: arrayOfNulls<Any>(PAGE).also { pages[index] = it }
    }

    private fun take(key: Int): Timer {
        val index = key ushr PAGE_BITS
        val page = pages[index]!!
        // A cast to a non-null type first makes its error message, for which there may be no heap.
        val timer = (page[key and PAGE - 1] as Timer?)!!
        page[key and PAGE - 1] = null
        timer.count?.add(number, -1)
        if (--sizes[index] == 0 && index != spare) {
            if (sizes[spare] == 0) pages[spare] = null
            spare = index
        }
        return timer
    }
}
