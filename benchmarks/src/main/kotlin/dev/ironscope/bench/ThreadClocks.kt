package dev.ironscope.bench

import java.lang.management.ManagementFactory

/** A stopwatch for the CPU time of all Java threads. Unlike the process's clock, theirs count nanoseconds. */
internal class ThreadClocks {
    private val threads = ManagementFactory.getThreadMXBean()
    private val start = read()

    /** Leaves out threads that have ended since the start. */
    fun elapsedNanos(): Long = read().entries.sumOf { (thread, nanos) -> nanos - (start[thread] ?: 0) }

    private fun read() = threads.allThreadIds.associateWith(threads::getThreadCpuTime).filterValues { it >= 0 }
}
