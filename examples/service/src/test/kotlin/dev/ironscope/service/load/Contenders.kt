package dev.ironscope.service.load

import dev.ironscope.CloseableCoroutineScope
import dev.ironscope.service.CONNECTIONS
import dev.ironscope.service.Database
import dev.ironscope.service.QUEUE_LIMIT
import kotlinx.coroutines.CancellationException
import kotlinx.coroutines.DelicateCoroutinesApi
import kotlinx.coroutines.Dispatchers
import kotlinx.coroutines.NonCancellable
import kotlinx.coroutines.SupervisorJob
import kotlinx.coroutines.asCoroutineDispatcher
import kotlinx.coroutines.async
import kotlinx.coroutines.coroutineScope
import kotlinx.coroutines.ensureActive
import kotlinx.coroutines.newFixedThreadPoolContext
import kotlinx.coroutines.sync.Semaphore
import kotlinx.coroutines.withContext
import java.sql.Statement
import java.util.concurrent.ExecutorService
import java.util.concurrent.Executors
import java.util.concurrent.RejectedExecutionException
import java.util.concurrent.atomic.AtomicReference
import kotlin.coroutines.CoroutineContext

/** The ways to get a statement off the request's thread. All else in the service is the same for each. */
@OptIn(DelicateCoroutinesApi::class)
internal val contenders: Map<String, (String, CloseableCoroutineScope) -> Database> = mapOf(
    "Ironscope" to ::Database,
    "Fixed pool" to { url, app -> Plain(url, app, newFixedThreadPoolContext(CONNECTIONS, "fixed") + SupervisorJob()) },
    "`Dispatchers.IO`" to { url, app -> Plain(url, app, Dispatchers.IO) },
    "Virtual threads" to { url, app -> Plain(url, app, virtualThreads().asCoroutineDispatcher()) },
    "`Dispatchers.IO`, guarded" to ::Guarded,
)

// This module is compiled for JDK 17.
private fun virtualThreads() =
    Executors::class.java.getMethod("newVirtualThreadPerTaskExecutor").invoke(null) as ExecutorService

private class Plain(url: String, app: CloseableCoroutineScope, private val context: CoroutineContext) :
    Database(url, app) {
    override suspend fun execute(sql: String, vararg values: Any) =
        withContext(context) { prepare(sql, *values, use = ::firstValue) }
}

/** The queue limit and the cancel action, written by hand on kotlinx.coroutines. */
private class Guarded(url: String, app: CloseableCoroutineScope) : Database(url, app) {
    private val threads = Dispatchers.IO.limitedParallelism(CONNECTIONS)
    private val places = Semaphore(CONNECTIONS + QUEUE_LIMIT)

    override suspend fun execute(sql: String, vararg values: Any): String? {
        if (!places.tryAcquire()) throw RejectedExecutionException("The queue is full")
        try {
            return coroutineScope {
                val running = AtomicReference<Statement>()
                val call = async(threads) {
                    runCatching {
                        prepare(sql, *values) {
                            running.set(it)
                            ensureActive()
                            firstValue(it)
                        }
                    }
                }
                try {
                    call.await().getOrThrow()
                } catch (cancellation: CancellationException) {
                    running.get()?.let { withContext(NonCancellable + Dispatchers.IO) { runCatching(it::cancel) } }
                    throw cancellation
                }
            }
        } finally {
            places.release()
        }
    }
}
