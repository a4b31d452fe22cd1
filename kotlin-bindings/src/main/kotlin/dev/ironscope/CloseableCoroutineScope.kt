package dev.ironscope

import dev.ironscope.internal.CallFuture
import dev.ironscope.internal.PoolDispatcher
import dev.ironscope.internal.ScopeNode
import dev.ironscope.internal.Shutdown
import dev.ironscope.internal.admit
import dev.ironscope.internal.awaitNative
import dev.ironscope.internal.offload
import dev.ironscope.internal.snapshotOf
import kotlinx.coroutines.CancellationException
import kotlinx.coroutines.CoroutineScope
import java.io.Closeable
import java.util.concurrent.Callable
import java.util.concurrent.CompletableFuture
import java.util.concurrent.TimeUnit
import kotlin.coroutines.CoroutineContext
import kotlin.time.Duration
import kotlin.time.Duration.Companion.seconds

/**
 * A [CoroutineScope] for a component that outlives single calls. The component closes it when it stops.
 *
 * Scopes form a tree: closing, cancelling or shutting down one does the same to those below it. A scope that is never
 * closed is freed, with its threads, once nothing can reach or resume it or any other scope of its tree.
 *
 * Use one of [DefaultCoroutineScope], [IoCoroutineScope], [ThreadPoolCoroutineScope] and
 * [VirtualThreadCoroutineScope], or subclass this and supply any [coroutineContext]. Every member is safe to call from
 * any thread.
 */
