package dev.ironscope.tests.scopes

import dev.ironscope.ThreadPoolCoroutineScope
import dev.ironscope.newFixedThreadPoolContext
import dev.ironscope.tests.support.ScopeKind
import dev.ironscope.tests.support.maxThreads
import dev.ironscope.tests.support.worksFor
import kotlinx.coroutines.isActive
import org.junit.jupiter.api.Test
import org.junit.jupiter.params.ParameterizedTest
import org.junit.jupiter.params.provider.ValueSource
import kotlin.test.assertContains
import kotlin.test.assertEquals
import kotlin.test.assertFailsWith
import kotlin.test.assertTrue

class ThreadPoolCoroutineScopeTest : AbstractCoroutineScopeTest(ScopeKind.POOL) {
    override fun withDefaults() = ThreadPoolCoroutineScope()

    override fun isItsWorker(thread: Thread) = thread.worksFor("ThreadPoolCoroutineScope")

    @ParameterizedTest
    @ValueSource(ints = [0, -1, Int.MIN_VALUE, 4097, Int.MAX_VALUE])
    fun `S6 a pool size out of range is refused by name`(size: Int) {
        val parent = scope()
        val refusal =
            assertFailsWith<IllegalArgumentException> { ThreadPoolCoroutineScope(poolSize = size, parent = parent) }
        assertContains(refusal.message.orEmpty(), "poolSize")
        assertContains(refusal.message.orEmpty(), "$size")
        assertEquals(emptyList(), parent.dump().children)
        assertContains(
            assertFailsWith<IllegalArgumentException> {
                newFixedThreadPoolContext(size, "bad")
            }.message.orEmpty(),
            "nThreads",
        )
    }

    @ParameterizedTest
    @ValueSource(ints = [1, 4096])
    fun `S6 the smallest and the largest pool work`(size: Int) = scenario {
        val scope = pool(size)
        assertEquals(size, scope.maxThreads)
        assertEquals(1, scope.offload { 1 })
    }

    @Test
    fun `a negative queue limit is refused by name, and leaves the parent as it was`() {
        val parent = scope()
        val refusal =
            assertFailsWith<IllegalArgumentException> { ThreadPoolCoroutineScope(parent = parent, queueLimit = -1) }
        assertContains(refusal.message.orEmpty(), "queueLimit")
        assertEquals(emptyList(), parent.dump().children)
        assertTrue(parent.isActive)
    }

    @Test
    fun `the default size is the number of cores`() {
        val scope = own(withDefaults())
        assertEquals(Runtime.getRuntime().availableProcessors(), scope.maxThreads)
    }
}
