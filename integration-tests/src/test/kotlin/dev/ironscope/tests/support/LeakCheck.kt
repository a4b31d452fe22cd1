package dev.ironscope.tests.support

import dev.ironscope.DefaultCoroutineScope
import org.junit.jupiter.api.extension.AfterEachCallback
import org.junit.jupiter.api.extension.BeforeEachCallback
import org.junit.jupiter.api.extension.ExtensionContext

/** The native library's own counts, which are no part of the public API. */
object NativeCounts {
    init {
        // Loads the library.
        DefaultCoroutineScope().close()
    }

    /** Scopes and native tasks in the tree. */
    val liveNodes: Long get() = read("liveNodes")

    val liveTimers: Long get() = read("liveTimers")

    private fun read(counter: String): Long = Class
        .forName("dev.ironscope.internal.Native")
        .getDeclaredMethod(counter)
        .apply { isAccessible = true }
        .invoke(null) as Long
}

/** Fails any test that leaves a thread or a native node behind. */
class LeakCheck :
    BeforeEachCallback,
    AfterEachCallback {
    private var threadsBefore = emptySet<Thread>()
    private var nodesBefore = 0L

    override fun beforeEach(context: ExtensionContext) {
        threadsBefore = liveThreads()
        nodesBefore = NativeCounts.liveNodes
    }

    override fun afterEach(context: ExtensionContext) {
        try {
            awaitUntil("nothing is left") { leakedNodes() <= 0 && leakedThreads().isEmpty() }
        } catch (timeout: AssertionError) {
            val stacks = leakedThreads().map { "\n${it.name}\n    at ${it.stackTrace.joinToString("\n    at ")}" }
            throw AssertionError("The test left ${leakedNodes()} native nodes, and the threads $stacks", timeout)
        }
    }

    private fun leakedNodes() = NativeCounts.liveNodes - nodesBefore

    private fun leakedThreads() = (liveThreads() - threadsBefore).filterNot { SHARED.matches(it.plainName) }

    private companion object {
        /** Threads that belong to the process rather than to a test. */
        val SHARED =
            listOf(
                "ironscope-(default|io|io-view|handler)-\\d+",
                "ironscope-timer",
                "Cleaner-\\d+",
                "DefaultDispatcher-worker-\\d+",
                "kotlinx.coroutines.DefaultExecutor",
                "ForkJoinPool.*",
                "VirtualThread-.*",
                "CompletableFutureDelayScheduler",
                ".*Poller.*",
                "process reaper.*",
                "Attach Listener",
                "junit-.*",
            ).joinToString("|").toRegex()
    }
}
