package dev.ironscope.service

import dev.ironscope.CloseableCoroutineScope
import dev.ironscope.ScopeRejectedException
import io.ktor.http.HttpStatusCode
import io.ktor.server.application.Application
import io.ktor.server.application.ApplicationCall
import io.ktor.server.application.ApplicationCallPipeline
import io.ktor.server.application.call
import io.ktor.server.plugins.BadRequestException
import io.ktor.server.request.contentLength
import io.ktor.server.request.receiveText
import io.ktor.server.response.header
import io.ktor.server.response.respondText
import io.ktor.server.routing.get
import io.ktor.server.routing.post
import io.ktor.server.routing.routing
import io.ktor.server.util.getOrFail
import io.micrometer.prometheusmetrics.PrometheusMeterRegistry
import kotlinx.coroutines.TimeoutCancellationException
import kotlinx.coroutines.slf4j.MDCContext
import kotlinx.coroutines.withContext
import kotlinx.coroutines.withTimeout
import java.sql.SQLException
import java.util.UUID
import java.util.concurrent.RejectedExecutionException
import java.util.concurrent.atomic.AtomicLong

/** Gives each request an id for the logs, and makes a shutdown of [app] wait for it or refuse it. */
internal fun Application.admitRequests(app: CloseableCoroutineScope) {
    val ids = AtomicLong()
    intercept(ApplicationCallPipeline.Plugins) {
        val id = ids.incrementAndGet().toString()
        call.response.header("Request-Id", id)
        try {
            withContext(MDCContext(mapOf("request" to id))) { app.admit { proceed() } }
        } catch (_: ScopeRejectedException) {
            call.respondText("The service is stopping", status = HttpStatusCode.ServiceUnavailable)
            finish()
        }
    }
}

internal fun Application.routes(
    app: CloseableCoroutineScope,
    database: Database,
    writer: BackgroundWriter,
    registry: PrometheusMeterRegistry,
) = routing {
    post("/notes") {
        val (id, text) = call.receiveNote()
        call.answer {
            database.store(id, text)
            HttpStatusCode.Created to "$id"
        }
    }
    post("/notes/later") {
        val (id, text) = call.receiveNote()
        call.answer {
            if (!writer.submit(id, text)) throw RejectedExecutionException("The writer takes no more notes")
            HttpStatusCode.Accepted to "$id"
        }
    }
    get("/notes/{id}") {
        val id = call.parameters.getOrFail<UUID>("id")
        call.answer {
            database.find(id)?.let { HttpStatusCode.OK to it } ?: (HttpStatusCode.NotFound to "No such note")
        }
    }
    get("/sleep/{millis}") {
        val millis = call.parameters.getOrFail<Int>("millis")
        call.answer {
            database.sleep(millis)
            HttpStatusCode.OK to "Slept for $millis ms"
        }
    }
    get("/metrics") { call.respondText(registry.scrape()) }
    get("/dump") { call.respondText(app.dump().toString()) }
}

/** Runs [work] within the client's `Timeout-Millis`, or two seconds. */
private suspend fun ApplicationCall.answer(work: suspend () -> Pair<HttpStatusCode, String>) {
    val timeout = request.headers["Timeout-Millis"]?.toLongOrNull() ?: 2_000
    val (status, text) = try {
        withTimeout(timeout) { work() }
    } catch (_: TimeoutCancellationException) {
        HttpStatusCode.GatewayTimeout to "No answer in $timeout ms"
    } catch (refusal: RejectedExecutionException) {
        HttpStatusCode.ServiceUnavailable to refusal.message.orEmpty()
    } catch (failure: SQLException) {
        logger.warn("The database failed: {}", failure.message)
        HttpStatusCode.ServiceUnavailable to "The database is not available"
    }
    respondText(text, status = status)
}

private suspend fun ApplicationCall.receiveNote(): Pair<UUID, String> {
    if (request.contentLength() !in 1L..4_096L) throw BadRequestException("A note needs a length of 1 to 4096 bytes")
    val text = receiveText()
    if ('\u0000' in text) throw BadRequestException("A note must not contain NUL")
    return UUID.randomUUID() to text
}
