package dev.ironscope.tests.operations

import dev.ironscope.ScopeSnapshot
import dev.ironscope.ThreadPoolCoroutineScope
import dev.ironscope.junit.IronscopeExtension
import dev.ironscope.tests.support.OnEveryScope
import dev.ironscope.tests.support.PATIENCE
import dev.ironscope.tests.support.ScopeKind
import dev.ironscope.tests.support.workersOf
import kotlinx.coroutines.ExperimentalCoroutinesApi
import kotlinx.coroutines.async
import kotlinx.coroutines.awaitCancellation
import kotlinx.coroutines.delay
import kotlinx.coroutines.launch
import kotlinx.coroutines.test.StandardTestDispatcher
import kotlinx.coroutines.test.currentTime
import kotlinx.coroutines.test.runTest
import kotlinx.coroutines.withTimeoutOrNull
import org.junit.jupiter.api.Test
import org.junit.jupiter.api.extension.RegisterExtension
import kotlin.test.assertEquals
import kotlin.test.assertNull
import kotlin.test.assertSame
import kotlin.test.assertTrue
import kotlin.time.Duration.Companion.days
import kotlin.time.Duration.Companion.hours
import kotlin.time.Duration.Companion.minutes

@OptIn(ExperimentalCoroutinesApi::class)
class VirtualTimeTest {
    @RegisterExtension
    val scopes = IronscopeExtension()

    @OnEveryScope
    fun `a test dispatcher gives delays and timeouts virtual time`(kind: ScopeKind) = runTest {
        val scope = scopes.own(kind.create("virtual", null, StandardTestDispatcher(testScheduler)))
        scope.launch { delay(1.days) }.join()
        assertEquals(1.days.inWholeMilliseconds, currentTime)
        assertNull(scope.async { withTimeoutOrNull(1.days) { awaitCancellation() } }.await())
        assertEquals(2.days.inWholeMilliseconds, currentTime)
        assertSame(Thread.currentThread(), scope.offload { Thread.currentThread() })
        assertEquals(emptyList(), workersOf("virtual"))
    }

    @Test
    fun `with backgroundScope's context, an endless loop ends with the test`() {
        lateinit var scope: ThreadPoolCoroutineScope
        runTest {
            scope = scopes.own(ThreadPoolCoroutineScope(4, "poller", context = backgroundScope.coroutineContext))
            var polls = 0
            scope.launch {
                while (true) {
                    delay(1.hours)
                    polls++
                }
            }
            delay(1.days + 1.minutes)
            assertEquals(24, polls)
        }
        assertEquals(ScopeSnapshot.State.CANCELLED to emptyList(), scope.dump().let { it.state to it.work })
    }

    @Test
    fun `a shutdown's grace is real time, so jobs in virtual time finish`() = runTest {
        val scope = scopes.own(ThreadPoolCoroutineScope(1, context = StandardTestDispatcher(testScheduler)))
        scope.launch { delay(1.days) }
        assertTrue(scope.shutdown(PATIENCE).isClean)
        assertEquals(1.days.inWholeMilliseconds, currentTime)
    }
}
