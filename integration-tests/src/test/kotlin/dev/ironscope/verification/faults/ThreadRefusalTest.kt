package dev.ironscope.verification.faults

import dev.ironscope.DefaultCoroutineScope
import dev.ironscope.NativeDispatchers
import dev.ironscope.ThreadPoolCoroutineScope
import dev.ironscope.tests.support.ChildJvm
import dev.ironscope.tests.support.Gate
import dev.ironscope.tests.support.NativeCounts
import dev.ironscope.tests.support.PATIENCE
import dev.ironscope.tests.support.awaitUntil
import dev.ironscope.verification.MEGABYTE
import dev.ironscope.verification.assertAllStillWorks
import dev.ironscope.verification.command
import dev.ironscope.verification.ironscopeThreads
import dev.ironscope.verification.processSize
import dev.ironscope.verification.setTimer
import kotlinx.coroutines.launch
import org.junit.jupiter.api.Tag
import org.junit.jupiter.api.Test
import org.junit.jupiter.api.condition.EnabledOnOs
import org.junit.jupiter.api.condition.OS
import java.time.Duration
import java.util.concurrent.CompletableFuture
import java.util.concurrent.CompletionException
import java.util.concurrent.CopyOnWriteArrayList
import java.util.concurrent.CountDownLatch
import java.util.concurrent.Executors
import java.util.concurrent.ThreadPoolExecutor
import java.util.logging.Logger
import kotlin.concurrent.thread
import kotlin.test.assertContains
import kotlin.test.assertEquals
import kotlin.test.assertFailsWith
import kotlin.test.assertFalse
import kotlin.test.assertIs
import kotlin.test.assertTrue
import kotlin.time.toJavaDuration

@Tag("slow")
@EnabledOnOs(OS.LINUX)
class ThreadRefusalTest {
    @Test
    fun `work that needs a refused thread fails clearly or runs once threads are granted again`() {
        val options = arrayOf("-Dironscope.keepAliveMillis=20", "-Dironscope.stallMillis=600000", "-Xlog:disable")
        ChildJvm.run(Refusals, "-Xss512m", *options)
    }
}

/** Its threads have huge stacks, so a cap on its address space refuses them and little else. */
object Refusals {
    private val helpers = Executors.newFixedThreadPool(2) { Thread(it).apply { isDaemon = true } } as ThreadPoolExecutor
    private val warnings = CopyOnWriteArrayList<String>()
    private val log = Logger.getLogger("dev.ironscope")

    @JvmStatic
    fun main(args: Array<String>) {
        log.setFilter { warnings.add(it.message) }
        helpers.prestartAllCoreThreads()
        for (case in listOf(::noThreadAtAll, ::noTimekeeper, ::noDeadline, ::noSecondWorker, ::noThreadToEndAPool)) {
            case()
            assertAllStillWorks()
            awaitUntil("shared threads retire") { ironscopeThreads().isEmpty() }
        }
    }

    private fun noThreadAtAll() {
        val scope = DefaultCoroutineScope()
        val job = refusingThreads {
            CompletableFuture.supplyAsync({ scope.launch {} }, helpers).also { awaitWarning("ironscope-default") }
        }
        awaitUntil("the job has run") { job.getNow(null)?.isCompleted == true }
        assertFalse(job.join().isCancelled)
        scope.close()
    }

    /** A timer that was accepted while another's start was failing would never fire. */
    private fun noTimekeeper() = refusingThreads {
        List(2) {
            helpers.submit {
                repeat(300) {
                    val error = assertFailsWith<OutOfMemoryError> { NativeDispatchers.Default.setTimer(1) {} }
                    assertContains(error.message!!, "native thread")
                }
            }
        }.forEach { it.get() }
        assertEquals(0, NativeCounts.liveTimers)
    }

    private fun noDeadline() = Gate().use { gate ->
        val scope = ThreadPoolCoroutineScope(1, "stuck")
        scope.launch { gate.pass() }
        awaitUntil("only the blocked worker is left") { gate.arrivals == 1 && ironscopeThreads().size == 1 }
        val report = refusingThreads { scope.shutdownAsync(Duration.ZERO) }
        assertIs<OutOfMemoryError>(assertFailsWith<CompletionException> { report.getNow(null) }.cause)
        assertTrue(scope.scopeClosed)
    }

    private fun noSecondWorker() = Gate().use { gate ->
        val scope = ThreadPoolCoroutineScope(2, "pair")
        val timer = NativeDispatchers.Default.setTimer(Long.MAX_VALUE) {}
        scope.launch { gate.pass() }
        awaitUntil("the first worker is blocked") { gate.arrivals == 1 }
        val second = refusingThreads { scope.launch {}.also { awaitWarning("pair") } }
        awaitUntil("a second worker has run the job") { second.isCompleted }
        timer.dispose()
        scope.close()
    }

    private fun noThreadToEndAPool() {
        val scope = ThreadPoolCoroutineScope(1, "ending")
        scope.offloadAsync {}.join()
        val timer = NativeDispatchers.Default.setTimer(Long.MAX_VALUE) {}
        val report =
            refusingThreads {
                scope.shutdownAsync(PATIENCE.toJavaDuration(), PATIENCE.toJavaDuration()).also {
                    awaitWarning("ironscope-handler")
                }
            }
        assertTrue(report.join().isClean)
        timer.dispose()
    }

    private fun awaitWarning(pool: String) = awaitUntil("a warning names $pool") {
        warnings.any { "refused a thread" in it && pool in it }
    }

    private fun <T> refusingThreads(block: () -> T): T {
        capAddressSpace("${processSize("VmSize") + 256 * MEGABYTE}")
        val over = CountDownLatch(1)
        try {
            // These use up the stacks that the C library keeps from ended threads.
            assertFailsWith<OutOfMemoryError> { while (true) thread(isDaemon = true, block = over::await) }
            return block()
        } finally {
            over.countDown()
            capAddressSpace("unlimited")
        }
    }

    private fun capAddressSpace(bytes: String) =
        command("prlimit", "--pid=${ProcessHandle.current().pid()}", "--as=$bytes:")
}
