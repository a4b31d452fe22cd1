package dev.ironscope.tests.offload

import com.zaxxer.hikari.HikariDataSource
import dev.ironscope.tests.support.PATIENCE
import dev.ironscope.tests.support.ScopeFixture
import dev.ironscope.tests.support.caller
import dev.ironscope.tests.support.chain
import dev.ironscope.tests.support.eventually
import dev.ironscope.withCancelAction
import kotlinx.coroutines.CancellationException
import kotlinx.coroutines.CoroutineStart
import kotlinx.coroutines.Dispatchers
import kotlinx.coroutines.cancel
import kotlinx.coroutines.coroutineScope
import kotlinx.coroutines.isActive
import kotlinx.coroutines.job
import kotlinx.coroutines.joinAll
import kotlinx.coroutines.launch
import kotlinx.coroutines.yield
import org.junit.jupiter.api.Tag
import org.junit.jupiter.api.Test
import java.sql.SQLException
import java.util.concurrent.atomic.AtomicInteger
import kotlin.random.Random
import kotlin.test.assertEquals
import kotlin.test.assertFailsWith
import kotlin.test.assertTrue

/** `offload` in front of a real JDBC driver and connection pool. */
@Tag("slow")
class ConnectionPoolTest : ScopeFixture() {
    private val source = own(
        HikariDataSource().apply {
            jdbcUrl = "jdbc:h2:mem:"
            maximumPoolSize = CALLERS
        },
    )

    @Test
    fun `O2 100,000 randomly cancelled borrows leave every connection in the pool`() = scenario {
        val scope = pool(4)
        val (neverRan, lateHandOvers, borrowed, returned) = List(4) { AtomicInteger() }
        source.connection.close()

        suspend fun borrowAndCancel(random: Random) = coroutineScope {
            val progress = AtomicInteger()
            val cancelAt = random.nextInt(4)
            val spins = random.nextInt(200)
            val borrower = launch(start = CoroutineStart.UNDISPATCHED) {
                val request = coroutineContext.job
                scope.offload {
                    progress.set(1)
                    // Some cancellations come from within, so that the narrowest windows are hit on any machine.
                    if (cancelAt == 1) request.cancel()
                    source.connection.also { borrowed.incrementAndGet() }.also { if (cancelAt == 2) request.cancel() }
                }.use { connection ->
                    returned.incrementAndGet()
                    if (!isActive) lateHandOvers.incrementAndGet()
                    scope.offload { connection.createStatement().use { it.execute("SELECT 1") } }
                }
            }
            if (cancelAt == 0 || cancelAt == 3) {
                repeat(cancelAt * random.nextInt(3)) { yield() }
                repeat(spins) { Thread.onSpinWait() }
                borrower.cancel()
            }
            borrower.join()
            if (progress.get() == 0) neverRan.incrementAndGet()
        }

        List(CALLERS) { seed ->
            launch(Dispatchers.Default) {
                val random = Random(seed)
                repeat(100_000 / CALLERS) { borrowAndCancel(random) }
            }
        }.joinAll()

        assertTrue(scope.shutdown(PATIENCE).isClean)
        assertEquals(0, source.hikariPoolMXBean.activeConnections)
        assertEquals(borrowed.get(), returned.get())
        assertEquals(100_000, neverRan.get() + borrowed.get())
        assertTrue(neverRan.get() > 0 && lateHandOvers.get() > 0, "$neverRan never ran, $lateHandOvers came late")
    }

    @Test
    fun `O3 a cancel action stops a running query, and its connection stays usable`() = scenario {
        val scope = pool(1)
        val connection = own(source.connection)
        val statement = own(connection.createStatement())
        val endless = "SELECT SUM(RAND()) FROM SYSTEM_RANGE(1, 1000000000000)"
        val query = caller { scope.offload { withCancelAction(statement::cancel) { statement.execute(endless) } } }
        // JDBC ignores a cancel that comes while the query is still being prepared, so wait until H2 reads rows.
        eventually("the query runs") {
            scope.dump().busyWorkers.any { busy -> busy.frames.any { it.methodName == "gatherGroup" } }
        }
        query.job.cancel()
        assertTrue(assertFailsWith<CancellationException> { query.await() }.chain.any { it is SQLException })
        assertTrue(scope.offload { statement.execute("SELECT 1") })
    }

    private companion object {
        const val CALLERS = 8
    }
}
