package dev.ironscope.tests.ffi

import dev.ironscope.NativeTaskException
import dev.ironscope.tests.support.Boom
import dev.ironscope.tests.support.ending
import dev.ironscope.tests.support.eventually
import dev.ironscope.tests.support.plainName
import kotlinx.coroutines.Dispatchers
import kotlinx.coroutines.async
import kotlinx.coroutines.awaitAll
import kotlinx.coroutines.awaitCancellation
import kotlinx.coroutines.coroutineScope
import kotlinx.coroutines.launch
import org.junit.jupiter.api.Test
import kotlin.test.assertContains
import kotlin.test.assertContentEquals
import kotlin.test.assertEquals
import kotlin.test.assertFailsWith
import kotlin.test.assertFalse
import kotlin.test.assertIs
import kotlin.test.assertSame
import kotlin.test.assertTrue

/** How a task's end, and a library's mistakes, reach Kotlin. */
class OutcomeTest : NativeFixture() {
    @Test
    fun `a task may end inside its block`() = scenario {
        val bytes = scope().awaitTask {
            register()
            Probe.completeZeros(api, handle, 3_000_000)
        }
        assertContentEquals(ByteArray(3_000_000), bytes)
    }

    @Test
    fun `each caller gets its own result from a foreign thread, on any dispatcher`() = scenario {
        val owner = scope()
        val contexts = listOf(coroutineContext, owner.coroutineContext, Dispatchers.Default, Dispatchers.Unconfined)
        contexts.flatMap { context -> List(8) { async(context) { repeat(50) { owner.roundTrip() } } } }.awaitAll()
    }

    @Test
    fun `a failure has its code and text, and fails the caller's parent and siblings`() = scenario {
        val owner = scope()
        val failure = assertFailsWith<NativeTaskException> {
            coroutineScope {
                launch { awaitCancellation() }
                launch { owner.awaitTask("write") { register().also { fail(-28) } } }
            }
        }
        assertEquals("Native task \"write\" failed: disk 🔥", failure.message)
        assertEquals(-28, failure.code)
        assertFalse(owner.scopeCancelled)
    }

    @Test
    fun `mistakes get their error codes`() = scenario {
        lateinit var task: Task
        val failure = assertFailsWith<NativeTaskException> {
            scope().awaitTask {
                task = this
                assertEquals(Status.NULL_HANDLE, Task(api, 0).register())
                assertEquals(Status.STALE_HANDLE, Task(api, api).register())
                assertEquals(Status.NOT_REGISTERED, complete())
                assertEquals(Status.WRONG_VERSION, register(version = 2))
                assertEquals(Status.OK, register())
                assertEquals(Status.ALREADY_REGISTERED, register())
                assertEquals(Status.BAD_ARGUMENT, completeNull())
                assertEquals(Status.STALE_HANDLE, complete())
            }
        }
        assertContains(failure.message!!, "null pointer")
        assertEquals(List(3) { Status.STALE_HANDLE }, listOf(task.register(), task.check(), task.complete()))
    }

    @Test
    fun `a block that never registers fails at once, and its handle is stale`() = scenario {
        lateinit var task: Task
        val failure = assertFailsWith<IllegalStateException> { scope().awaitTask("idle") { task = this } }
        assertContains(failure.message!!, "\"idle\" did not start: its block returned before")
        assertEquals(Status.STALE_HANDLE, task.register())
    }

    @Test
    fun `a wrong version is named`() = scenario {
        val failure = assertFailsWith<IllegalStateException> { scope().awaitTask { register(version = 9) } }
        assertContains(failure.message!!, "asks for version 9 of the C interface, and the newest here is 1")
    }

    @Test
    fun `a block that throws before registering passes its exception on`() = scenario {
        val boom = Boom()
        assertSame(boom, assertFailsWith<Boom> { scope().awaitTask { throw boom } })
    }

    @Test
    fun `a block that throws after registering cancels its task, waits, and loses neither failure`() = scenario {
        val owner = scope()
        var task: Task? = null
        val caller = owner.async {
            owner.awaitTask {
                register()
                synchronized(owner) { task = this }
                throw Boom()
            }
        }
        eventually("the task is cancelled") { synchronized(owner) { task }?.check() == Status.CANCELLED }
        assertFalse(caller.isCompleted)

        task!!.fail(5)
        assertEquals(5, assertIs<NativeTaskException>(assertIs<Boom>(caller.ending()).suppressed.single()).code)
        assertContains(Probe.lastCause(), "Boom")
    }

    @Test
    fun `an unconfined caller runs on neither the completing thread nor the courier, and holds up nobody`() = scenario {
        val owner = scope()
        val gate = gate()
        lateinit var task: Task
        val caller = async(Dispatchers.Unconfined) {
            owner.awaitTask { task = also { register() } }
            Thread.currentThread().plainName.also { gate.pass() }
        }
        task.complete()
        gate.awaitArrivals()
        owner.roundTrip()
        gate.open()
        assertTrue(caller.await().startsWith("ironscope-handler-"))
    }
}
