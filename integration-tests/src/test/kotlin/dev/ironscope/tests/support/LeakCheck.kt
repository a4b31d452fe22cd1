package dev.ironscope.tests.support

import dev.ironscope.DefaultCoroutineScope
import dev.ironscope.junit.IronscopeExtension
import org.junit.jupiter.api.extension.AfterEachCallback
import org.junit.jupiter.api.extension.BeforeEachCallback
import org.junit.jupiter.api.extension.ExtensionContext
import kotlin.time.toJavaDuration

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
    private val extension = IronscopeExtension(PATIENCE.toJavaDuration()) { !SHARED.matches(it.plainName) }
    private var nodesBefore = 0L

    override fun beforeEach(context: ExtensionContext) {
        extension.beforeEach(context)
        nodesBefore = NativeCounts.liveNodes
    }

    override fun afterEach(context: ExtensionContext) {
        extension.afterEach(context)
        awaitUntil("the tree is back to $nodesBefore native nodes") { NativeCounts.liveNodes <= nodesBefore }
    }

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
