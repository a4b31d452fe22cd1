package dev.ironscope.internal

import kotlinx.coroutines.CancellationException
import kotlinx.coroutines.CompletableJob
import kotlinx.coroutines.Job
import java.util.concurrent.atomic.AtomicInteger

/** Ties a scope's [Job] to its node: cancelling either cancels the other, and the job holds the node till it is done. */
internal class ScopeJob(private val node: ScopeNode, val job: Job) : (Throwable?) -> Unit {
    private enum class Hold { NONE, HELD, EXCUSED, RELEASED }

    private var hold = Hold.NONE

    /** The jobs that wait for a caller of `shutdown`, which in turn must not wait for them. */
    @Volatile private var callers: Set<Job>? = null

    fun listen() {
        job.onCancelling(this)
    }

    override fun invoke(cause: Throwable?) {
        if (cause != null && node.cause == null) node.cancel(job.cancellation())
    }

    fun cancel(cause: CancellationException) {
        if (job.isActive) for (child in job.children) node.reporting { child.cancel(cause) }
        node.reporting { job.cancel(cause) }
        holdNode()
    }

    fun drain() {
        // Any other job, such as a coroutine's, ends only when the scope closes. The drain waits for its children.
        if (job is CompletableJob) node.reporting { job.complete() } else excuse(setOf(job))
        holdNode()
    }

    /** Stops waiting for [lineage], once all else below this job has ended. */
    fun excuse(lineage: Set<Job>) {
        val held = synchronized(this) {
            callers = callers.orEmpty() + lineage
            hold == Hold.HELD
        }
        if (held) excuseWhenAlone()
    }

    private fun holdNode() {
        if (job.isCompleted) return
        val hasCallers = synchronized(this) {
            if (hold != Hold.NONE || !Native.hold(node.id)) return
            hold = Hold.HELD
            callers != null
        }
        job.invokeOnCompletion {
            node.release(excused = synchronized(this) { (hold == Hold.EXCUSED).also { hold = Hold.RELEASED } })
        }
        if (hasCallers) excuseWhenAlone()
    }

    private fun excuseWhenAlone() {
        do {
            val others = others()
            if (others.isEmpty()) return node.family.follow(markExcused())
            // Joining would start a lazy job.
            val left = AtomicInteger(others.size + 1)
            for (other in others) other.invokeOnCompletion { if (left.decrementAndGet() == 0) excuseWhenAlone() }
        } while (left.decrementAndGet() == 0)
    }

    @Synchronized
    private fun markExcused(): Long {
        if (hold != Hold.HELD) return 0
        hold = Hold.EXCUSED
        return Native.excuse(node.id)
    }

    private fun others(): List<Job> {
        val callers = callers.orEmpty()
        val others = ArrayList<Job>()
        val path = arrayListOf(job)
        while (path.isNotEmpty()) {
            for (child in path.removeAt(path.size - 1).children) {
                if (!child.isCompleted) (if (child in callers) path else others) += child
            }
        }
        return others
    }
}
