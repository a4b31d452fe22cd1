package dev.ironscope.tests.offload

import dev.ironscope.ScopeRejectedException.Reason.CLOSED
import dev.ironscope.tests.support.Boom
import dev.ironscope.tests.support.OnEveryPool
import dev.ironscope.tests.support.OnEveryScope
import dev.ironscope.tests.support.PATIENCE
import dev.ironscope.tests.support.RecordingHandler
import dev.ironscope.tests.support.ScopeFixture
import dev.ironscope.tests.support.ScopeKind
import dev.ironscope.tests.support.assertRejected
import dev.ironscope.tests.support.caller
import dev.ironscope.tests.support.collectGarbageUntil
import dev.ironscope.tests.support.ending
import kotlinx.coroutines.CancellationException
import kotlinx.coroutines.asContextElement
import kotlinx.coroutines.asCoroutineDispatcher
import kotlinx.coroutines.async
import kotlinx.coroutines.cancel
import kotlinx.coroutines.currentCoroutineContext
import kotlinx.coroutines.delay
import kotlinx.coroutines.isActive
import kotlinx.coroutines.launch
import kotlinx.coroutines.runBlocking
import kotlinx.coroutines.slf4j.MDCContext
import kotlinx.coroutines.withContext
import kotlinx.coroutines.withTimeoutOrNull
import kotlinx.coroutines.yield
import org.junit.jupiter.api.Test
import org.junit.jupiter.api.io.TempDir
import org.slf4j.MDC
import java.io.Closeable
import java.lang.ref.WeakReference
import java.nio.ByteBuffer
import java.nio.channels.FileChannel
import java.nio.file.Path
import java.nio.file.StandardOpenOption
import java.util.concurrent.CompletableFuture
import java.util.concurrent.CopyOnWriteArrayList
import java.util.concurrent.Executor
import java.util.concurrent.atomic.AtomicBoolean
import kotlin.coroutines.Continuation
import kotlin.coroutines.EmptyCoroutineContext
import kotlin.coroutines.startCoroutine
import kotlin.test.assertEquals
import kotlin.test.assertFailsWith
import kotlin.test.assertFalse
import kotlin.test.assertIs
import kotlin.test.assertNotSame
import kotlin.test.assertNull
import kotlin.test.assertSame
import kotlin.test.assertTrue

/** `offload` with its default options. */
class OffloadTest : ScopeFixture() {
    @OnEveryScope
    fun `a call gives its value or its failure to the caller, and to nobody else`(kind: ScopeKind) = scenario {
        val handler = RecordingHandler()
        val scope = scope(kind, context = handler)
        val home = Thread.currentThread()
        assertNotSame(home, scope.offload { Thread.currentThread() })
        assertSame(home, Thread.currentThread())
        assertNull(scope.offload<String?> { null })
        assertTrue(scope.offload { Result.failure<Unit>(Boom()) }.isFailure)
        assertFailsWith<Boom> { scope.offload { throw Boom() } }
        assertFailsWith<InterruptedException> { scope.offload { throw InterruptedException() } }
        assertFailsWith<StackOverflowError> { scope.offload { throw StackOverflowError() } }
        assertEquals(emptyList(), handler.failures)
        assertTrue(scope.isActive)
    }

    @Test
    fun `a job of a one-thread pool may offload to that pool`() = scenario {
        val scope = pool(1, queueLimit = 0)
        assertEquals(4_950, scope.async { (0..99).sumOf { scope.offload { it } } }.await())
    }

    @Test
    fun `a caller needs neither a Job nor a dispatcher`() {
        val scope = pool(1)
        val outcome = CompletableFuture<Result<Int>>()
        suspend {
            scope.offload { 1 } + scope.offload { 2 }
        }.startCoroutine(Continuation(EmptyCoroutineContext, outcome::complete))
        assertEquals(3, outcome.get().getOrThrow())
    }

    @OnEveryPool
    fun `O1 a timeout resumes a queued caller with no free worker, and its block never runs`(kind: ScopeKind) =
        scenario {
            val scope = scope(kind)
            val gate = scope.blockWorkers()
            val ran = AtomicBoolean()
            assertNull(withTimeoutOrNull(5) { scope.offload { ran.set(true) } })
            assertEquals(0, scope.metrics().activeCalls)
            gate.open()
            assertTrue(scope.shutdown(PATIENCE).isClean)
            assertFalse(ran.get())
        }

    @OnEveryPool
    fun `O1 closing the owner resumes a queued caller with a refusal`(kind: ScopeKind) = scenario {
        val scope = scope(kind)
        scope.blockWorkers()
        val queued = caller { scope.offload { throw Boom() } }
        scope.close()
        assertRejected(CLOSED) { queued.await() }
    }

