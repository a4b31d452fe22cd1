package dev.ironscope.internal

import java.util.concurrent.locks.LockSupport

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

    private val tickets = pool.tickets
    private val desk = tickets.Desk()
    private val ints = PaddedInts(2)

    /** Only this thread uses it. Zero outside its loop. */
    private var handle = 0L
    private var started = false

    private var running: Int
        get() = ints[0]
        set(value) = ints.set(0, value)
    private var yielded: Int
        get() = ints[1]
        set(value) = ints.set(1, value)

    init {
        running = NO_TICKET
        yielded = NO_TICKET
    }

    /** The task that this worker is running. From another thread, it is only a good guess. */
    val task: Runnable? get() = running.let { if (it == NO_TICKET) null else tickets[it] as Runnable? }

    /** Queues a task from this thread on its own pool. */
    fun submit(task: Runnable): Boolean {
        if (handle == 0L) return pool.submitFromOutside(task, this)
        val ticket = desk.issue(task)
        return pool.submitting(ticket) { Native.submitFromWorker(handle, ticket) }
    }

    /**
     * Queues a coroutine that yields, if it is the very task that this thread is running. That task is about to
     * return, so it can keep its ticket and go back with the call that fetches the next.
     */
    fun tryYield(task: Runnable): Boolean {
        val ticket = running
        if (ticket == NO_TICKET || tickets[ticket] !== task || yielded != NO_TICKET || !tickets.mayKeep) return false
        yielded = ticket
        return true
    }

    override fun run() {
        // Any task can reach this method through currentThread(), and a second loop would share the handle.
        check(currentThread() === this && !started) { "A worker runs once, on its own thread" }
        started = true
        val handle = try {
            pool.enlist(slot)
        } catch (failure: Throwable) {
            return pool.startFailed(this, failure)
        }
        this.handle = handle
        val last = persistently { loop(handle) }
        this.handle = 0
        Native.freeWorker(handle)
        desk.close()
        persistently { pool.left(this, last) }
    }

    private fun loop(handle: Long): Boolean {
        while (true) {
            val step = Native.nextStep(handle, yielded)
            yielded = NO_TICKET
            // Neither the next task nor a park may see an interrupt meant for an earlier task.
            interrupted()
            if (step >= 0) {
                runTask(step.toInt())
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

    private fun runTask(ticket: Int) {
        running = ticket
        try {
            // A cast to a non-null type first makes its error message, for which there may be no heap.
            (tickets[ticket] as Runnable?)!!.run()
        } catch (failure: Throwable) {
            reportUncaught(failure)
        }
        running = NO_TICKET
        if (yielded == NO_TICKET) desk.finish(ticket)
    }
}
