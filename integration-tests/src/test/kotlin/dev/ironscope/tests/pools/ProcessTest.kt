package dev.ironscope.tests.pools

import dev.ironscope.NativeDispatchers
import dev.ironscope.ThreadPoolCoroutineScope
import dev.ironscope.tests.support.ChildJvm
import dev.ironscope.tests.support.ScopeKind
import dev.ironscope.tests.support.awaitUntil
import dev.ironscope.tests.support.collectGarbageUntil
import dev.ironscope.tests.support.eventually
import dev.ironscope.tests.support.launchStarted
import dev.ironscope.tests.support.liveThreads
import dev.ironscope.tests.support.worker
import kotlinx.coroutines.awaitCancellation
import kotlinx.coroutines.delay
import kotlinx.coroutines.runBlocking
import kotlinx.coroutines.withContext
import kotlinx.coroutines.withTimeoutOrNull
import org.junit.jupiter.api.Tag
import org.junit.jupiter.api.Test
import org.junit.jupiter.api.condition.EnabledOnOs
import org.junit.jupiter.api.condition.OS
import java.lang.ref.WeakReference
import java.net.URLClassLoader
import java.nio.file.Path
import kotlin.concurrent.thread
import kotlin.coroutines.EmptyCoroutineContext
import kotlin.io.path.listDirectoryEntries
import kotlin.io.path.readLines
import kotlin.io.path.readText
import kotlin.test.assertEquals
import kotlin.test.assertTrue
import kotlin.time.Duration.Companion.days

/** Promises about a whole process, each tried in a JVM of its own. */
@Tag("slow")
class ProcessTest {
    @Test
    fun `P7 shared threads retire when idle, and an owned pool keeps its own`() {
        assertEquals(
            listOf("retired", "same worker: true", "restarted"),
            ChildJvm.run(Retire, "-Dironscope.keepAliveMillis=50").trim().lines(),
        )
    }

    @Test
    fun `P7 shared threads pin no caller's class loader`() {
        assertEquals("collected", ChildJvm.run(FirstCaller, LONG_KEEP_ALIVE).trim())
    }

    @Test
    @EnabledOnOs(OS.LINUX)
    fun `P8 an idle process makes no wake-ups`() {
        ChildJvm(Idle.javaClass.name, jvmArgs = listOf(LONG_KEEP_ALIVE)).use { child ->
            child.awaitLine("idle")
            assertTrue(contextSwitches(child.process).size >= 4)
            awaitUntil("no thread of ours has woken for two seconds") {
                val before = contextSwitches(child.process)
                Thread.sleep(2_000)
                before == contextSwitches(child.process)
            }
        }
    }

    @Test
    fun `P8 the JVM exits with scopes open, workers blocked and timers set`() {
        assertEquals("returning", ChildJvm.run(Abandon, LONG_KEEP_ALIVE).trim())
    }

    /** The kernel's counts of context switches, for each of our threads. */
    private fun contextSwitches(process: Process): Map<Path, List<String>> =
        Path.of("/proc/${process.pid()}/task").listDirectoryEntries()
            .filter { runCatching { it.resolve("comm").readText() }.getOrDefault("").startsWith("ironscope") }
            .associateWith { task -> task.resolve("status").readLines().filter { "ctxt_switches" in it } }

    object Retire {
        @JvmStatic
        fun main(args: Array<String>): Unit = runBlocking {
            val owned = ThreadPoolCoroutineScope(1, "owned")
            val first = owned.worker()
            useSharedThreads()
            eventually("the shared threads have retired") {
                liveThreads().none { it.name.startsWith("ironscope-") }
            }
            println("retired")
            println("same worker: ${owned.worker() === first}")
            useSharedThreads()
            println("restarted")
        }
    }

    object FirstCaller {
        private val inherited = InheritableThreadLocal<ClassLoader>()

        @JvmStatic
        fun main(args: Array<String>) {
            val loader = callWithOwnLoader()
            collectGarbageUntil("the caller's class loader is collected") { loader.get() == null }
            println("collected")
        }

        private fun callWithOwnLoader(): WeakReference<ClassLoader> {
            val loader = URLClassLoader(emptyArray())
            thread(contextClassLoader = loader) {
                inherited.set(loader)
                runBlocking { useSharedThreads() }
            }.join()
            return WeakReference(loader)
        }
    }

    object Idle {
        @JvmStatic
        fun main(args: Array<String>) {
            ThreadPoolCoroutineScope(2, "ironscope-own").use { scope ->
                runBlocking {
                    useSharedThreads()
                    scope.launchStarted { delay(1.days) }
                    repeat(1_000) { scope.offload {} }
                }
                println("idle")
                System.`in`.read()
            }
        }
    }

    object Abandon {
        @JvmStatic
        fun main(args: Array<String>): Unit = runBlocking {
            useSharedThreads()
            for (kind in ScopeKind.available()) {
                val scope = kind.create("abandoned", null, EmptyCoroutineContext)
                scope.launchStarted { delay(1.days) }
                scope.launchStarted { Thread.sleep(Long.MAX_VALUE) }
            }
            println("returning")
        }
    }
}

private const val LONG_KEEP_ALIVE = "-Dironscope.keepAliveMillis=3600000"

/** Starts a thread of each shared kind. */
private suspend fun useSharedThreads() {
    for (shared in listOf(
        NativeDispatchers.Default,
        NativeDispatchers.IO,
        NativeDispatchers.IO.limitedParallelism(2),
    )) {
        withContext(shared) { withTimeoutOrNull(5) { awaitCancellation() } }
    }
}
