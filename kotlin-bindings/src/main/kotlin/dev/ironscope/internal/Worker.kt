package dev.ironscope.internal

import java.util.concurrent.locks.LockSupport

private const val NO_TICKET = -1
private const val SIGNAL = 0
private const val SLEEP = 1

/**
 * A pool's thread. It asks Rust what to do next and does it. It parks here rather than in Rust, so that thread dumps
 * are true and the JVM can exit at once.
 */
internal class Worker(@JvmField val pool: Pool, @JvmField val slot: Int, loader: ClassLoader?) :
    DaemonThread("${pool.name}-${slot + 1}", loader) {
    /** Differs among a pool's first workers. */
    @JvmField val stripe: Int = pool.firstStripe + slot

    /** Written for every task, so made by this thread: that puts it on a cache line that others do not read. */
    private class State(@JvmField val desk: Tickets.Desk) {
        /** Only this thread uses it. */
        @JvmField var handle = 0L

        @JvmField var ticket = NO_TICKET
    }

    private var state: State? = null

    /** The task that this worker is running. From another thread, it is only a good guess. */
    val task: Runnable?
        get() = state?.ticket?.let { if (it == NO_TICKET) null else pool.tickets.peek(it) }

    /** Queues a task from this thread on its own pool. */
    fun submit(task: Runnable): Boolean {
        val state = state ?: return pool.submitFromOutside(task, this)
        val ticket = state.desk.issue(task)
        return pool.submitted(ticket, Native.submitFromWorker(state.handle, ticket))
    }

    override fun run() {
        // Any task can reach this method through currentThread(), and a second loop would share the handle.
        check(currentThread() === this && state == null) { "A worker runs once, on its own thread" }
        val state: State
        try {
            state = State(pool.tickets.Desk())
            state.handle = pool.enlist(slot)
        } catch (failure: Throwable) {
            return pool.startFailed(slot, failure)
        }
        this.state = state
        val last = loop(state)
        this.state = null
        Native.freeWorker(state.handle)
        state.desk.close()
        pool.left(this, last)
    }

    private fun loop(state: State): Boolean {
        while (true) {
            val step = Native.nextStep(state.handle)
            // Neither the next task nor a park may see an interrupt meant for an earlier task.
            interrupted()
            if (step >= 0) {
                runTask(state, step.toInt())
                continue
            }
            val value = step.inv() ushr 2
            when (step.inv().toInt() and 3) {
                SIGNAL -> pool.signal(value.toInt())
                SLEEP -> if (value == 0L) LockSupport.park(pool) else LockSupport.parkNanos(pool, value)
                else -> return value != 0L
            }
        }
    }

    private fun runTask(state: State, ticket: Int) {
        state.ticket = ticket
        try {
            state.desk.run(ticket)
        } catch (failure: Throwable) {
            reportUncaught(failure)
        }
        state.ticket = NO_TICKET
    }
}
