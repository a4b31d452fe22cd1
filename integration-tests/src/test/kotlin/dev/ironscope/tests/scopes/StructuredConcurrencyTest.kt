package dev.ironscope.tests.scopes

import dev.ironscope.tests.support.Boom
import dev.ironscope.tests.support.OnEveryScope
import dev.ironscope.tests.support.RecordingHandler
import dev.ironscope.tests.support.ScopeFixture
import dev.ironscope.tests.support.ScopeKind
import dev.ironscope.tests.support.UncaughtExceptions
import dev.ironscope.tests.support.ending
import dev.ironscope.tests.support.sleeper
import kotlinx.coroutines.CancellationException
import kotlinx.coroutines.CompletableDeferred
import kotlinx.coroutines.CoroutineScope
import kotlinx.coroutines.Job
import kotlinx.coroutines.SupervisorJob
import kotlinx.coroutines.async
import kotlinx.coroutines.awaitCancellation
import kotlinx.coroutines.cancel
import kotlinx.coroutines.cancelAndJoin
import kotlinx.coroutines.channels.Channel
import kotlinx.coroutines.coroutineScope
import kotlinx.coroutines.delay
import kotlinx.coroutines.isActive
import kotlinx.coroutines.job
import kotlinx.coroutines.launch
import kotlinx.coroutines.supervisorScope
import kotlinx.coroutines.withTimeoutOrNull
import java.util.concurrent.atomic.AtomicBoolean
import kotlin.test.assertEquals
import kotlin.test.assertFailsWith
import kotlin.test.assertIs
import kotlin.test.assertNull
import kotlin.test.assertSame
import kotlin.test.assertTrue

/** Parents, children and failures. */
class StructuredConcurrencyTest : ScopeFixture() {
    private val handler = RecordingHandler()

    @OnEveryScope
    fun `C1 a parent completes only after its children and grandchildren`(kind: ScopeKind) = scenario {
        val release = CompletableDeferred<Unit>()
        val grandchild = CompletableDeferred<Job>()
        val parent = scope(kind).launch { launch { grandchild.complete(launch { release.await() }) } }
        grandchild.await()
        assertNull(withTimeoutOrNull(10) { parent.join() })
        release.complete(Unit)
        assertNull(parent.ending())
        assertTrue(grandchild.await().isCompleted)
    }

    @OnEveryScope
    fun `C1 coroutineScope combines concurrent calls, and none outlives it`(kind: ScopeKind) = inside(kind) {
        val meeting = Channel<Unit>()
        lateinit var forgotten: Job
        val profile = coroutineScope {
            val user = async { "user".also { meeting.send(Unit) } }
            val posts = async { "posts".also { meeting.receive() } }
            forgotten = launch { delay(10) }
            user.await() to posts.await()
        }
        assertEquals("user" to "posts", profile)
        assertTrue(forgotten.isCompleted && !forgotten.isCancelled)
    }

    @OnEveryScope
    fun `C2 cancelling a parent cancels every descendant, and nothing else`(kind: ScopeKind) = scenario {
        val scope = scope(kind)
        val descendants = Channel<Job>(Channel.UNLIMITED)

        fun CoroutineScope.grow(depth: Int): Job = launch {
            if (depth > 0) repeat(2) { grow(depth - 1) }
            descendants.send(coroutineContext.job)
            awaitCancellation()
        }
        val bystander = scope.sleeper()
        val root = scope.grow(4)
        val tree = List(31) { descendants.receive() }
        root.cancel(CancellationException("prune"))
        tree.forEach { assertEquals("prune", it.ending()?.message) }
        assertTrue(bystander.isActive)
    }

    @OnEveryScope
    fun `C3 a failing child cancels its parent and siblings`(kind: ScopeKind) = inside(kind) {
        val boom = Boom()
        lateinit var sibling: Job
        val thrown = assertFailsWith<Boom> {
            coroutineScope {
                sibling = sleeper()
                launch { throw boom }
                awaitCancellation()
            }
        }
        assertSame(boom, thrown)
        assertTrue(sibling.isCancelled && sibling.isCompleted)
    }

