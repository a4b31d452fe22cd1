package dev.ironscope.internal

import java.util.concurrent.locks.LockSupport

private const val WAKE = 1
private const val RETRY_NANOS = 10_000_000L

/** `BATCH` in rust/jni. */
private const val BATCH = 256

/** Something to do at a time that Rust keeps. */
internal abstract class Timer {
    /** Its key, and below that its shard. */
    @JvmField var place = 0

    /** Where it is counted, if it is a user's. */
    open val count: TimerCount? get() = null

    /** Runs on the thread that keeps time, so it must not block or run a user's code. It is retried if it throws. */
    abstract fun fire()

    fun start(nanos: Long) = Timers.instance.start(this, nanos)

    fun cancel() = Timers.instance.cancel(this)
}

/** A pool's live timers. Each shard counts under its own lock, on its own cache line. */
internal class TimerCount {
    private val counts = IntArray((Settings.stripes + 1) * 16)

    fun add(shard: Int, change: Int) {
        counts[(shard + 1) * 16] += change
    }

    fun sum(): Int = counts.sum()
}

/** The process's timers, and the thread that keeps time for them. */
internal class Timers private constructor() {
    private val shards = Array(Settings.stripes) { TimerShard(it) }

    @Volatile private var keeper: Thread? = null

    init {
        NativeLoader.load()
        Native.setUpTimers(shards.size, Settings.keepAliveNanos)
    }

    fun start(timer: Timer, nanos: Long) {
        val rouse = shards[stripeOf(Thread.currentThread())].add(timer, nanos)
        if (rouse == 0) return
        try {
            rouse(rouse)
        } catch (failure: Throwable) {
            shardOf(timer).remove(timer)
            throw failure
        }
    }

    fun cancel(timer: Timer) {
        val rouse = shardOf(timer).remove(timer)
        if (rouse != 0) rouse(rouse)
    }

    private fun shardOf(timer: Timer) = shards[timer.place and shards.size - 1]

    private fun rouse(rouse: Int) {
        try {
            // A keeper that is not yet set here has not yet looked at the timers.
            if (rouse == WAKE) LockSupport.unpark(keeper) else withoutCallers { Keeper() }.also { keeper = it }.start()
        } catch (failure: Throwable) {
            Native.rouseFailed(rouse)
            throw failure
        }
    }

    private inner class Keeper : DaemonThread("ironscope-timer", Timers::class.java.classLoader) {
        private val keys = IntArray(BATCH)
        private val due = arrayOfNulls<Timer>(BATCH)

        override fun run() {
            while (true) {
                var more = false
                for (shard in shards) {
                    val count = shard.takeDue(keys, due)
                    for (index in 0..<count) fire(index)
                    more = more || count == BATCH
                }
                if (more) continue
                val sleep = Native.planTimers()
                if (sleep < 0) return
                interrupted()
                LockSupport.parkNanos(this@Timers, sleep)
            }
        }

        private fun fire(index: Int) {
            while (true) {
                try {
                    due[index]!!.fire()
                    break
                } catch (_: Throwable) {
                    // The heap or the timer's pool is full. Dropping the timer would hang its coroutine.
                    if (runCatching { due[index]!!.start(RETRY_NANOS) }.isSuccess) break
                    LockSupport.parkNanos(RETRY_NANOS)
                }
            }
            due[index] = null
        }
    }

    companion object {
        val instance: Timers by lazy { Timers() }
    }
}
