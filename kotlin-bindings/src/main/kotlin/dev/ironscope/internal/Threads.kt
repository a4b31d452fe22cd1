package dev.ironscope.internal

import java.lang.ref.Cleaner
import java.security.PrivilegedAction

internal const val RETRY_MILLIS = 10L

@Volatile private var startedCleaner: Cleaner? = null

/**
 * Ends what has become unreachable without being closed. Its thread belongs to the JDK, and ends with our class loader.
 * A registered action keeps that loader alive, so closing must take it off again.
 */
internal val cleaner: Cleaner get() = once({ startedCleaner }) { startedCleaner = Cleaner.create() }

/**
 * Returns a volatile [field], which [fill] sets on first use. Unlike `lazy` this needs no static initializer, and one
 * that fails once, for want of a thread, of heap or of stack, fails for good.
 */
internal inline fun <T : Any> once(field: () -> T?, fill: () -> Unit): T =
    field() ?: synchronized(DaemonThread::class.java) {
        if (field() == null) fill()
        field()!!
    }

/** A daemon thread that takes nothing over from whichever thread happened to need it first. */
internal open class DaemonThread(name: String, loader: ClassLoader?) : Thread(rootGroup(), null, name, 0, false) {
    init {
        isDaemon = true
        priority = NORM_PRIORITY
        contextClassLoader = loader
    }
}

private fun rootGroup(): ThreadGroup {
    var group = Thread.currentThread().threadGroup
    while (true) group = group.parent ?: return group
}

/** Before JDK 24, a new thread keeps the protection domains of its maker's stack, and so their class loaders. */
@Suppress("DEPRECATION")
internal fun <T : Thread> withoutCallers(make: PrivilegedAction<T>): T =
    if (Runtime.version().feature() >= 24) make.run() else java.security.AccessController.doPrivileged(make)

/** For our own threads, on which others depend: repeats [step] until the heap has room for it. */
internal inline fun <T> persistently(step: () -> T): T {
    while (true) {
        try {
            return step()
        } catch (_: OutOfMemoryError) {
            pauseBeforeRetry()
        }
    }
}

/** Keeps the thread's interrupt. It loads no class, not even this file's, since that would need heap. */
@Suppress("NOTHING_TO_INLINE")
internal inline fun pauseBeforeRetry() {
    var interrupted = Thread.interrupted()
    try {
        Thread.sleep(RETRY_MILLIS)
    } catch (_: Throwable) {
        interrupted = true
    }
    if (interrupted) Thread.currentThread().interrupt()
}

/** Hands a failure that has no other owner to the current thread's uncaught-exception handler. */
internal fun reportUncaught(failure: Throwable) {
    val thread = Thread.currentThread()
    try {
        thread.uncaughtExceptionHandler.uncaughtException(thread, failure)
    } catch (_: Throwable) {
        // The JVM too ignores what such a handler throws.
    }
}

internal fun logWarning(message: String, cause: Throwable? = null) {
    System.getLogger("dev.ironscope").log(System.Logger.Level.WARNING, message, cause)
}
