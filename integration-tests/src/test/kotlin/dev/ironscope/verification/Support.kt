package dev.ironscope.verification

import dev.ironscope.CloseableCoroutineScope
import dev.ironscope.DefaultCoroutineScope
import dev.ironscope.IoCoroutineScope
import dev.ironscope.NativeDispatchers
import dev.ironscope.ThreadPoolCoroutineScope
import dev.ironscope.VirtualThreadCoroutineScope
import dev.ironscope.tests.support.PATIENCE
import dev.ironscope.tests.support.liveThreads
import kotlinx.coroutines.CoroutineDispatcher
import kotlinx.coroutines.Delay
import kotlinx.coroutines.DisposableHandle
import kotlinx.coroutines.InternalCoroutinesApi
import kotlinx.coroutines.async
import kotlinx.coroutines.awaitCancellation
import kotlinx.coroutines.delay
import kotlinx.coroutines.runBlocking
import kotlinx.coroutines.withTimeoutOrNull
import java.io.File
import java.lang.management.ManagementFactory
import javax.management.ObjectName
import kotlin.coroutines.CoroutineContext
import kotlin.coroutines.EmptyCoroutineContext
import kotlin.random.Random
import kotlin.test.assertEquals
import kotlin.test.assertTrue
import kotlin.time.toJavaDuration

const val MEGABYTE = 1L shl 20

/** The seed of a long run: `-Pironscope.seed`, or a new one. */
fun stressSeed(): Long = (System.getProperty("ironscope.seed")?.toLong() ?: Random.nextLong()).also {
    println("To repeat this run, pass -Pironscope.seed=$it")
}

/** One of the four kinds of scope, by any [number]. */
fun scopeOfKind(
    number: Int,
    name: String,
    parent: CloseableCoroutineScope?,
    context: CoroutineContext,
): CloseableCoroutineScope = when (val kind = number.mod(8)) {
    0, 1 -> ThreadPoolCoroutineScope(1 + 2 * kind, name, parent, context)
    2, 3 -> IoCoroutineScope(name, parent, context)
    4 if Runtime.version().feature() >= 21 -> VirtualThreadCoroutineScope(name, parent, context)
    else -> DefaultCoroutineScope(name, parent, context)
}

/** Sets a timer as `withTimeout` does, but with no coroutine whose own state a fault could break. */
@OptIn(InternalCoroutinesApi::class)
fun CoroutineDispatcher.setTimer(millis: Long, action: Runnable): DisposableHandle =
    (this as Delay).invokeOnTimeout(millis, action, EmptyCoroutineContext)

fun CloseableCoroutineScope.assertShutsDown() {
    val report = shutdownBlocking(PATIENCE.toJavaDuration(), PATIENCE.toJavaDuration())
    assertTrue(report.terminated, "$report")
}

/** Uses the shared pools, a new one, both kinds of timer and the tree. */
fun assertAllStillWorks() = runBlocking {
    val root = DefaultCoroutineScope()
    for (scope in listOf(root, IoCoroutineScope(parent = root), ThreadPoolCoroutineScope(2, parent = root))) {
        val answer = scope.async(NativeDispatchers.IO.limitedParallelism(1)) {
            delay(1)
            withTimeoutOrNull(1) { awaitCancellation() } ?: scope.offload { 42 }
        }
        assertEquals(42, withTimeoutOrNull(PATIENCE) { answer.await() })
    }
    root.assertShutsDown()
}

fun liveHeap(): Long {
    System.gc()
    return ManagementFactory.getMemoryMXBean().heapMemoryUsage.used
}

/** A size from Linux's `/proc/self/status`, in bytes. */
fun processSize(field: String): Long =
    File("/proc/self/status").readLines().first { it.startsWith("$field:") }.filter(Char::isDigit).toLong() * 1024

/** Resident memory, once the C allocator has returned what was freed. */
fun residentMemory(): Long {
    ManagementFactory.getPlatformMBeanServer()
        .invoke(ObjectName("com.sun.management:type=DiagnosticCommand"), "systemTrimNativeHeap", null, null)
    return processSize("VmRSS")
}

/** Runs a program of the system, such as `kill`, to a successful end. */
fun command(vararg words: String): Unit = assertEquals(0, ProcessBuilder(*words).inheritIO().start().waitFor())

/** The live workers of all pools, and the thread that keeps time. */
fun ironscopeThreads(): List<Thread> = liveThreads().filter { it.javaClass.name.startsWith("dev.ironscope.") }
