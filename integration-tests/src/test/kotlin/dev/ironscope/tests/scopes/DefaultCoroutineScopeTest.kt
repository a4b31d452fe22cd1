package dev.ironscope.tests.scopes

import dev.ironscope.DefaultCoroutineScope
import dev.ironscope.NativeDispatchers
import dev.ironscope.tests.support.PATIENCE
import dev.ironscope.tests.support.ScopeKind
import dev.ironscope.tests.support.maxThreads
import dev.ironscope.tests.support.worker
import dev.ironscope.tests.support.worksFor
import kotlinx.coroutines.withContext
import org.junit.jupiter.api.Test
import kotlin.test.assertEquals
import kotlin.test.assertTrue

class DefaultCoroutineScopeTest : AbstractCoroutineScopeTest(ScopeKind.DEFAULT) {
    override fun withDefaults() = DefaultCoroutineScope()

    override fun isItsWorker(thread: Thread) = thread.worksFor("ironscope-default")

    @Test
    fun `the pool has one thread per core, and at least two`() {
        val scope = scope(ScopeKind.DEFAULT)
        assertEquals(maxOf(2, Runtime.getRuntime().availableProcessors()), scope.maxThreads)
    }

    @Test
    fun `closing one scope leaves the shared pool to the others`() = scenario {
        val (closed, other) = List(2) { scope(ScopeKind.DEFAULT) }
        closed.worker()
        assertTrue(closed.shutdown(PATIENCE).isClean)
        assertTrue(isItsWorker(other.worker()))
        assertTrue(withContext(NativeDispatchers.Default) { isItsWorker(Thread.currentThread()) })
    }
}
