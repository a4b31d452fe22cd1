package dev.ironscope.tests.ffi

import dev.ironscope.DefaultCoroutineScope
import dev.ironscope.tests.support.ChildJvm
import dev.ironscope.tests.support.awaitUntil
import dev.ironscope.tests.support.collectGarbageUntil
import dev.ironscope.tests.support.eventually
import dev.ironscope.tests.support.liveThreads
import kotlinx.coroutines.CoroutineStart
import kotlinx.coroutines.async
import kotlinx.coroutines.delay
import kotlinx.coroutines.launch
import kotlinx.coroutines.runBlocking
import org.junit.jupiter.api.Test
import org.junit.jupiter.api.condition.EnabledOnOs
import org.junit.jupiter.api.condition.OS
import java.io.File
import java.lang.ref.WeakReference
import java.net.URLClassLoader
import java.util.concurrent.CountDownLatch
import java.util.function.Consumer
import java.util.function.LongBinaryOperator
import kotlin.system.exitProcess
import kotlin.test.assertEquals

/** What native tasks mean for the life of a JVM. Each program runs in one of its own. */
class ProcessTest {
    private fun outputOf(program: Any, vararg options: String): String {
        val libraries = "-Djava.library.path=${System.getProperty("java.library.path")}"
        return ChildJvm.run(program, libraries, "-Xcheck:jni", "-Dironscope.keepAliveMillis=50", *options).trim()
    }

    @Test
    fun `the JVM exits while tasks keep ending, and one may end after it has gone`() {
        for (how in listOf("return", "exit")) assertEquals("at exit: 0", outputOf(ExitUnderLoad, "-Dhow=$how"))
    }

    @Test
    @EnabledOnOs(OS.LINUX)
    fun `while a task is under way the courier is detached and asleep, and then it retires`() {
        assertEquals("retired", outputOf(Idle))
    }

    @Test
    fun `the class loader is collected, and its table still answers`() {
        assertEquals("STALE_HANDLE STALE_HANDLE", outputOf(Redeploy))
    }

    @Test
    fun `a result that the heap cannot hold is an error for its caller alone`() {
        assertEquals("OutOfMemoryError, and then terminated: true", outputOf(HugeResult, "-Xmx32m"))
    }
}

object ExitUnderLoad {
    @JvmStatic
    fun main(args: Array<String>) {
        val scope = DefaultCoroutineScope()
        val busy = CountDownLatch(500)
        scope.launch(start = CoroutineStart.UNDISPATCHED) {
            scope.awaitTask { register().also { Probe.completeAtExit(api, handle) } }
        }
        repeat(4) { scope.launch { while (true) scope.roundTrip().also { busy.countDown() } } }
        busy.await()
        if (System.getProperty("how") == "exit") exitProcess(0)
    }
}

object Idle {
    /** The courier's context switches, or null if there is no such thread. */
    private fun switches(): List<String>? = File("/proc/self/task").listFiles()!!
        .mapNotNull { runCatching { it.resolve("status").readLines() }.getOrNull() }
        .find { "ironscope-couri" in it.first() }
        ?.filter { "ctxt_switches" in it }

    @JvmStatic
    fun main(args: Array<String>) = runBlocking {
        DefaultCoroutineScope().use { scope ->
            lateinit var task: Task
            val caller = async(start = CoroutineStart.UNDISPATCHED) { scope.awaitTask { task = also { register() } } }
            repeat(20) { scope.roundTrip() }
            // Six times as long as any of its timed waits.
            do {
                val before = checkNotNull(switches())
                delay(300)
            } while (switches() != before)
            check(liveThreads().none { it.name == "ironscope-courier" })
            task.complete()
            caller.await()
            eventually("the courier retires") { switches() == null }
            scope.roundTrip()
            println("retired")
        }
    }
}

object Redeploy {
    class Application : Consumer<LongBinaryOperator> {
        override fun accept(start: LongBinaryOperator) = runBlocking {
            DefaultCoroutineScope().use { scope ->
                repeat(20) { scope.awaitNative("task") { api, task -> start.applyAsLong(api, task) } }
            }
        }
    }

    private fun deploy(): Pair<Task, WeakReference<*>> {
        val path = System.getProperty("java.class.path").split(File.pathSeparator).map { File(it).toURI().toURL() }
        val loader = URLClassLoader(path.toTypedArray(), ClassLoader.getPlatformClassLoader())
        lateinit var last: Task

        @Suppress("UNCHECKED_CAST")
        val application = loader.loadClass(Application::class.java.name).getConstructor().newInstance()
            as Consumer<LongBinaryOperator>
        application.accept { api, task ->
            last = Task(api, task).apply { register().also { completeOnAThread() } }
            0
        }
        return last to WeakReference(loader)
    }

    @JvmStatic
    fun main(args: Array<String>) {
        val (task, loader) = deploy()
        collectGarbageUntil("the loader is collected") { loader.get() == null }
        awaitUntil("all is released") { Probe.unreleased() == 0 }
        val (newer, _) = deploy()
        println("${task.complete()} ${Task(newer.api, task.handle).complete()}")
    }
}

object HugeResult {
    @JvmStatic
    fun main(args: Array<String>) = runBlocking {
        val scope = DefaultCoroutineScope()
        val outcome =
            runCatching { scope.awaitTask { register().also { Probe.completeZeros(api, handle, 64 shl 20) } } }
        scope.roundTrip()
        val report = scope.shutdownBlocking(java.time.Duration.ofMinutes(1))
        println("${outcome.exceptionOrNull()?.javaClass?.simpleName}, and then terminated: ${report.terminated}")
    }
}
