@file:JvmName("Waiting")

package dev.ironscope.tests.support

import kotlinx.coroutines.delay
import kotlinx.coroutines.runBlocking
import java.util.concurrent.CountDownLatch
import java.util.concurrent.TimeUnit
import java.util.concurrent.atomic.AtomicInteger
import kotlin.time.Duration
import kotlin.time.Duration.Companion.seconds
import kotlin.time.TimeSource

/** How long a test waits for an event before it fails. Only a broken product or a frozen machine needs this long. */
val PATIENCE: Duration = Integer.getInteger("ironscope.patienceSeconds", 60).seconds

/** Suspends until [condition] holds, for events that offer no callback. */
suspend fun eventually(what: String, condition: () -> Boolean) {
    val deadline = TimeSource.Monotonic.markNow() + PATIENCE
    while (!condition()) {
        if (deadline.hasPassedNow()) throw AssertionError("Waited $PATIENCE in vain until $what")
        delay(1)
    }
}

/** The blocking form of [eventually]. */
fun awaitUntil(what: String, condition: () -> Boolean): Unit = runBlocking { eventually(what, condition) }

/** Collects garbage until [condition] holds. */
fun collectGarbageUntil(what: String, condition: () -> Boolean): Unit = awaitUntil(what) {
    System.gc()
    condition()
}

/** A blocking call that lasts for as long as the test wants. */
class Gate : AutoCloseable {
    private val opened = CountDownLatch(1)
    private val arrived = AtomicInteger()

    /** How many threads have called [pass]. */
    val arrivals: Int get() = arrived.get()

    /** Blocks until the gate is open or the thread is interrupted. */
    @Throws(InterruptedException::class)
    fun pass() {
        arrived.incrementAndGet()
        // Outlasts the test's own wait, whose failure says more.
        check(opened.await(2 * PATIENCE.inWholeSeconds, TimeUnit.SECONDS)) { "The gate was never opened" }
    }

    suspend fun awaitArrivals(count: Int = 1): Unit = eventually("$count threads are at the gate") { arrivals >= count }

    fun open(): Unit = opened.countDown()

    override fun close(): Unit = open()
}
