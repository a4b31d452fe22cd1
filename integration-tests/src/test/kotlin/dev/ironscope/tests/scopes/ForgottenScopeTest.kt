package dev.ironscope.tests.scopes

import dev.ironscope.CloseableCoroutineScope
import dev.ironscope.DefaultCoroutineScope
import dev.ironscope.ThreadPoolCoroutineScope
import dev.ironscope.newFixedThreadPoolContext
import dev.ironscope.tests.support.NativeCounts
import dev.ironscope.tests.support.OnEveryScope
import dev.ironscope.tests.support.ScopeFixture
import dev.ironscope.tests.support.ScopeKind
import dev.ironscope.tests.support.collectGarbageUntil
import dev.ironscope.tests.support.dispatcher
import dev.ironscope.tests.support.launchStarted
import dev.ironscope.tests.support.plainName
import dev.ironscope.tests.support.sleeper
import dev.ironscope.tests.support.worker
import dev.ironscope.tests.support.workersOf
import dev.ironscope.tests.support.worksFor
import kotlinx.coroutines.async
import kotlinx.coroutines.delay
import kotlinx.coroutines.future.asDeferred
import kotlinx.coroutines.launch
import kotlinx.coroutines.runBlocking
import kotlinx.coroutines.withContext
import org.junit.jupiter.api.Test
import java.util.concurrent.CompletableFuture
import java.util.concurrent.atomic.AtomicBoolean
import kotlin.coroutines.CoroutineContext
import kotlin.coroutines.EmptyCoroutineContext
import kotlin.test.assertContains
import kotlin.test.assertEquals
import kotlin.test.assertTrue

/** Scopes that nobody closes. Each is made in a function of its own, so that no frame of the test keeps it. */
class ForgottenScopeTest : ScopeFixture() {
    private fun <T> forget(
        kind: ScopeKind = ScopeKind.POOL,
        parent: CloseableCoroutineScope? = null,
        use: suspend (CloseableCoroutineScope) -> T,
    ): T = runBlocking { use(kind.create("forgotten", parent, EmptyCoroutineContext)) }

    private fun awaitFreed(nodesBefore: Long) = collectGarbageUntil("the scope is freed") {
        NativeCounts.liveNodes <= nodesBefore &&
            workersOf("forgotten").isEmpty()
    }

    /** Returns once the collector and the cleaner have had their chance to free whatever they can. */
    private fun collectAll() {
        val witness = forgetWitness()
        collectGarbageUntil("another forgotten pool is freed") { !witness.isAlive }
    }

    private fun forgetWitness(): Thread = runBlocking { ThreadPoolCoroutineScope(1, "witness").worker() }

    @OnEveryScope
    fun `S8 an unreachable scope is freed with its threads, its child scopes and its suspended jobs`(kind: ScopeKind) {
        val before = NativeCounts.liveNodes
        forget<Unit>(kind) { scope ->
            scope.offload {}
            scope.sleeper()
            ThreadPoolCoroutineScope(1, "forgotten", parent = scope).worker()
        }
        awaitFreed(before)
    }

    @Test
    fun `S8 an unreachable dispatcher is freed with its threads`() {
        runBlocking { withContext(newFixedThreadPoolContext(2, "forgotten")) {} }
        awaitFreed(NativeCounts.liveNodes)
    }

    @Test
    fun `S8 a job that something can still resume keeps its pool`() {
        val before = NativeCounts.liveNodes
        val signal = CompletableFuture<Unit>()
        val resumedOn = CompletableFuture<String>()
        forget<Unit> { scope ->
            scope.launchStarted {
                signal.asDeferred().await()
                resumedOn.complete(Thread.currentThread().plainName)
            }
        }
        collectAll()
        signal.complete(Unit)
        assertContains(resumedOn.get(), "forgotten")
        awaitFreed(before)
    }

    @Test
    fun `S8 a job that only a timer can resume keeps its pool`() {
        val before = NativeCounts.liveNodes
        val stop = AtomicBoolean()
        val stoppedOn = CompletableFuture<String>()
        forget<Unit> { scope ->
            scope.launch {
                while (!stop.get()) delay(20)
                stoppedOn.complete(Thread.currentThread().plainName)
            }
        }
        collectAll()
        stop.set(true)
        assertContains(stoppedOn.get(), "forgotten")
        awaitFreed(before)
    }

    @Test
    fun `S8 a scope's context or dispatcher alone keeps its pool`() {
        val before = NativeCounts.liveNodes
        val kept = mutableListOf<CoroutineContext>()
        kept += forget { it.coroutineContext }
        kept += forget { it.dispatcher }
        collectAll()
        runBlocking { kept.forEach { assertTrue(withContext(it) { Thread.currentThread().worksFor("forgotten") }) } }
        kept.clear()
        awaitFreed(before)
    }

    @Test
    fun `S8 a parent keeps a child that its maker forgot`() {
        val parent = scope()
        val cleanedUp = CompletableFuture<Unit>()
        forget<Unit>(parent = parent) { it.sleeper { cleanedUp.complete(Unit) } }
        collectAll()
        assertEquals(listOf("forgotten"), parent.dump().children.map { it.name })
        parent.close()
        cleanedUp.get()
    }

    @Test
    fun `S8 a child in use outlives a parent that its maker forgot`() {
        val before = NativeCounts.liveNodes
        val kept = mutableListOf<CloseableCoroutineScope>()
        kept += forget { DefaultCoroutineScope(parent = it) }
        collectAll()
        runBlocking { assertEquals(1, kept.single().async { 1 }.await()) }
        kept.clear()
        awaitFreed(before)
    }
}
