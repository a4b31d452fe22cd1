package dev.ironscope.verification.faults

import dev.ironscope.DefaultCoroutineScope
import dev.ironscope.NativeDispatchers
import dev.ironscope.ThreadPoolCoroutineScope
import dev.ironscope.tests.support.ChildJvm
import dev.ironscope.tests.support.NativeCounts
import dev.ironscope.tests.support.awaitUntil
import dev.ironscope.tests.support.sleeper
import dev.ironscope.verification.assertAllStillWorks
import dev.ironscope.verification.assertShutsDown
import dev.ironscope.verification.ironscopeThreads
import dev.ironscope.verification.setTimer
import kotlinx.coroutines.asExecutor
import kotlinx.coroutines.async
import kotlinx.coroutines.runBlocking
import org.junit.jupiter.api.Tag
import org.junit.jupiter.api.Test
import java.util.concurrent.atomic.AtomicInteger
import kotlin.test.assertEquals
import kotlin.test.assertFailsWith

@Tag("slow")
class StackOverflowTest {
    @Test
    fun `a call at the end of the stack either throws or takes full effect`() {
        for (mode in listOf("-Xint", "-Xmixed")) {
            ChildJvm.run(Overflows, mode, "-Xss256k", "-XX:MaxJavaStackTraceDepth=12", "-Dironscope.keepAliveMillis=3")
        }
    }
}

object Overflows {
    private const val ROUNDS = 6

    @JvmStatic
    fun main(args: Array<String>) {
        val pool = NativeDispatchers.Default
        val executor = pool.asExecutor()
        // The first round of each is also the first use, which loads classes. Later ones find the threads idle or gone.
        runsOnce("task") { executor.execute(it) }
        runsOnce("timer") { pool.setTimer(1, it) }
        closing()
        inATask()
        assertAllStillWorks()
    }

    private fun runsOnce(what: String, submit: (Runnable) -> Unit) {
        val runs = AtomicInteger()
        val task = Runnable { runs.incrementAndGet() }
        for (round in 1..ROUNDS) {
            asDeepAsPossible { submit(task) }
            awaitUntil("$what $round has run") { runs.get() >= round }
            if (round % 2 == 0) awaitUntil("the threads retire") { ironscopeThreads().isEmpty() }
        }
        assertEquals(ROUNDS, runs.get())
    }

    private fun closing() = repeat(ROUNDS) {
        val root = DefaultCoroutineScope()
        val jobs = runBlocking { listOf(root.sleeper(), ThreadPoolCoroutineScope(1, parent = root).sleeper()) }
        asDeepAsPossible(root::close)
        awaitUntil("the scopes have ended") { jobs.all { it.isCompleted } && NativeCounts.liveNodes == 0L }
    }

    private fun inATask(): Unit = runBlocking {
        val scope = ThreadPoolCoroutineScope(1)
        val worker = scope.offload(Thread::currentThread)
        assertFailsWith<StackOverflowError> { scope.async { forever() }.await() }
        assertFailsWith<StackOverflowError> { scope.offload(::forever) }
        assertEquals(worker, scope.offload(Thread::currentThread))
        scope.assertShutsDown()
    }

    private fun forever(): Int = forever() + 1

    /** Tries [action] at the end of the stack, and again one frame further up each time that it overflows. */
    private fun asDeepAsPossible(action: () -> Unit) {
        try {
            asDeepAsPossible(action)
        } catch (_: StackOverflowError) {
            action()
        }
    }
}
