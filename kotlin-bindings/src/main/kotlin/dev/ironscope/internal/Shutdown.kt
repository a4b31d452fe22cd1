package dev.ironscope.internal

import dev.ironscope.ScopeSnapshot.State
import dev.ironscope.ShutdownReport
import dev.ironscope.WorkGroup
import kotlinx.coroutines.CancellationException
import kotlinx.coroutines.Job
import kotlinx.coroutines.NonCancellable
import kotlinx.coroutines.future.await
import kotlinx.coroutines.withContext
import java.util.concurrent.CompletableFuture
import java.util.concurrent.ConcurrentLinkedQueue
import java.util.concurrent.atomic.AtomicBoolean
import kotlin.coroutines.ContinuationInterceptor
import kotlin.coroutines.CoroutineContext
import kotlin.coroutines.coroutineContext

/** One caller's wait for a shutdown. The tree drains and closes; this keeps its clocks and writes the report. */
internal class Shutdown(private val node: ScopeNode, private val graceNanos: Long, private val cleanupNanos: Long) {
    private val report = CompletableFuture<ShutdownReport>()
    private val cancelled = ConcurrentLinkedQueue<WorkGroup>()
    private val graceTimer = TimeoutTimer(null) { expire() }
    private val cleanupTimer = TimeoutTimer(null) { finish() }
    private val cleaningUp = AtomicBoolean()
    private val finished = AtomicBoolean()

    /** The jobs and the call that wait for the caller, if it is inside the tree. */
    private val caller = HashSet<Any>()

    /** The scope whose thread the caller is on. */
    private var host: ScopeNode? = null

    suspend fun await(): ShutdownReport {
        val context = coroutineContext
        try {
            val dispatcher = context[ContinuationInterceptor]
            val blocking = dispatcher?.blocksItsThread == true
            if (blocking) excuseThisThread()
            excuse(context, (dispatcher as? PoolDispatcher)?.pool)
            start()
            if (blocking) finishIfAwaited()
            // The close cancels a caller inside the tree, who still wants the report.
            return if (caller.isEmpty()) awaitCancellably() else awaitDespiteCancellation(context[Job])
        } finally {
            host?.release(excused = true)
        }
    }

    fun block(): ShutdownReport {
        try {
            excuseThisThread()
            start()
            finishIfAwaited()
            return report.get()
        } catch (_: InterruptedException) {
            closeNow()
            finish()
            Thread.currentThread().interrupt()
            return report.join()
        } finally {
            host?.release(excused = true)
        }
    }

    fun future(): CompletableFuture<ShutdownReport> {
        start()
        return outcome().apply { whenComplete { _, failure -> if (failure != null) closeNow() } }
    }

    /** A notice for this shutdown's scope has been acted on. */
    fun heard(change: Int) {
        when (change) {
            Change.GONE -> finish()
            Change.SETTLED -> if (isInside) finish()
            Change.CLOSE, Change.CANCEL_AND_CLOSE -> beginCleanup()
        }
    }

    /** The work in [scope] is about to be cancelled. */
    fun cancelling(scope: ScopeNode) {
        cancelled += workOf(scope, except = caller)
    }

    private val isInside get() = host != null || caller.isNotEmpty()
    private val hasEnded get() = node.state == State.TERMINATED || (node.settled && isInside)

    /** The report, for a caller whose next steps must not run on a thread that the tree still needs for its notices. */
    private fun outcome(): CompletableFuture<ShutdownReport> =
        if (report.isDone) report.copy() else report.thenApplyAsync({ it }, { SharedPools.handlers.submit(it) })

    /** As from a subclass's `close()`: the tree is waiting for this very thread. */
    private fun finishIfAwaited() {
        if (node.family.isDeliveringHere()) finish()
    }

    private fun excuseThisThread() {
        val task = currentTask()
        if (task is Call<*> && task.status != null && task.isWithin(node)) task.also(caller::add).excuse()
        excuse(task?.coroutine, (Thread.currentThread() as? Worker)?.pool)
    }

    private fun excuse(coroutine: CoroutineContext?, pool: Pool?) {
        node.adoptSubclassJob()
        val lineage = coroutine?.get(Job)?.lineage().orEmpty()
        for (job in lineage) {
            val owner = node.family.ownerOf(job)?.takeIf { it.isWithin(node) } ?: continue
            caller.addAll(lineage)
            owner.jobs.first { it.job === job }.excuse(lineage)
        }
        if (pool == null) return
        host = node.family.find(pool.owner)?.takeIf { it.isWithin(node) && Native.hold(it.id) }
        host?.let { node.family.follow(Native.excuse(it.id)) }
    }

    private fun start() {
        node.watch(this)
        val notices = Native.shutdown(node.id, graceNanos)
        try {
            if (graceNanos > 0) graceTimer.start(graceNanos)
        } finally {
            node.family.deliver(notices)
        }
        if (graceNanos == 0L) expire()
        if (finished.get()) dropGraceTimer()
        // What happened before this began is not announced again.
        val state = node.state
        if (hasEnded) {
            finish()
        } else if (state == State.CLOSED) {
            beginCleanup()
        }
    }

    private suspend fun awaitCancellably(): ShutdownReport = try {
        outcome().await()
    } catch (cancellation: CancellationException) {
        closeNow()
        finish()
        throw cancellation
    }

    private suspend fun awaitDespiteCancellation(job: Job?): ShutdownReport {
        // The caller's own scope closes in its turn, which must not cut short the drain of those after it.
        val hook = job?.onCancelling { if (node.family.cancelledOwnerOf(job) == null) closeNow() }
        return withContext(NonCancellable) { outcome().await() }.also { hook?.dispose() }
    }

    private fun closeNow() = node.family.deliver(Native.close(node.id))

    private fun expire() {
        val cause = ScopeCancellation(node.name, "ran out of time to shut down")
        node.family.deliver(Native.expire(node.id, cause.message), cause)
    }

    private fun beginCleanup() {
        if (finished.get() || !cleaningUp.compareAndSet(false, true)) return
        try {
            cleanupTimer.start(cleanupNanos)
        } catch (failure: Throwable) {
            // Nothing else would end the wait.
            report.completeExceptionally(failure)
            finish()
        }
        if (finished.get()) cleanupTimer.cancel()
    }

    /** A caller that stops waiting early leaves the deadline in force. */
    private fun dropGraceTimer() {
        if (node.state >= State.CLOSED) graceTimer.cancel()
    }

    private fun finish() {
        if (!finished.compareAndSet(false, true)) return
        try {
            dropGraceTimer()
            cleanupTimer.cancel()
            node.unwatch(this)
            report.complete(ShutdownReport(cancelled.toList(), if (hasEnded) null else snapshotOf(node, caller)))
        } catch (failure: Throwable) {
            report.completeExceptionally(failure)
        }
    }
}
