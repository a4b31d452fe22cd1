package dev.ironscope.internal

import dev.ironscope.NativeTaskException
import dev.ironscope.ScopeRejectedException.Reason
import dev.ironscope.ScopeSnapshot.State
import dev.ironscope.WorkGroup
import kotlinx.coroutines.CancellationException
import kotlinx.coroutines.DisposableHandle
import kotlinx.coroutines.Job
import kotlinx.coroutines.ensureActive
import java.util.concurrent.ConcurrentHashMap
import kotlin.coroutines.Continuation
import kotlin.coroutines.ContinuationInterceptor
import kotlin.coroutines.CoroutineContext
import kotlin.coroutines.coroutineContext
import kotlin.coroutines.intrinsics.COROUTINE_SUSPENDED
import kotlin.coroutines.intrinsics.intercepted
import kotlin.coroutines.intrinsics.suspendCoroutineUninterceptedOrReturn
import kotlin.coroutines.resume

// How a task ended, as rust/jni numbers it.
private const val VALUE = 0
private const val FAILURE = 1
private const val STOPPED = 2

/** Awaits a [NativeTask]. It resumes with no check for cancellation, which would drop the result. */
internal suspend fun ScopeNode.awaitNative(name: String, start: (api: Long, task: Long) -> Unit): ByteArray {
    val job = coroutineContext[Job]
    job?.ensureActive()
    adoptSubclassJob()
    val api = NativeTasks.api
    val task = NativeTask(this, name, coroutineContext)
    task.enter()
    var hook: DisposableHandle? = null
    var thrown: Throwable? = null
    try {
        hook = job?.onCancelling(task)
        start(api, task.handle)
    } catch (failure: Throwable) {
        thrown = failure
        runCatching { task.cancel("The block that started it threw $failure") }.onFailure(failure::addSuppressed)
    }
    suspendCoroutineUninterceptedOrReturn { if (task.watch(it.intercepted())) Unit else COROUTINE_SUSPENDED }
    hook?.dispose()
    return task.outcome(thrown)
}

/**
 * One caller's wait for work in a native library. Rust has the task's state, and carries its scope's cancellation.
 *
 * That can end the task before the scope's own notice has been acted on. The end then waits for [ownerCancelled], so
 * that a shutdown's report has the task, and the caller finds the cause and its own job's cancellation in place.
 */
internal class NativeTask(private val owner: ScopeNode, val name: String, private val context: CoroutineContext) :
    Runnable,
    (Throwable?) -> Unit {
    private val ofOwnJob = owner.owns(context)
    private val siblings = owner.nativeTasks ?: synchronized(owner) {
        owner.nativeTasks ?: ConcurrentHashMap.newKeySet<NativeTask>().also { owner.nativeTasks = it }
    }
    val handle = NativeTasks.open()

    /** Its node in the tree: zero before it is admitted and after it has ended. */
    @Volatile private var node = 0L

    @Volatile private var cancelling = false

    @Volatile private var caller: Continuation<Unit>? = null
    private var notices = 0L

    // The monitor guards these two.
    private var ownerHeard = false
    private var awaitsOwner = false

    /** How it shows in a dump; null if it does not. */
    val status: WorkGroup.State?
        get() = when {
            node == 0L -> null
            cancelling -> WorkGroup.State.CANCELLING
            else -> WorkGroup.State.ACTIVE
        }

    /** Joins the scope, or throws. */
    fun enter() {
        try {
            NativeTasks.unfinished[handle] = this
            siblings += this
            // The scope sets its cause before it lists its tasks, so it finds this one or this one finds the cause.
            if (owner.cause != null) ownerCancelled()
            val admitted = NativeTasks.admit(handle, owner.id, ofOwnJob)
            if (admitted < 0) throw owner.rejection(context, Reason.entries[admitted.inv().toInt()], null)
            node = admitted
        } catch (failure: Throwable) {
            leave()
            throw failure
        }
    }

    /** The caller's job is no longer active. */
    override fun invoke(cause: Throwable?) = cancel(context[Job]!!.cancellation().let { it.message ?: it.toString() })

    fun cancel(cause: String) {
        cancelling = true
        NativeTasks.cancel(handle, cause)
    }

    /** The scope has acted on its cancellation. */
    fun ownerCancelled() {
        if (!ofOwnJob) cancelling = true
        val waiting = synchronized(this) {
            ownerHeard = true
            awaitsOwner
        }
        if (waiting) ended()
    }

    /** Returns true if the task has ended. Otherwise [caller] is resumed when it has. */
    fun watch(caller: Continuation<Unit>): Boolean {
        this.caller = caller
        if (!NativeTasks.watch(handle) || !releaseNode()) return false
        owner.family.deliver(notices)
        return true
    }

    /** Runs no user's code: notices, and dispatchers other than ours, are left to another thread. */
    fun ended() {
        if (node != 0L && !releaseNode()) return
        if (notices == 0L && context[ContinuationInterceptor] is PoolDispatcher) {
            caller!!.resume(Unit)
        } else {
            SharedPools.handlers.submit(this)
        }
    }

    override fun run() {
        owner.family.deliver(notices)
        caller!!.resume(Unit)
    }

    /** Frees the task, and returns or throws what it ended with. [thrown] is what the block that started it threw. */
    fun outcome(thrown: Throwable?): ByteArray {
        val ending = NativeTasks.ending(handle)
        val bytes = leave()
        val kind = ending.toInt()
        if (kind == FAILURE) {
            val message = "Native task ${quote(name)} failed: ${bytes.decodeToString()}"
            val failure = NativeTaskException(message, code = (ending shr 32).toInt())
            // A cancellation is never reported, and would take the failure with it.
            if (thrown == null || thrown is CancellationException) throw failure
            thrown.addSuppressed(failure)
        }
        if (thrown != null) throw thrown
        if (kind == VALUE) return bytes
        check(kind == STOPPED) { "Native task ${quote(name)} did not start: ${bytes.decodeToString()}" }
        context.ensureActive()
        throw owner.rejection(context, Reason.CLOSED, owner.cause)
    }

    /** Returns false if the end must wait for [ownerCancelled]. */
    private fun releaseNode(): Boolean {
        synchronized(this) {
            awaitsOwner = !ownerHeard && Native.state(node) >= State.CANCELLED.ordinal
            if (awaitsOwner) return false
        }
        val node = node
        this.node = 0
        notices = Native.release(node, excused = false)
        return true
    }

    private fun leave(): ByteArray {
        siblings -= this
        NativeTasks.unfinished.remove(handle)
        return NativeTasks.take(handle)
    }
}
