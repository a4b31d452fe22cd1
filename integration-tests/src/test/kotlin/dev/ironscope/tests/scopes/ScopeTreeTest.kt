package dev.ironscope.tests.scopes

import dev.ironscope.ScopeSnapshot
import dev.ironscope.tests.support.Boom
import dev.ironscope.tests.support.OnEveryScope
import dev.ironscope.tests.support.PATIENCE
import dev.ironscope.tests.support.ScopeFixture
import dev.ironscope.tests.support.ScopeKind
import dev.ironscope.tests.support.awaitNoWorkers
import dev.ironscope.tests.support.collectGarbageUntil
import dev.ironscope.tests.support.ending
import dev.ironscope.tests.support.eventually
import dev.ironscope.tests.support.sleeper
import kotlinx.coroutines.CancellationException
import kotlinx.coroutines.CompletableDeferred
import kotlinx.coroutines.CoroutineScope
import kotlinx.coroutines.Dispatchers
import kotlinx.coroutines.Job
import kotlinx.coroutines.async
import kotlinx.coroutines.cancel
import kotlinx.coroutines.isActive
import kotlinx.coroutines.job
import kotlinx.coroutines.launch
import kotlinx.coroutines.runBlocking
import org.junit.jupiter.api.Test
import java.lang.ref.WeakReference
import kotlin.coroutines.EmptyCoroutineContext
import kotlin.test.assertEquals
import kotlin.test.assertFalse
import kotlin.test.assertIs
import kotlin.test.assertTrue

/** Scopes below scopes. */
class ScopeTreeTest : ScopeFixture() {
    @OnEveryScope
    fun `S3 cancelling the scope or its Job reaches the native tree`(kind: ScopeKind) = scenario {
        val ways = listOf<(CoroutineScope, CancellationException) -> Unit>(
            { scope, cause -> scope.cancel(cause) },
            { scope, cause -> scope.coroutineContext.job.cancel(cause) },
        )
        for (way in ways) {
            val scope = scope(kind)
            val below = scope(kind, "below", parent = scope)
            val leaf = below.sleeper()
            // The tree must hear of the cancellation while the Job is still completing.
            val cleanup = CompletableDeferred<Unit>()
            scope.sleeper { cleanup.await() }
            way(scope, CancellationException("from the Job"))
            assertTrue(scope.scopeCancelled && below.scopeCancelled)
            assertFalse(scope.scopeClosed || below.scopeClosed)
            assertEquals(ScopeSnapshot.State.CANCELLED, scope.dump().state)
            assertEquals("from the Job", leaf.ending()?.message)
            cleanup.complete(Unit)
        }
    }

    @OnEveryScope
    fun `S3 a Job in the context cancels the scope, and survives the scope's close`(kind: ScopeKind) = scenario {
        val owner = Job()
        val (closed, open) = List(2) { scope(kind, context = owner) }
        val leaf = scope(kind, "below", parent = open).sleeper()
        closed.close()
        eventually("the closed scope has left its owner") { owner.children.count() == 1 }
        assertTrue(owner.isActive)
        owner.cancel()
        assertIs<CancellationException>(leaf.ending())
        assertTrue(open.scopeCancelled)
        assertTrue(scope(kind, "late", context = owner).scopeCancelled)
    }

    @OnEveryScope
    fun `S7 closing a parent closes every scope below it`(kind: ScopeKind) = scenario {
        val root = scope(kind)
        val middle = scope(kind, "middle", parent = root)
        val leaves = ScopeKind.available().map { scope(it, "leaf", parent = middle) }
        val jobs = (leaves + middle).map { it.sleeper() }
        root.close()
        assertTrue((leaves + middle).all { it.scopeClosed && it.scopeCancelled && !it.isActive })
        jobs.forEach { assertIs<CancellationException>(it.ending()) }
        awaitNoWorkers("leaf")
    }

    @OnEveryScope
    fun `S7 cancelling a parent passes its cause down and closes nothing`(kind: ScopeKind) = scenario {
        val root = scope(kind)
        val leaf = scope(kind, "leaf", parent = scope(kind, "middle", parent = root))
        val child = leaf.sleeper()
        root.clearJobs(CancellationException("from above"))
        assertEquals("from above", child.ending()?.message)
        assertTrue(leaf.scopeCancelled)
        assertFalse(leaf.scopeClosed)
        root.close()
        assertTrue(leaf.scopeClosed)
    }

    @OnEveryScope
    fun `S7 a closed child leaves the tree and harms nobody`(kind: ScopeKind) = scenario {
        val root = scope(kind)
        val sibling = scope(kind, "sibling", parent = root)
        val jobs = listOf(root.sleeper(), sibling.sleeper())

        // In a function of its own, so that no frame of the test keeps it.
        fun useChild() = runBlocking {
            WeakReference(kind.create("child", root, EmptyCoroutineContext).use { it.apply { offload {} } })
        }
        val child = useChild()
        eventually("the child has left the tree") { root.dump().children.map { it.name } == listOf("sibling") }
        collectGarbageUntil("the parent has let go of the child") { child.get() == null }
        assertTrue(jobs.all { it.isActive })
    }

    @OnEveryScope
    fun `S7 a child starts in the state of its parent`(kind: ScopeKind) = scenario {
        val root = scope(kind)
        root.clearJobs()
        val underCancelled = scope(kind, parent = root)
        assertTrue(underCancelled.scopeCancelled)
        assertFalse(underCancelled.scopeClosed || underCancelled.isActive)

        root.close()
        val underClosed = scope(kind, parent = root)
        assertTrue(underClosed.scopeClosed && underClosed.scopeCancelled)
        assertIs<CancellationException>(underClosed.launch { throw Boom() }.ending())

        root.shutdown(PATIENCE)
        assertTrue(scope(kind, parent = root).scopeClosed)
    }

    @Test
    fun `S7 no child made while its parent closes stays open`() = scenario {
        repeat(200) {
            val root = scope()
            val first = CompletableDeferred<Unit>()
            val children =
                async(Dispatchers.Default) { List(20) { scope(parent = root).also { first.complete(Unit) } } }
            first.await()
            root.close()
            assertTrue(children.await().all { it.scopeClosed && !it.isActive })
        }
    }
}
