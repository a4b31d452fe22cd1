package dev.ironscope.junit

import dev.ironscope.CloseableCoroutineScope
import dev.ironscope.ScopeSnapshot.State
import dev.ironscope.ThreadPoolCoroutineScope
import kotlinx.coroutines.CoroutineName
import kotlinx.coroutines.CoroutineStart
import kotlinx.coroutines.NonCancellable
import kotlinx.coroutines.awaitCancellation
import kotlinx.coroutines.delay
import kotlinx.coroutines.launch
import kotlinx.coroutines.runBlocking
import kotlinx.coroutines.withContext
import org.junit.jupiter.api.AfterEach
import org.junit.jupiter.api.BeforeAll
import org.junit.jupiter.api.BeforeEach
import org.junit.jupiter.api.RepeatedTest
import org.junit.jupiter.api.Test
import org.junit.jupiter.api.TestInstance
import org.junit.jupiter.api.extension.ExtendWith
import org.junit.jupiter.api.extension.RegisterExtension
import org.junit.platform.engine.discovery.DiscoverySelectors.selectClass
import org.junit.platform.testkit.engine.EngineTestKit
import java.time.Duration
import java.util.concurrent.CopyOnWriteArrayList
import java.util.concurrent.CountDownLatch
import java.util.concurrent.CyclicBarrier
import java.util.concurrent.Semaphore
import kotlin.reflect.KClass
import kotlin.test.assertContains
import kotlin.test.assertEquals
import kotlin.test.assertFalse
import kotlin.test.assertSame

private val seen = CopyOnWriteArrayList<CloseableCoroutineScope>()
private val gate = Semaphore(0)

private fun CloseableCoroutineScope.startStuckJob() {
    val started = CountDownLatch(1)
    launch(CoroutineName("stubborn")) {
        started.countDown()
        gate.acquire()
    }
    started.await()
}

/** Runs each nested class in a JUnit engine of its own, and looks at what became of it. */
class IronscopeExtensionTest {
    private fun failuresOf(subject: KClass<*>, tests: Long, parallel: Boolean = false): List<Throwable> {
        val results = EngineTestKit.engine("junit-jupiter")
            .selectors(selectClass(subject.java))
            .configurationParameter("junit.jupiter.execution.parallel.enabled", "$parallel")
            .configurationParameter("junit.jupiter.execution.parallel.mode.default", "concurrent")
            .configurationParameter("junit.jupiter.execution.parallel.config.strategy", "fixed")
            .configurationParameter("junit.jupiter.execution.parallel.config.fixed.parallelism", "4")
            .execute()
        assertEquals(tests, results.testEvents().started().count())
        return results.allEvents().executions().failed().list().map {
            it.terminationInfo.executionResult.throwable.get()
        }
    }

    private fun states() = seen.map { it.dump().state }

    @AfterEach
    fun releaseSubjects() {
        gate.release()
        seen.forEach { it.shutdownBlocking(Duration.ZERO, Duration.ofMinutes(1)) }
        seen.clear()
        gate.drainPermits()
    }

    class PassesAndFails {
        @RegisterExtension
        val scopes = IronscopeExtension(Duration.ofMinutes(1))

        @BeforeEach
        fun start(parent: CloseableCoroutineScope) {
            seen += listOf(scopes.own(ThreadPoolCoroutineScope(1)), ThreadPoolCoroutineScope(1, parent = parent))
            for (scope in seen.takeLast(2)) {
                scope.launch(start = CoroutineStart.UNDISPATCHED) {
                    try {
                        awaitCancellation()
                    } finally {
                        withContext(NonCancellable) { delay(20) }
                    }
                }
            }
        }

        @Test
        fun passes(parent: CloseableCoroutineScope) = assertEquals(1, parent.dump().children.size)

        @Test
        fun fails(): Unit = throw AssertionError("on purpose")
    }

    @Test
    fun `scopes are closed and awaited on success and failure alike`() {
        assertEquals(listOf("on purpose"), failuresOf(PassesAndFails::class, tests = 2).map { it.message })
        assertEquals(List(4) { State.TERMINATED }, states())
    }

    class LeavesWork {
        @RegisterExtension
        val scopes = IronscopeExtension(Duration.ofMillis(50))

        @Test
        fun test() = scopes.own(ThreadPoolCoroutineScope(1, "leaky")).also(seen::add).startStuckJob()
    }

    @Test
    fun `work that outlives a test fails it with the dump`() {
        val message = failuresOf(LeavesWork::class, tests = 1).single().message.orEmpty()
        for (part in listOf("scope \"leaky\": closed", "1 job \"stubborn\": cancelling", "startStuckJob")) {
            assertContains(message, part)
        }
    }

    class LeavesThread {
        @RegisterExtension
        val scopes = IronscopeExtension(Duration.ofMillis(50)) { it.name.startsWith("unowned") }

        @Test
        fun test() {
            for (name in listOf("unowned", "tolerated")) {
                ThreadPoolCoroutineScope(1, name).also(seen::add).offloadAsync {}.get()
            }
        }
    }

    @Test
    fun `a watched thread that outlives a test fails it`() {
        val message = failuresOf(LeavesThread::class, tests = 1).single().message.orEmpty()
        assertContains(message, "unowned-1\n    at ")
        assertFalse("tolerated" in message)
    }

    @ExtendWith(IronscopeExtension::class)
    class JobsFail {
        @Test
        fun test(scope: CloseableCoroutineScope) =
            runBlocking { repeat(2) { scope.launch { error("job $it") }.join() } }
    }

    @Test
    fun `failed jobs of the test's scope fail the test`() {
        val failure = failuresOf(JobsFail::class, tests = 1).single()
        assertEquals(listOf("job 0", "job 1"), listOf(failure.cause, *failure.suppressed).map { it?.message })
    }

    @ExtendWith(IronscopeExtension::class)
    @TestInstance(TestInstance.Lifecycle.PER_CLASS)
    class SharesScope(private val shared: CloseableCoroutineScope) {
        @BeforeAll
        fun start(scope: CloseableCoroutineScope) = assertSame(shared, scope.also(seen::add))

        @RepeatedTest(2)
        fun test(own: CloseableCoroutineScope) {
            seen += own
            assertFalse(shared.scopeClosed || own.scopeClosed)
        }
    }

    @Test
    fun `a class's scope lasts for all its tests`() {
        assertEquals(emptyList(), failuresOf(SharesScope::class, tests = 2))
        assertEquals(3, seen.toSet().size)
        assertEquals(List(3) { State.TERMINATED }, states())
    }

    @ExtendWith(IronscopeExtension::class)
    class Concurrent {
        @Test
        fun first(scope: CloseableCoroutineScope) {
            scope.invokeOnTermination(gate::release)
            bothRun.await()
        }

        @Test
        fun second(scope: CloseableCoroutineScope) {
            bothRun.await()
            gate.acquire()
            assertFalse(scope.scopeClosed)
        }

        private companion object {
            val bothRun = CyclicBarrier(2)
        }
    }

    @Test
    fun `a test's end leaves a concurrent test's scope alone`() {
        assertEquals(emptyList(), failuresOf(Concurrent::class, tests = 2, parallel = true))
    }
}
