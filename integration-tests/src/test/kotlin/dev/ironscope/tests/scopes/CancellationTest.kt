package dev.ironscope.tests.scopes

import dev.ironscope.tests.support.Boom
import dev.ironscope.tests.support.OnEveryScope
import dev.ironscope.tests.support.RecordingHandler
import dev.ironscope.tests.support.ScopeFixture
import dev.ironscope.tests.support.ScopeKind
import dev.ironscope.tests.support.ending
import dev.ironscope.tests.support.eventually
import dev.ironscope.tests.support.launchStarted
import dev.ironscope.tests.support.sleeper
import kotlinx.coroutines.CancellationException
import kotlinx.coroutines.CoroutineScope
import kotlinx.coroutines.Dispatchers
import kotlinx.coroutines.NonCancellable
import kotlinx.coroutines.TimeoutCancellationException
import kotlinx.coroutines.awaitCancellation
import kotlinx.coroutines.cancel
import kotlinx.coroutines.cancelAndJoin
import kotlinx.coroutines.coroutineScope
import kotlinx.coroutines.delay
import kotlinx.coroutines.isActive
import kotlinx.coroutines.launch
import kotlinx.coroutines.withContext
import kotlinx.coroutines.withTimeout
import kotlinx.coroutines.yield
import java.util.concurrent.CopyOnWriteArrayList
import java.util.concurrent.atomic.AtomicBoolean
import java.util.concurrent.atomic.AtomicInteger
import kotlin.test.assertEquals
import kotlin.test.assertFalse
import kotlin.test.assertIs
import kotlin.test.assertNull
import kotlin.time.Duration.Companion.hours

/** How cancellation arrives, and what a cancelled job may still do. */
class CancellationTest : ScopeFixture() {
    @OnEveryScope
    fun `C5 cancellation arrives at delay, yield, withContext and an isActive check`(kind: ScopeKind) = scenario {
        val scope = scope(kind)
        val loops = listOf<suspend CoroutineScope.() -> Unit>(
            { while (true) delay(100) },
            { while (true) yield() },
            { while (true) withContext(Dispatchers.Default) {} },
            { while (isActive) Thread.onSpinWait() },
        )
        for (loop in loops) {
            val looping = scope.launchStarted(block = loop)
            looping.cancel()
            assertIs<CancellationException>(looping.ending())
        }
    }

    @OnEveryScope
    fun `C5 a loop that never checks runs on after cancel and close`(kind: ScopeKind) = scenario {
        val scope = scope(kind)
        val stop = AtomicBoolean()
        own(AutoCloseable { stop.set(true) })
        val turns = AtomicInteger()
        val looping = scope.launchStarted { while (!stop.get()) turns.incrementAndGet() }
        looping.cancel()
        scope.close()
        val turnsAtClose = turns.get()
        eventually("the loop has gone on") { turns.get() - turnsAtClose > 1_000 }
        assertFalse(looping.isCompleted)
        stop.set(true)
        assertIs<CancellationException>(looping.ending())
    }

    @OnEveryScope
    fun `C6 a child cancelled by its sibling fails nobody`(kind: ScopeKind) {
        val handler = RecordingHandler()
        inside(kind, handler) {
            val result = coroutineScope {
                val first = sleeper()
                launch { first.cancel() }
                launch { throw CancellationException("on its own") }.join()
                first.join()
                "carried on"
            }
            assertEquals("carried on", result)
        }
        assertEquals(emptyList(), handler.failures)
    }

    @OnEveryScope
    fun `C6 no handler hears of a timeout or of close`(kind: ScopeKind) = scenario {
        val handler = RecordingHandler()
        val scope = scope(kind, context = handler)
        assertIs<TimeoutCancellationException>(scope.launch { withTimeout(1) { awaitCancellation() } }.ending())
        val child = scope.sleeper()
        scope.close()
        child.join()
        assertEquals(emptyList(), handler.failures)
    }

    @OnEveryScope
    fun `catching Exception swallows a cancellation until the next suspension`(kind: ScopeKind) = scenario {
        val scope = scope(kind)
        val steps = CopyOnWriteArrayList<String>()
        val careless = scope.launchStarted {
            try {
                delay(1.hours)
            } catch (_: Exception) {
                steps += "swallowed"
            }
            delay(1)
            steps += "went on"
        }
        scope.clearJobs()
        careless.join()
        assertEquals(listOf("swallowed"), steps)
    }

    @OnEveryScope
    fun `rethrowing a cancellation keeps the fallback for real failures`(kind: ScopeKind) = scenario {
        val scope = scope(kind)
        val fallbacks = CopyOnWriteArrayList<Exception>()

        suspend fun load(call: suspend () -> Unit) = scope.launchStarted {
            try {
                call()
            } catch (cancellation: CancellationException) {
                throw cancellation
            } catch (failure: Exception) {
                fallbacks += failure
            }
        }
        assertNull(load { throw Boom() }.ending())
        val cancelled = load { awaitCancellation() }
        scope.clearJobs(CancellationException("shutdown"))
        assertEquals("shutdown", cancelled.ending()?.message)
        assertIs<Boom>(fallbacks.single())
    }

    @OnEveryScope
    fun `C8 cleanup can suspend only where it is non-cancellable`(kind: ScopeKind) = scenario {
        val scope = scope(kind)
        val steps = CopyOnWriteArrayList<String>()
        val cleaning = scope.launchStarted {
            try {
                awaitCancellation()
            } finally {
                withContext(NonCancellable) {
                    delay(10)
                    steps += "protected"
                }
                delay(10)
                steps += "unprotected"
            }
        }
        cleaning.cancelAndJoin()
        assertEquals(listOf("protected"), steps)
    }
}
