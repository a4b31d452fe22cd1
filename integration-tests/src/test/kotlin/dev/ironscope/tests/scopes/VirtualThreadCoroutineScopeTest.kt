package dev.ironscope.tests.scopes

import dev.ironscope.VirtualThreadCoroutineScope
import dev.ironscope.tests.support.ScopeFixture
import dev.ironscope.tests.support.ScopeKind
import kotlinx.coroutines.launch
import org.junit.jupiter.api.Test
import org.junit.jupiter.api.condition.EnabledForJreRange
import kotlin.test.assertContains
import kotlin.test.assertEquals
import kotlin.test.assertFailsWith

@EnabledForJreRange(minVersion = 21)
class VirtualThreadCoroutineScopeTest : AbstractCoroutineScopeTest(ScopeKind.VIRTUAL) {
    override fun withDefaults() = VirtualThreadCoroutineScope()

    // The tests are compiled for JDK 17, which lacks the method.
    override fun isItsWorker(thread: Thread) = Thread::class.java.getMethod("isVirtual").invoke(thread) == true

    @Test
    fun `2,000 calls block at once`() = scenario {
        val scope = scope(ScopeKind.VIRTUAL)
        val gate = gate()
        repeat(2_000) { launch { scope.offload(block = gate::pass) } }
        gate.awaitArrivals(2_000)
        assertEquals(2_000, scope.metrics().activeCalls)
        gate.open()
    }
}

@EnabledForJreRange(maxVersion = 20)
class MissingVirtualThreadsTest : ScopeFixture() {
    @Test
    fun `the error names the JDK that is needed, and leaves the parent as it was`() {
        val parent = scope()
        val refusal = assertFailsWith<UnsupportedOperationException> { VirtualThreadCoroutineScope(parent = parent) }
        assertContains(refusal.message.orEmpty(), "21")
        assertEquals(emptyList(), parent.dump().children)
    }
}
