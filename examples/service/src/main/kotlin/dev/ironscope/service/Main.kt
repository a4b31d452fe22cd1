package dev.ironscope.service

import dev.ironscope.DefaultCoroutineScope
import dev.ironscope.micrometer.IronscopeMetrics
import io.ktor.server.application.Application
import io.ktor.server.application.ApplicationStopPreparing
import io.ktor.server.engine.embeddedServer
import io.ktor.server.netty.Netty
import io.micrometer.prometheusmetrics.PrometheusConfig
import io.micrometer.prometheusmetrics.PrometheusMeterRegistry
import org.slf4j.Logger
import org.slf4j.LoggerFactory
import java.time.Duration

internal val logger: Logger = LoggerFactory.getLogger("service")

/** Serves on `$PORT`, or 8080. The one argument is a PostgreSQL JDBC URL; without it, notes are kept in memory. */
public fun main(args: Array<String>) {
    val url = args.firstOrNull() ?: "jdbc:h2:mem:notes;MODE=PostgreSQL;DB_CLOSE_ON_EXIT=FALSE"
    val port = System.getenv("PORT")?.toInt() ?: 8080
    val app = DefaultCoroutineScope("app")
    val database = Database(url, app)
    embeddedServer(Netty, port, "127.0.0.1") { service(app, database) }.start(wait = true)
}

internal fun Application.service(app: DefaultCoroutineScope, database: Database) {
    val writer = BackgroundWriter(database, app)

    val registry = PrometheusMeterRegistry(PrometheusConfig.DEFAULT)
    for (scope in listOf(database.scope, writer)) IronscopeMetrics(scope).bindTo(registry)

    admitRequests(app)
    routes(app, database, writer, registry)

    // Ktor raises this on SIGTERM while it still serves, and again later. The requests drain first, as the app's own
    // jobs; then its children, newest first: the writer, and the database that both were using.
    monitor.subscribe(ApplicationStopPreparing) {
        if (!app.scopeClosed) logger.info("{}", app.shutdownBlocking(Duration.ofSeconds(20)))
    }
}
