package dev.ironscope.internal

/** The integers in one cache line. */
private const val LINE = 16

/**
 * Integers that one thread writes for every task. The collector may move any two objects side by side, so they keep a
 * cache line free at each end.
 */
@JvmInline
internal value class PaddedInts private constructor(private val ints: IntArray) {
    constructor(size: Int) : this(IntArray(size + 2 * LINE))

    operator fun get(index: Int): Int = ints[LINE + index]

    operator fun set(index: Int, value: Int) {
        ints[LINE + index] = value
    }

    fun resized(size: Int): PaddedInts = PaddedInts(ints.copyOf(size + 2 * LINE))
}

/** A lock that does not share its cache line with the next object's. */
internal fun paddedLock(): Any = IntArray(2 * LINE)
