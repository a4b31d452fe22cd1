package dev.ironscope.tests.support

import org.junit.jupiter.api.extension.AfterEachCallback
import org.junit.jupiter.api.extension.BeforeEachCallback
import org.junit.jupiter.api.extension.ExtensionContext
import java.util.concurrent.ConcurrentLinkedQueue

/** Fails any test in which an exception reaches the uncaught-exception handler, unless the test claims it with [next]. */
class UncaughtExceptions :
    BeforeEachCallback,
    AfterEachCallback {
    private var previous: Thread.UncaughtExceptionHandler? = null

    override fun beforeEach(context: ExtensionContext) {
        previous = Thread.getDefaultUncaughtExceptionHandler()
        Thread.setDefaultUncaughtExceptionHandler { _, failure -> unclaimed += failure }
    }

    override fun afterEach(context: ExtensionContext) {
        Thread.setDefaultUncaughtExceptionHandler(previous)
        val failures = generateSequence(unclaimed::poll).toList()
        if (failures.isNotEmpty()) throw AssertionError("${failures.size} uncaught exceptions", failures.first())
    }

    companion object {
        private val unclaimed = ConcurrentLinkedQueue<Throwable>()

        /** Waits for an uncaught exception that the test expects. */
        suspend fun next(): Throwable {
            eventually("an exception reaches the uncaught-exception handler") { unclaimed.isNotEmpty() }
            return unclaimed.remove()
        }
    }
}
