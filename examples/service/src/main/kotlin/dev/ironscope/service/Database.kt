package dev.ironscope.service

import com.zaxxer.hikari.HikariDataSource
import dev.ironscope.CloseableCoroutineScope
import dev.ironscope.ThreadPoolCoroutineScope
import dev.ironscope.withCancelAction
import java.sql.PreparedStatement
import java.util.UUID

internal const val CONNECTIONS = 8
internal const val QUEUE_LIMIT = 32

/** JDBC on a thread for each connection. Calls thus wait in the scope's queue, which is bounded and cancellable. */
internal open class Database(url: String, parent: CloseableCoroutineScope) {
    val scope = ThreadPoolCoroutineScope(CONNECTIONS, "database", parent, queueLimit = QUEUE_LIMIT)

    private val isH2 = url.startsWith("jdbc:h2:")
    private val connections = HikariDataSource().apply {
        jdbcUrl = url
        maximumPoolSize = CONNECTIONS
        connectionTimeout = 1_000
        validationTimeout = 500
    }

    init {
        scope.invokeOnTermination(connections::close)
        prepare("create table if not exists notes (id uuid primary key, text varchar not null)", use = ::firstValue)
        if (isH2) prepare("create alias if not exists nap for 'java.lang.Thread.sleep(long)'", use = ::firstValue)
    }

    /** Safe to repeat, as a caller must when it cannot know whether the first try was committed. */
    suspend fun store(id: UUID, text: String) {
        execute("insert into notes values (?, ?) on conflict do nothing", id, text)
    }

    suspend fun find(id: UUID): String? = execute("select text from notes where id = ?", id)

    /** Stands in for a slow query. */
    suspend fun sleep(millis: Int) {
        execute(if (isH2) "select count(nap(1)) from system_range(1, ?)" else "select pg_sleep(? / 1000.0)", millis)
    }

    /** Open for the load comparison, which runs the same service on other dispatchers. */
    protected open suspend fun execute(sql: String, vararg values: Any): String? = scope.offload {
        prepare(sql, *values) { statement ->
            val cancel = Runnable {
                logger.info("Cancelling: {}", sql)
                statement.cancel()
            }
            withCancelAction(cancel) { firstValue(statement) }
        }
    }

    protected fun <T> prepare(sql: String, vararg values: Any, use: (PreparedStatement) -> T): T =
        connections.connection.use { connection ->
            connection.prepareStatement(sql).use { statement ->
                // A driver ignores a cancel that comes just before the statement starts.
                statement.queryTimeout = 300
                values.forEachIndexed { index, value -> statement.setObject(index + 1, value) }
                use(statement)
            }
        }

    protected fun firstValue(statement: PreparedStatement): String? =
        if (statement.execute() && statement.resultSet.next()) statement.resultSet.getString(1) else null
}
