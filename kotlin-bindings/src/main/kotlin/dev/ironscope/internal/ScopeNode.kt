package dev.ironscope.internal

import dev.ironscope.CloseableCoroutineScope
import dev.ironscope.ScopeSnapshot
import kotlinx.coroutines.CancellationException
import kotlinx.coroutines.CoroutineDispatcher
import kotlinx.coroutines.CoroutineExceptionHandler
import kotlinx.coroutines.Job
import kotlinx.coroutines.SupervisorJob
import kotlin.coroutines.ContinuationInterceptor
import kotlin.coroutines.CoroutineContext
import kotlin.coroutines.EmptyCoroutineContext

/**
 * Fronts one scope of the native tree: passes the user's calls down, and acts on the notices that come back.
 *
 * While the scope is open, the tree knows nothing of its jobs and calls, which therefore pay nothing for it. They are
 * registered as holds when the first notice says that someone waits for them.
 *
 * [supplied] is what a built-in scope runs on. It is null for a subclass that brings its own context.
 */
internal class ScopeNode(
    val scope: CloseableCoroutineScope,
    val name: String,
    parent: ScopeNode?,
    supplied: CoroutineContext?,
    val ownedPool: PoolDispatcher?,
    val maxCalls: Int,
) {
    val family: Family = parent?.family ?: Family(this)
    var id = 0L

    /** Null once this has left the tree. */
    @Volatile var parent: ScopeNode? = parent
        private set

    /** The built-in job, and the one in a subclass's context once that has been seen. */
    @Volatile var jobs: Array<ScopeJob> = emptyArray()
        private set

    /** A built-in scope's context. */
    @Volatile var context: CoroutineContext = EmptyCoroutineContext
        private set

    /** True until the first notice. From then on, each call must ask the tree. */
    @Volatile var undisturbed = true
        private set

    /** The exception behind the tree's cause. */
    @Volatile var cause: CancellationException? = null
        private set

    @Volatile var settled = false
        private set

    @Volatile private var shutdowns: List<Shutdown>? = null

    @Volatile private var endActions: MutableList<Runnable>? = null

    @Volatile private var subclassSeen = false

    @Volatile private var openCalls: Calls? = null

    /** Null until the first native task. */
    @Volatile var nativeTasks: MutableSet<NativeTask>? = null

    /** Whether the shutdowns under way have been told of its cancelled work. */
    @Volatile private var recorded = false

    val state: ScopeSnapshot.State get() = ScopeSnapshot.State.entries[Native.state(id)]

    val calls: Calls get() = openCalls ?: makeCalls()
    val callsIfAny: Calls? get() = openCalls

    /** The native pool that the scope's work runs on, if it does on one. */
    val pool: Pool? get() = (userContext()?.get(ContinuationInterceptor) as? PoolDispatcher)?.pool

    init {
        NativeLoader.load()
        if (supplied != null) {
            // The tree passes an ancestor's cancellation down. As its job's child, this would hold up its drain.
            val above = supplied[Job]?.takeUnless { job ->
                parent != null &&
                    family.ownerOf(job)?.let(parent::isWithin) == true
            }
            val job = SupervisorJob(above)
            context = supplied + job
            jobs = arrayOf(ScopeJob(this, job))
        }
        ownedPool?.owner = this
    }

    /** Joins the tree. From here on, other threads may act on this node. */
    fun join() {
        val parent = parent
        val builtIn = jobs
        parent?.adoptSubclassJob()
        val notice = family.add(this, parent?.id ?: 0, ownedPool != null, maxCalls)
        ownedPool?.pool?.owner = id
        if (Change.of(notice) != 0) family.deliver(notice, parent?.cause, closing = this)
        for (job in builtIn) job.listen()
    }

    fun close() {
        adoptSubclassJob()
        family.deliver(Native.close(id), closing = this)
    }

    fun cancel(cause: CancellationException?) {
        adoptSubclassJob()
        val reason = cause ?: ScopeCancellation(name, "was cancelled")
        family.deliver(Native.cancel(id, reason.message), reason)
    }

    fun release(excused: Boolean = false) = family.follow(Native.release(id, excused))

    /** A subclass's context does not exist while its base is constructed, so it is looked at on each later occasion. */
    fun adoptSubclassJob() {
        if (subclassSeen) return
        val job = (userContext() ?: return)[Job]
        val adopted = synchronized(this) {
            if (subclassSeen) return
            val fresh = if (job == null || jobs.any { it.job === job }) null else ScopeJob(this, job)
            if (fresh != null) jobs += fresh
            subclassSeen = true
            fresh ?: return
        }
        family.addJob(adopted.job, this)
        adopted.listen()
        cause?.let(adopted::cancel)
    }

    /** Whether the coroutine with this context is a job of this scope or of one below it. */
    fun owns(coroutine: CoroutineContext): Boolean =
        coroutine[Job]?.lineage()?.any { family.ownerOf(it)?.isWithin(this) == true } == true

    fun isWithin(other: ScopeNode): Boolean = generateSequence(this) { it.parent }.any { it === other }

    @Synchronized
    fun watch(shutdown: Shutdown) {
        shutdowns = shutdowns.orEmpty() + shutdown
        family.shutdowns.incrementAndGet()
    }

    @Synchronized
    fun unwatch(shutdown: Shutdown) {
        shutdowns = shutdowns.orEmpty() - shutdown
        family.shutdowns.decrementAndGet()
    }

    fun onTermination(action: Runnable) {
        synchronized(this) { (endActions ?: ArrayList<Runnable>().also { endActions = it }) += action }
        if (state == ScopeSnapshot.State.TERMINATED) runEndActions()
    }

    /** Never throws, and releases the notice's hold. */
    fun actOn(change: Int, cause: CancellationException?, callClose: Boolean) {
        when (change) {
            Change.END_POOL -> return ownedPool!!.pool.end { release() }

            Change.SETTLED -> settled = true

            Change.GONE -> {
                family.remove(this)
                parent = null
                if (endActions != null) runEndActions()
            }

            else -> {
                adoptSubclassJob()
                undisturbed = false
                if (change == Change.DRAIN) {
                    drain()
                } else if (change and Change.CANCEL != 0) {
                    cancelWork(cause)
                }
                if (change and Change.CLOSE != 0 && callClose) reporting { scope.close() }
                release()
            }
        }
        shutdowns?.forEach { it.heard(change) }
    }

    /** Runs a user's code, whose failure must neither be lost nor stop the rest of the tree from closing. */
    inline fun reporting(action: () -> Unit) {
        try {
            action()
        } catch (failure: Throwable) {
            report(failure)
        }
    }

    fun report(failure: Throwable) {
        val context = userContext() ?: context
        try {
            context[CoroutineExceptionHandler]?.handleException(context, failure) ?: reportUncaught(failure)
        } catch (second: Throwable) {
            reportUncaught(failure.apply { addSuppressed(second) })
        }
    }

    override fun toString(): String = "scope ${quote(name)}"

    private fun runEndActions() {
        synchronized(this) { endActions.also { endActions = null } }?.forEach { reporting(it::run) }
    }

    private fun drain() {
        context[Job]?.let { context = DrainingContext(context, ScopeCancellation(name, "is shutting down")) }
        openCalls?.holdAll()
        for (job in jobs) job.drain()
    }

    private fun cancelWork(given: CancellationException?) {
        val cause = given ?: ScopeCancellation(name, "was closed")
        this.cause = cause
        val calls = openCalls?.holdAll()
        if (family.shutdowns.get() > 0) recordCancelled()
        for (job in jobs) job.cancel(cause)
        // A call that our own jobs made is cancelled through them, or is part of their cleanup.
        calls?.forEach { if (!owns(it.context)) reporting { it.cancel(cause, byOwner = true) } }
        nativeTasks?.forEach { reporting(it::ownerCancelled) }
    }

    /** Takes in the scopes below too, since cancelling this one's jobs ends their work before their own notices come. */
    private fun recordCancelled() {
        if (recorded) return
        for ((scope, _) in subtreeOf(this)) {
            if ((scope !== this && scope.cause != null) || !scope.claimRecord() || workOf(scope).isEmpty()) continue
            generateSequence(scope) { it.parent }.flatMap { it.shutdowns.orEmpty() }.forEach { it.cancelling(scope) }
        }
    }

    @Synchronized
    private fun claimRecord(): Boolean = !recorded.also { recorded = true }

    private fun makeCalls(): Calls {
        adoptSubclassJob()
        val fresh = Calls(scope.coroutineContext[ContinuationInterceptor] as? CoroutineDispatcher)
        return synchronized(this) { openCalls ?: fresh.also { openCalls = it } }
    }

    /** Null while a subclass is still being constructed. */
    private fun userContext(): CoroutineContext? = try {
        scope.coroutineContext
    } catch (_: RuntimeException) {
        null
    }
}