public abstract class CloseableCoroutineScope internal constructor(
    name: String?,
    parent: CloseableCoroutineScope?,
    context: CoroutineContext?,
    pool: PoolDispatcher?,
    maxCalls: Int,
) : CoroutineScope,
    Closeable {
    /**
     * @param name what dumps, reports and errors call this scope; by default, the name of its class.
     * @param parent the scope that owns this one. Under a closed parent, it starts closed.
     */
    @JvmOverloads
    public constructor(name: String? = null, parent: CloseableCoroutineScope? = null) :
        this(name, parent, null, null, Int.MAX_VALUE)

    @get:JvmSynthetic
    internal val node: ScopeNode =
        ScopeNode(this, name ?: javaClass.name.substringAfterLast('.'), parent?.node, context, pool, maxCalls)

    init {
        node.join()
    }

    /** Whether this scope or one above it has been closed. Its jobs may still be cleaning up. */
    public val scopeClosed: Boolean get() = hasReached(ScopeSnapshot.State.CLOSED)

    /** Whether this scope or one above it has been cancelled or closed. */
    public val scopeCancelled: Boolean get() = hasReached(ScopeSnapshot.State.CANCELLED)

    /**
     * Cancels this scope's jobs, then the scope, then the scopes below it, with [cause]. Only the first call acts.
     *
     * The scope takes no more work, but is not closed: an owned pool keeps its threads until [close].
     */
    @JvmOverloads
    public fun clearJobs(cause: CancellationException? = null): Unit = node.cancel(cause)

    /**
     * Closes this scope and those below it, and cancels their work as [clearJobs] does. Only the first call acts. It
     * never blocks or throws.
     *
     * An owned pool's threads stay until the cancelled jobs have cleaned up, and then end. To let jobs finish, or to
     * wait for the end, use [shutdown].
     *
     * A subclass may override this to release what it owns, and must call `super.close()`. The override also runs when
     * a parent or a shutdown closes the scope.
     */
    override fun close(): Unit = node.close()

    /**
     * Runs a blocking [block] on this scope's threads, and obeys both the caller's cancellation and the scope's.
     *
     * Cancelled while queued, it throws at once and [block] never runs. Cancelled while running, it waits for [block]
     * and still returns its result, so that `offload { open() }.use { … }` cannot leak; the caller meets the
     * cancellation at its next suspension. To end a running block early, see the other overload and
     * [withCancelAction]. The caller's thread-context elements, such as an MDC, hold inside [block].
     *
     * @throws ScopeRejectedException if the scope is closed, cancelled, shutting down or at its queue limit. The scope's
     * own jobs may still call this while it shuts down, and from their non-cancellable cleanup after it has closed.
     */
    public suspend fun <T> offload(block: () -> T): T = node.offload(false, null, block)

    /**
     * As the plain `offload`, with a choice of what happens if the call is cancelled while [block] runs.
     *
     * @param interrupt whether to interrupt the block's thread. What the interrupt makes it throw becomes the cause of
     * the exception that the caller gets.
     * @param onLateResult if given, the caller does not wait but leaves the call behind. This then gets the block's
     * outcome, on the block's thread, and must release it. [dump] shows such a call, and [shutdown] waits for it.
     */
    public suspend fun <T> offload(
        interrupt: Boolean = false,
        onLateResult: ((Result<T>) -> Unit)? = null,
        block: () -> T,
    ): T = node.offload(interrupt, onLateResult, block)

    /**
     * [offload] for Java. A refusal fails the future with a [ScopeRejectedException].
     *
     * Cancelling the future, or completing it as `orTimeout` does, cancels the call; `cancel(true)` also interrupts it.
     * The result of a block that runs on is then dropped, and its failure goes to the scope's exception handler.
     */
    public fun <T> offloadAsync(block: Callable<T>): CompletableFuture<T> = CallFuture(node, block).start()

    /**
     * Starts work in your own JNI library as a child of this scope, and returns the bytes that it ends with.
     *
     * [start] runs at once on the caller's thread, and must not block. It passes its two arguments to a native method,
     * which registers the task through `ironscope.h` or the crate `ironscope-ffi` before it returns.
     *
     * The caller's cancellation and the scope's both reach the task. This waits for the task's end even then, and still
     * returns a result or throws a failure. If [start] throws, the task is cancelled, and this throws the same after it
     * has ended. [shutdown] waits for the task, and [dump] shows it under [name].
     *
     * @throws NativeTaskException if the task fails.
     * @throws ScopeRejectedException if the scope refuses the task, as it would [offload], or if it stops the task of
     * a caller that is not cancelled itself.
     * @throws IllegalStateException if [start] returns with the task unregistered.
     */
    public suspend fun awaitNative(name: String, start: (api: Long, task: Long) -> Unit): ByteArray =
        node.awaitNative(name, start)

    /**
     * Runs a suspending [block], such as a server's handling of a request, as one of this scope's jobs: [shutdown] waits
     * for it, and [dump] shows it. It keeps the caller's dispatcher and context, and the caller's cancellation reaches it
     * as well as the scope's. The caller waits until it has ended, and gets its result or its failure.
     *
     * @throws ScopeRejectedException if the scope is closed, cancelled or shutting down, or cancels [block]. For a caller
     * that is a job of this scope or of one below it, this is a plain `coroutineScope`.
     */
    public suspend fun <T> admit(block: suspend CoroutineScope.() -> T): T = node.admit(block)

    /**
     * Lets accepted work finish, and then closes this scope and those below it.
     *
     * 1. The scope refuses new top-level work: `launch` returns a cancelled job, and [offload] throws. Accepted jobs
     *    may resume, offload and start children of their own.
     * 2. When its own work is done, its child scopes shut down in turn, newest first.
     * 3. When all is done or [grace] has passed, whatever is left is closed, and has [cleanup] to end.
     *
     * It returns as soon as everything has ended, threads included. It may be called again or concurrently; the
     * earliest deadline counts. Called from inside the tree, it waits for all but its own caller. If a caller from
     * outside is cancelled, it closes the scope at once and throws.
     *
     * @throws IllegalArgumentException if a duration is negative. The scope is then left as it was.
     */
    public suspend fun shutdown(grace: Duration, cleanup: Duration = 5.seconds): ShutdownReport {
        require(!grace.isNegative()) { "grace must not be negative, but is $grace" }
        require(!cleanup.isNegative()) { "cleanup must not be negative, but is $cleanup" }
        return Shutdown(node, grace.inWholeNanoseconds, cleanup.inWholeNanoseconds).await()
    }

    /**
     * [shutdown] for Java and for shutdown hooks. If its thread is interrupted, it closes the scope and reports at
     * once, and the thread stays interrupted.
     */
    @JvmOverloads
    public fun shutdownBlocking(
        grace: java.time.Duration,
        cleanup: java.time.Duration = java.time.Duration.ofSeconds(5),
    ): ShutdownReport = shutdownFor(grace, cleanup).block()

    /** Starts a [shutdown], and does not wait. Cancelling the future closes the scope at once. */
    @JvmOverloads
    public fun shutdownAsync(
        grace: java.time.Duration,
        cleanup: java.time.Duration = java.time.Duration.ofSeconds(5),
    ): CompletableFuture<ShutdownReport> = shutdownFor(grace, cleanup).future()

    /**
     * Runs [action] once this scope is closed and all its work, threads and child scopes have ended; at once if they
     * have. It runs on whichever thread saw the end, so it should be brief. What it throws goes to the scope's exception
     * handler. It does not run for a scope that is freed without being closed.
     */
    public fun invokeOnTermination(action: Runnable): Unit = node.onTermination(action)

    /** What this scope and those below it are doing now. Its `toString()` draws the tree. It visits every job. */
    public fun dump(): ScopeSnapshot = snapshotOf(node)

    /** Figures for this scope and its pool. Cheap enough to poll: its cost does not grow with the work in hand. */
    public fun metrics(): ScopeMetrics = node.callsIfAny.let {
        ScopeMetrics(
            node.name,
            node.pool?.metrics(),
            it?.size ?: 0,
            it?.refused?.get() ?: 0,
            it?.leftBehind?.toInt() ?: 0,
        )
    }

    override fun toString(): String = node.toString()

    private fun hasReached(state: ScopeSnapshot.State): Boolean {
        node.adoptSubclassJob()
        return node.state >= state
    }

    private fun shutdownFor(grace: java.time.Duration, cleanup: java.time.Duration): Shutdown {
        require(!grace.isNegative) { "grace must not be negative, but is $grace" }
        require(!cleanup.isNegative) { "cleanup must not be negative, but is $cleanup" }
        return Shutdown(node, TimeUnit.NANOSECONDS.convert(grace), TimeUnit.NANOSECONDS.convert(cleanup))
    }
}
