package dev.ironscope.internal

import java.util.concurrent.locks.LockSupport

private const val WAKE = 1
private const val START = 2
private const val RETRY_NANOS = 10_000_000L

/** `BATCH` in rust/jni. */
private const val BATCH = 256

@Volatile private var madeTimers: Timers? = null
private val timers: Timers get() = once({ madeTimers }) { madeTimers = Timers() }

/** Something to do at a time that Rust keeps. */
internal abstract class Timer {
    /** Its key, and below that its shard. */
    @JvmField var place = 0

    /** Where it is counted, if it is a user's. */
    open val count: TimerCount? get() = null

    /** Runs on the thread that keeps time, so it must not block or run a user's code. It is retried if it throws. */
    abstract fun fire()

    fun start(nanos: Long) = timers.start(this, nanos)

    fun cancel() = timers.cancel(this)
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
private class Timers {
    private val shards = Array(Settings.stripes) { TimerShard(it, ::wakeKeeper) }

    /** Set under this object's lock, which a new keeper must pass before it plans its first sleep. */
    @Volatile private var keeper: Thread? = null

    init {
        NativeLoader.load()
        Native.setUpTimers(shards.size, Settings.keepAliveNanos)
    }

    fun start(timer: Timer, nanos: Long) {
        when (shards[stripeOf(Thread.currentThread())].add(timer, nanos)) {
            WAKE -> wakeKeeper()

            START -> try {
                startKeeper()
            } catch (failure: Throwable) {
                cancel(timer)
                throw failure
            }
        }
    }

    fun cancel(timer: Timer) {
        if (shards[timer.place and shards.size - 1].remove(timer) == WAKE) wakeKeeper()
    }

    private fun wakeKeeper() = LockSupport.unpark(keeper)

    /** A keeper that is set here has either seen the caller's timer or has yet to look. */
    @Synchronized
    private fun startKeeper() {
        if (keeper == null) keeper = withoutCallers { Keeper() }.apply { start() }
    }

    @Synchronized
    private fun plan(): Long = Native.planTimers().also { if (it < 0) keeper = null }

    private inner class Keeper : DaemonThread("ironscope-timer", Timers::class.java.classLoader) {
        private val keys = IntArray(BATCH)
        private val due = arrayOfNulls<Timer>(BATCH)

        override fun run() = persistently { keepTime() }

        private fun keepTime() {
            while (true) {
                var more = false
                for (shard in shards) {
                    val count = shard.takeDue(keys, due)
                    for (index in 0..<count) fire(index)
                    more = more || count == BATCH
                }
                if (more) continue
                val sleep = plan()
                if (sleep < 0) return
                interrupted()
                LockSupport.parkNanos(this@Timers, sleep)
            }
        }

        private fun fire(index: Int) {
            val timer = due[index]!!
            due[index] = null
            persistently {
                try {
                    timer.fire()
                } catch (_: Throwable) {
                    // The heap or the timer's pool is full. Dropping the timer would hang its coroutine.
                    timer.start(RETRY_NANOS)
                }
            }
        }
    }
}