    @OnEveryScope
    fun `O1 a caller that is cancelled already runs nothing`(kind: ScopeKind) = scenario {
        val scope = scope(kind)
        val late = caller {
            currentCoroutineContext().cancel(CancellationException("too late"))
            scope.offload { throw Boom() }
        }
        assertEquals("too late", assertFailsWith<CancellationException> { late.await() }.message)
    }

    @Test
    fun `O1 a cancelled call lets go of its block while the pool is still stuck`() = scenario {
        val scope = pool(1)
        scope.blockWorkers()

        fun abandon() = runBlocking {
            val request = ByteArray(1)
            withTimeoutOrNull(5) { scope.offload { request.size } }
            WeakReference(request)
        }
        val request = abandon()
        collectGarbageUntil("the request is collected") { request.get() == null }
    }

    @OnEveryScope
    fun `O2 a cancelled caller waits for its running call and gets the result`(kind: ScopeKind) = scenario {
        val scope = scope(kind)
        val gate = gate()
        val steps = CopyOnWriteArrayList<String>()
        val borrower = launch {
            scope.offload {
                gate.pass()
                Closeable { steps += "closed" }
            }.use {
                steps += "handed over"
                yield()
                steps += "missed the cancellation"
            }
        }
        gate.awaitArrivals()
        borrower.cancel()
        assertNull(withTimeoutOrNull(10) { borrower.join() })
        gate.open()
        assertIs<CancellationException>(borrower.ending())
        assertEquals(listOf("handed over", "closed"), steps)
    }

    @Test
    fun `O2 a result that waits for the caller's dispatcher survives a cancellation`() = scenario {
        val scope = pool(1)
        val gate = gate()
        val borrower = caller { scope.offload { "connection".also { gate.pass() } } }
        gate.open()
        // Holds the caller's thread until the worker has moved on, so the result is on its way and not yet delivered.
        scope.offloadAsync {}.get()
        borrower.job.cancel()
        assertEquals("connection", borrower.await())
    }

    @OnEveryScope
    fun `O2 neither caller nor owner interrupts a call, so its file channel stays open`(
        kind: ScopeKind,
        @TempDir dir: Path,
    ) = scenario {
        val scope = scope(kind)
        val file = own(FileChannel.open(dir.resolve("data"), StandardOpenOption.CREATE, StandardOpenOption.WRITE))
        val gate = gate()
        val writer = caller {
            scope.offload {
                gate.pass()
                file.write(ByteBuffer.allocate(8))
            }
        }
        gate.awaitArrivals()
        writer.job.cancel()
        scope.close()
        delay(5)
        gate.open()
        assertEquals(8, writer.await())
        assertTrue(file.isOpen)
    }

    @OnEveryScope
    fun `O2 a failure after cancellation is not lost`(kind: ScopeKind) = scenario {
        val scope = scope(kind)
        val gate = gate()
        val cancelled = caller { scope.offload { gate.pass().also { throw Boom() } } }
        gate.awaitArrivals()
        cancelled.job.cancel()
        gate.open()
        assertFailsWith<Boom> { cancelled.await() }
    }

    @OnEveryScope
    fun `O5 the caller's thread-context elements hold inside the block, and only there`(kind: ScopeKind) = scenario {
        val scope = scope(kind)
        val user = ThreadLocal<String>()

        fun seen() = listOf(user.get(), MDC.get("request")).joinToString(" ")
        withContext(user.asContextElement("ada") + MDCContext(mapOf("request" to "7"))) {
            repeat(20) {
                assertEquals("ada 7", scope.offload(block = ::seen))
                assertEquals("ada", scope.offload(interrupt = true, onLateResult = {}) { user.get() })
                assertFailsWith<Boom> { scope.offload { throw Boom() } }
                assertEquals("ada", user.get())
            }
        }
        assertNull(user.get())
        repeat(20) { assertEquals("null null", scope.offload(block = ::seen)) }
    }

    @Test
    fun `O5 an element that throws fails the call rather than hang it`() = scenario {
        val scope = pool(1)
        val home = Thread.currentThread()
        val brittle = object : ThreadLocal<String>() {
            override fun set(value: String?) = if (Thread.currentThread() == home) super.set(value) else throw Boom()
        }
        assertFailsWith<Boom> { withContext(brittle.asContextElement("value")) { scope.offload {} } }
        assertEquals(0, scope.metrics().activeCalls)
    }

    @Test
    fun `a dispatcher that throws fails the call, and leaves nothing to wait for`() = scenario {
        val scope = scope(context = Executor { throw Boom() }.asCoroutineDispatcher())
        assertFailsWith<Boom> { scope.offload {} }
        assertTrue(scope.shutdown(PATIENCE).isClean)
    }
}