    @OnEveryScope
    fun `C3 the first failure is thrown, with later ones attached`(kind: ScopeKind) = inside(kind) {
        val thrown = assertFailsWith<Boom> {
            coroutineScope {
                sleeper { throw Boom("second") }
                sleeper { throw Boom("third") }
                launch { throw Boom("first") }
            }
        }
        assertEquals("first", thrown.label)
        assertEquals(setOf("second", "third"), thrown.suppressed.map { it.message }.toSet())
    }

    @OnEveryScope
    fun `C4 under supervisorScope a failed call falls back while its sibling succeeds`(kind: ScopeKind) =
        inside(kind, handler) {
            val dashboard = supervisorScope {
                val notices = async<List<String>> { throw Boom() }
                val user = async { "user".also { notices.join() } }
                user.await() to runCatching { notices.await() }.getOrDefault(emptyList())
            }
            assertEquals("user" to emptyList(), dashboard)
            assertEquals(emptyList(), handler.failures)
        }

    @OnEveryScope
    fun `C4 the scope supervises, and its close still cancels the survivors`(kind: ScopeKind) = scenario {
        val scope = scope(kind, context = handler)
        val survivor = scope.sleeper()
        assertIs<Boom>(scope.launch { throw Boom() }.ending())
        assertTrue(survivor.isActive && scope.isActive && !scope.scopeCancelled)
        scope.close()
        assertIs<CancellationException>(survivor.ending())
    }

    @OnEveryScope
    fun `C7 a root launch reports to the handler once, and not to the code around it`(kind: ScopeKind) = scenario {
        val boom = Boom()
        val scope = scope(kind, context = handler)
        val around = runCatching { scope.launch { launch { launch { throw boom } } }.join() }
        assertTrue(around.isSuccess)
        assertEquals(listOf<Throwable>(boom), handler.failures)
    }

    @OnEveryScope
    fun `C7 with no handler a failure reaches the uncaught-exception handler`(kind: ScopeKind) = scenario {
        val boom = Boom()
        scope(kind).launch { throw boom }
        assertSame(boom, UncaughtExceptions.next())
    }

    @OnEveryScope
    fun `C7 a handler on an inner child has no effect`(kind: ScopeKind) = scenario {
        val inner = RecordingHandler()
        scope(kind, context = handler).launch { launch(inner) { throw Boom() } }.join()
        assertEquals(emptyList(), inner.failures)
        assertIs<Boom>(handler.failures.single())
    }

    @OnEveryScope
    fun `C7 a root async reports at await, and not to the handler`(kind: ScopeKind) = scenario {
        val scope = scope(kind, context = handler)
        assertFailsWith<Boom> { scope.async { throw Boom() }.await() }
        assertEquals(emptyList(), handler.failures)
        assertTrue(scope.isActive)
    }

    @OnEveryScope
    fun `C7 catching await does not save a parent that is no supervisor`(kind: ScopeKind) = scenario {
        val caught = AtomicBoolean()
        val parent = scope(kind, context = handler).launch {
            caught.set(runCatching { async { throw Boom() }.await() }.isFailure)
        }
        assertIs<Boom>(parent.ending())
        assertTrue(caught.get())
        assertIs<Boom>(handler.failures.single())
    }

    @OnEveryScope
    fun `C7 one handler replaces a try around every step`(kind: ScopeKind) = scenario {
        val scope = scope(kind, context = handler)
        scope.launch { scope.offload { throw Boom("fetch") } }.join()
        scope.launch { coroutineScope { launch { throw Boom("process") } } }.join()
        assertEquals(listOf("fetch", "process"), handler.failures.map { it.message })
    }

    @OnEveryScope
    fun `launching with a new SupervisorJob detaches the child, and supervisorScope does not`(kind: ScopeKind) =
        scenario {
            val scope = scope(kind)
            val children = Channel<Job>(2)
            val parent = scope.launch {
                children.send(sleeper(SupervisorJob()))
                supervisorScope { children.send(sleeper()) }
            }
            val (detached, supervised) = List(2) { children.receive() }
            parent.cancelAndJoin()
            assertTrue(supervised.isCancelled)
            assertTrue(detached.isActive)
            detached.cancelAndJoin()
        }
}
