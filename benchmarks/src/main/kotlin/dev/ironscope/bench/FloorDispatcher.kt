package dev.ironscope.bench

import kotlinx.coroutines.CancellableContinuation
import kotlinx.coroutines.CoroutineDispatcher
import kotlinx.coroutines.Delay
import kotlinx.coroutines.DisposableHandle
import kotlinx.coroutines.ExperimentalCoroutinesApi
import kotlinx.coroutines.InternalCoroutinesApi
import java.util.concurrent.ConcurrentLinkedQueue
import java.util.concurrent.locks.LockSupport
import kotlin.concurrent.thread
import kotlin.coroutines.CoroutineContext

/**
 * One thread, a plain deque and timers that cost nothing, so what remains is the cost of the coroutines themselves.
 * It keeps no time: a delay under a second ends at once, and any other timer never fires.
 */
@OptIn(InternalCoroutinesApi::class, ExperimentalCoroutinesApi::class)
internal class FloorDispatcher :
    CoroutineDispatcher(),
    Delay,
    AutoCloseable {
    private val local = ArrayDeque<Runnable>()
    private val inbox = ConcurrentLinkedQueue<Runnable>()
    private val nothingToDispose = DisposableHandle {}

    @Volatile private var closed = false

    private val worker =
        thread(name = "floor", isDaemon = true) {
            while (!closed) (local.removeFirstOrNull() ?: inbox.poll())?.run() ?: LockSupport.park()
        }

    override fun dispatch(context: CoroutineContext, block: Runnable) {
        if (Thread.currentThread() === worker) {
            local.addLast(block)
        } else {
            inbox.add(block)
            LockSupport.unpark(worker)
        }
    }

    override fun scheduleResumeAfterDelay(timeMillis: Long, continuation: CancellableContinuation<Unit>) {
        if (timeMillis < 1000) with(continuation) { dispatch(context) { resumeUndispatched(Unit) } }
    }

    override fun invokeOnTimeout(timeMillis: Long, block: Runnable, context: CoroutineContext): DisposableHandle =
        nothingToDispose

    override fun close() {
        closed = true
        LockSupport.unpark(worker)
    }
}
