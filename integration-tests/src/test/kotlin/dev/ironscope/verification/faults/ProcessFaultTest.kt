package dev.ironscope.verification.faults

import dev.ironscope.NativeDispatchers
import dev.ironscope.ThreadPoolCoroutineScope
import dev.ironscope.tests.support.Boom
import dev.ironscope.tests.support.ChildJvm
import dev.ironscope.tests.support.Gate
import dev.ironscope.tests.support.awaitUntil
import dev.ironscope.tests.support.launchStarted
import dev.ironscope.verification.RandomCalls
import dev.ironscope.verification.assertAllStillWorks
import dev.ironscope.verification.assertShutsDown
import dev.ironscope.verification.command
import dev.ironscope.verification.setTimer
import dev.ironscope.withCancelAction
import kotlinx.coroutines.CoroutineExceptionHandler
import kotlinx.coroutines.asExecutor
import kotlinx.coroutines.awaitCancellation
import kotlinx.coroutines.cancelAndJoin
import kotlinx.coroutines.launch
import kotlinx.coroutines.runBlocking
import org.junit.jupiter.api.Tag
import org.junit.jupiter.api.Test
import org.junit.jupiter.api.condition.DisabledOnOs
import org.junit.jupiter.api.condition.OS
import java.util.concurrent.ConcurrentHashMap
import kotlin.concurrent.thread
import kotlin.random.Random
import kotlin.system.exitProcess

@Tag("slow")
class ProcessFaultTest {
    @Test
    fun `handlers and actions that throw are all heard, and stop nothing`() {
        ChildJvm.run(Throwers)
    }

    @Test
    fun `the JVM exits under load`() {
        for ((how, status) in listOf("return" to 0, "exit" to 7)) {
            ChildJvm(Load::class.java.name, listOf(how)).use { it.awaitExit(status) }
        }
    }

    @Test
    @DisabledOnOs(OS.WINDOWS)
    fun `a process that is stopped and continued loses nothing`() {
        ChildJvm(Load::class.java.name, listOf("finish"), listOf("-Dironscope.keepAliveMillis=20")).use { child ->
            child.awaitLine("loaded")
            repeat(5) {
                for (signal in listOf("STOP", "CONT")) {
                    command("sh", "-c", "kill -$signal ${child.process.pid()}")
                    Thread.sleep(150)
                }
            }
            child.process.outputStream.close()
            child.awaitExit()
        }
    }
}

object Load {
    @Volatile private var running = true

    @JvmStatic
    fun main(args: Array<String>) {
        val calls = RandomCalls()
        val callers = List(2) { seed ->
            val random = Random(seed)
            thread(isDaemon = true) { while (running) calls.call(random) }
        }
        awaitUntil("there is load") { calls.accounted > 5_000 }
        println("loaded")
        if (args[0] == "return") return
        if (args[0] == "exit") exitProcess(7)
        System.`in`.read()
        running = false
        callers.forEach(Thread::join)
        calls.finish()
    }
}

/** Even the handlers that hear of a failure throw. */
object Throwers {
    private val heard = ConcurrentHashMap.newKeySet<String>()

    @JvmStatic
    fun main(args: Array<String>): Unit = runBlocking {
        Thread.setDefaultUncaughtExceptionHandler { _, failure ->
            heard += Regex("Boom: (.*)").findAll(failure.stackTraceToString()).map { it.groupValues[1] }
            throw Boom("last resort")
        }
        val scope = ThreadPoolCoroutineScope(1, context = CoroutineExceptionHandler { _, _ -> throw Boom("handler") })
        scope.launch { throw Boom("job") }.join()
        NativeDispatchers.Default.asExecutor().execute { throw Boom("task") }
        NativeDispatchers.Default.setTimer(1) { throw Boom("timeout") }

        val gate = Gate()
        val action = Runnable {
            gate.open()
            throw Boom("cancel action")
        }
        val caller = launch { scope.offload { withCancelAction(action, gate::pass) } }
        gate.awaitArrivals()
        caller.cancelAndJoin()

        scope.launchStarted { awaitCancellation() }.invokeOnCompletion { throw Boom("completion") }
        scope.invokeOnTermination { throw Boom("termination") }
        scope.close()
        scope.assertShutsDown()
        val all = setOf("job", "handler", "task", "timeout", "cancel action", "completion", "termination")
        runCatching {
            awaitUntil("all are heard") { heard.containsAll(all) }
        }.onFailure { println(all - heard) }.getOrThrow()
        assertAllStillWorks()
    }
}
