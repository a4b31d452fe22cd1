package dev.ironscope.internal

import java.lang.ref.Cleaner
import java.security.PrivilegedAction

/** Frees native objects whose owners are gone. Its thread belongs to the JDK, and ends with our class loader. */
internal val cleaner: Cleaner = Cleaner.create()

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
