package dev.ironscope.tests.scopes

import dev.ironscope.IoCoroutineScope
import dev.ironscope.NativeDispatchers
import dev.ironscope.tests.support.ScopeKind
import dev.ironscope.tests.support.worksFor
import kotlinx.coroutines.async
import kotlinx.coroutines.withContext
import org.junit.jupiter.api.Test
import kotlin.test.assertEquals
import kotlin.test.assertTrue

class IoCoroutineScopeTest : AbstractCoroutineScopeTest(ScopeKind.IO) {
    override fun withDefaults() = IoCoroutineScope()

    override fun isItsWorker(thread: Thread) = thread.worksFor("ironscope-io")

    @Test
    fun `64 blocked calls leave the default pool free`() = scenario {
        scope(ScopeKind.IO).blockWorkers(64)
        assertEquals(1, scope(ScopeKind.DEFAULT).async { 1 }.await())
    }

    @Test
    fun `the shared dispatcher works without a scope`() = scenario {
        assertTrue(withContext(NativeDispatchers.IO) { isItsWorker(Thread.currentThread()) })
    }
}
