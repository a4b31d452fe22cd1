package dev.ironscope.tests.pools

import dev.ironscope.NativeDispatchers
import dev.ironscope.ThreadPoolCoroutineScope
import dev.ironscope.tests.support.ChildJvm
import dev.ironscope.tests.support.OnEveryScope
import dev.ironscope.tests.support.ScopeFixture
import dev.ironscope.tests.support.ScopeKind
import dev.ironscope.tests.support.dispatcher
import dev.ironscope.tests.support.ending
import dev.ironscope.tests.support.worker
import dev.ironscope.tests.support.worksFor
import kotlinx.coroutines.CancellationException
import kotlinx.coroutines.CoroutineName
import kotlinx.coroutines.ExperimentalCoroutinesApi
import kotlinx.coroutines.Job
import kotlinx.coroutines.asExecutor
import kotlinx.coroutines.async
import kotlinx.coroutines.awaitAll
import kotlinx.coroutines.awaitCancellation
import kotlinx.coroutines.debug.DebugProbes
import kotlinx.coroutines.delay
import kotlinx.coroutines.joinAll
import kotlinx.coroutines.launch
import kotlinx.coroutines.runBlocking
import kotlinx.coroutines.runInterruptible
import kotlinx.coroutines.slf4j.MDCContext
import kotlinx.coroutines.withTimeoutOrNull
import kotlinx.coroutines.yield
import org.junit.jupiter.api.Tag
import org.junit.jupiter.api.Test
import org.slf4j.LoggerFactory
import org.slf4j.MDC
import java.io.File
import java.util.concurrent.CompletableFuture
import kotlin.test.assertContains
import kotlin.test.assertEquals
import kotlin.test.assertFailsWith
import kotlin.test.assertIs
import kotlin.test.assertNotSame
import kotlin.test.assertNull
import kotlin.test.assertTrue
import kotlin.time.Duration.Companion.hours

/** The tools of kotlinx.coroutines, on our dispatchers. */
class InteropTest : ScopeFixture() {
    @OnEveryScope
    fun `P10 a view of one thread runs one task at a time, with timers`(kind: ScopeKind) = inside(kind) {
        val view = this.dispatcher.limitedParallelism(1, "serial")
        var unguarded = 0
        List(50) {
            launch(view) {
                repeat(100) {
                    unguarded = unguarded.also { Thread.onSpinWait() } + 1
                    yield()
                }
                delay(1)
                withTimeoutOrNull(1) { awaitCancellation() }
            }
        }.joinAll()
        assertEquals(5_000, unguarded)
        assertContains(view.toString(), "serial")
        assertFailsWith<IllegalArgumentException> { this.dispatcher.limitedParallelism(0) }
    }

    @Test
    fun `P10 a view of an owned pool keeps to its limit and to the pool's threads`() = scenario {
        val scope = pool(4)
        val view = scope.dispatcher.limitedParallelism(2)
        val gate = gate()
        val calls = List(6) { scope.async(view) { Thread.currentThread().also { gate.pass() } } }
        gate.awaitArrivals(2)
        scope.worker()
        assertEquals(2, gate.arrivals)
        gate.open()
        assertTrue(calls.awaitAll().all { it.worksFor("subject") })
    }

    @Test
    fun `P10 views of the IO pool are elastic`() = scenario {
        val io = scope(ScopeKind.IO)
        io.blockWorkers()
        val gate = gate()
        for (view in listOf(NativeDispatchers.IO.limitedParallelism(80), io.dispatcher.limitedParallelism(20))) {
            repeat(90) { io.launch(view) { gate.pass() } }
        }
        gate.awaitArrivals(100)
        delay(20)
        assertEquals(100, gate.arrivals)
    }

    @OnEveryScope
    fun `P10 asExecutor serves a CompletableFuture`(kind: ScopeKind) {
        val executor = scope(kind).dispatcher.asExecutor()
        assertNotSame(Thread.currentThread(), CompletableFuture.supplyAsync(Thread::currentThread, executor).get())
    }

    @OnEveryScope
    fun `P10 runInterruptible is interrupted by close`(kind: ScopeKind) = scenario {
        val scope = scope(kind)
        val never = gate()
        val blocked = scope.launch { runInterruptible(block = never::pass) }
        never.awaitArrivals()
        scope.close()
        assertIs<CancellationException>(blocked.ending())
    }

    @OnEveryScope
    fun `P10 the MDC follows each coroutine across suspensions`(kind: ScopeKind) = inside(kind) {
        // A thread that races SLF4J's first use gets a temporary MDC, whose contents are then lost.
        LoggerFactory.getILoggerFactory()
        List(20) { request ->
            launch(MDCContext(mapOf("request" to "$request"))) {
                yield()
                assertEquals("$request", MDC.get("request"))
                delay(1)
                assertEquals("$request", MDC.get("request"))
            }
        }.joinAll()
        assertNull(MDC.get("request"))
    }

    @OnEveryScope
    fun `P10 debug mode names the thread after its coroutine`(kind: ScopeKind) =
        inside(kind, CoroutineName("indexer")) {
            delay(1)
            assertContains(Thread.currentThread().name, " @indexer#")
        }

    @Test
    @Tag("slow")
    fun `P10 DebugProbes sees coroutines on our pools`() {
        val agent = File(Job::class.java.protectionDomain.codeSource.location.toURI())
        assertEquals("[probed SUSPENDED]", ChildJvm.run(Probed, "-javaagent:$agent").trim())
    }

    @OptIn(ExperimentalCoroutinesApi::class)
    object Probed {
        @JvmStatic
        fun main(args: Array<String>): Unit = runBlocking {
            DebugProbes.install()
            ThreadPoolCoroutineScope(1).use { scope ->
                val probed = scope.launch(CoroutineName("probed")) { delay(1.hours) }
                scope.worker()
                println(
                    DebugProbes.dumpCoroutinesInfo().filter {
                        it.job == probed
                    }.map { "${it.context[CoroutineName]?.name} ${it.state}" },
                )
            }
        }
    }
}
