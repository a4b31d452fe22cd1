package dev.ironscope.internal

import java.util.concurrent.TimeUnit

/** What the process decides once. */
internal object Settings {
    @JvmField val cores: Int = Runtime.getRuntime().availableProcessors()

    /** Into how many parts a structure is split that many threads write. A power of two. */
    @JvmField val stripes: Int = minOf(Integer.highestOneBit(cores * 4 - 1), MAX_STRIPES)

    /** How long an idle shared thread stays. */
    val keepAliveNanos: Long get() = nanos("ironscope.keepAliveMillis")

    /** How long tasks wait, with none starting, before a pool is logged as stalled. */
    val stallNanos: Long get() = nanos("ironscope.stallMillis")

    private fun nanos(property: String): Long {
        val text = System.getProperty(property) ?: "10000"
        val millis = try {
            java.lang.Long.parseLong(text)
        } catch (_: NumberFormatException) {
            0
        }
        require(millis > 0) { "The system property $property must be a positive whole number, but is ${quote(text)}" }
        return TimeUnit.MILLISECONDS.toNanos(millis)
    }
}

internal const val STRIPE_BITS = 6
private const val MAX_STRIPES = 1 shl STRIPE_BITS

/** The stripe that this thread writes to. */
internal fun stripeOf(thread: Thread): Int =
    (if (thread is Worker) thread.stripe else thread.id.toInt()) and (Settings.stripes - 1)
