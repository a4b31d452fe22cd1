package dev.ironscope.service

import dev.ironscope.CloseableCoroutineScope
import dev.ironscope.DefaultCoroutineScope
import dev.ironscope.ScopeRejectedException
import kotlinx.coroutines.CoroutineName
import kotlinx.coroutines.delay
import kotlinx.coroutines.launch
import kotlinx.coroutines.slf4j.MDCContext
import kotlinx.coroutines.sync.Semaphore
import kotlinx.coroutines.sync.withPermit
import java.sql.SQLException
import java.util.UUID

/** Stores notes after their requests have been answered, and keeps trying while the database is away. */
internal class BackgroundWriter(private val database: Database, parent: CloseableCoroutineScope) :
    DefaultCoroutineScope("writer", parent) {
    private val backlog = Semaphore(1_000)

    // Leaves most connections to the requests.
    private val writers = Semaphore(2)

    /** Returns whether the note was accepted. A shutdown waits for those that were. */
    fun submit(id: UUID, text: String): Boolean {
        if (!backlog.tryAcquire()) return false
        val job = launch(CoroutineName("store note") + MDCContext()) {
            writers.withPermit { while (!tryToStore(id, text)) delay(200) }
        }
        job.invokeOnCompletion { backlog.release() }
        return !job.isCancelled
    }

    private suspend fun tryToStore(id: UUID, text: String): Boolean = try {
        database.store(id, text)
        true
    } catch (_: ScopeRejectedException) {
        false
    } catch (failure: SQLException) {
        logger.warn("Will try again to store note {}: {}", id, failure.message)
        false
    }
}
