package dev.ironscope.internal

import kotlin.coroutines.Continuation
import kotlin.coroutines.CoroutineContext

/** A task of ours that runs on a coroutine's behalf. */
internal interface CoroutineTask : Runnable {
    val context: CoroutineContext
}

/** The coroutine that this task belongs to, if any. */
internal val Runnable.coroutine: CoroutineContext?
    get() = (this as? CoroutineTask)?.context ?: (this as? Continuation<*>)?.context

private val tracked = ThreadLocal<Runnable?>()

/** The task that this thread is running, if Ironscope dispatched it. */
internal fun currentTask(): Runnable? = tracked.get() ?: (Thread.currentThread() as? Worker)?.task

/**
 * Lets [currentTask] find a task that no [Worker] runs directly. A view runs several in a row within one task of its
 * pool, so [inView] it also clears an interrupt that the one before has left.
 */
internal class Tracked(private val task: Runnable, private val inView: Boolean = false) : Runnable {
    override fun run() {
        if (inView) Thread.interrupted()
        val outer = tracked.get()
        tracked.set(task)
        try {
            task.run()
        } finally {
            tracked.set(outer)
        }
    }
}
