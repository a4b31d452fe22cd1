package dev.ironscope.internal

import kotlinx.coroutines.CancellationException
import java.io.InterruptedIOException
import java.net.SocketException
import java.nio.channels.ClosedByInterruptException
import java.nio.channels.FileLockInterruptionException
import java.util.concurrent.Semaphore
import kotlin.coroutines.CoroutineContext

/** What only a [Call] that is cancelled, or has cancel actions, needs. The call's monitor guards it. */
internal class Cancellation {
    lateinit var cause: CancellationException
    var byOwner = false
    val actions = ArrayList<CancelAction>(1)
    var actionsRan = false
}

/** A user's way of ending a blocked call, such as `Statement.cancel()`. It may block too. */
internal class CancelAction(
    private val action: Runnable,
    private val node: ScopeNode,
    private val context: CoroutineContext,
) : Runnable {
    private var finished: Semaphore? = null

    fun start() {
        finished = Semaphore(0)
        try {
            SharedPools.elastic.submit(this)
        } catch (failure: Throwable) {
            finished = null
            node.report(failure)
        }
    }

    override fun run() {
        node.reporting { withThreadContext(context.threadElements(), context, action::run) }
        finished!!.release()
    }

    /** An action that outlived its block could hit whoever uses the connection next. */
    fun awaitIfStarted() {
        finished?.acquireUninterruptibly()
    }
}

/** Whether this is how a library answers an interrupt. Many wrap it in an exception of their own. */
internal fun Throwable.stemsFromInterrupt(): Boolean = generateSequence(this) { it.cause }.take(16).any {
    it is InterruptedException ||
        it is InterruptedIOException ||
        it is ClosedByInterruptException ||
        it is FileLockInterruptionException ||
        // A virtual thread's socket has no type for it.
        (it is SocketException && it.message == "Closed by interrupt")
}
