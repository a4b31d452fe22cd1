package dev.ironscope.service

import java.io.File
import java.net.URI
import java.net.http.HttpClient
import java.net.http.HttpRequest
import java.net.http.HttpResponse
import java.util.concurrent.CompletableFuture
import kotlin.time.Duration.Companion.minutes
import kotlin.time.TimeSource

internal typealias Response = HttpResponse<String>

/** The service in a JVM of its own, as an operator runs it. */
internal class RunningService(vararg args: String) : AutoCloseable {
    private val output = File.createTempFile("ironscope-service", ".log")
    private val client = HttpClient.newBuilder().version(HttpClient.Version.HTTP_1_1).build()

    val process: Process = ProcessBuilder(
        File(System.getProperty("java.home"), "bin/java").path,
        "--enable-native-access=ALL-UNNAMED",
        "-XX:TieredStopAtLevel=1",
        "-cp",
        System.getProperty("java.class.path"),
        "dev.ironscope.service.MainKt",
        *args,
    ).apply { environment()["PORT"] = "0" }.redirectErrorStream(true).redirectOutput(output).start()

    val log: String get() = output.readText()

    val shutdownReports: List<String> get() = Regex("service: (Shutdown .*)").findAll(log).map {
        it.groupValues[1]
    }.toList()

    private val address: String by lazy {
        val announcement = Regex("Responding at (\\S+)\\R")
        await("the service starts") { announcement in log || !process.isAlive }
        checkNotNull(announcement.find(log)) { "The service did not start:\n$log" }.groupValues[1]
    }

    /** A GET, or with a [body] a POST. By default it has more time than any test. */
    fun send(path: String, body: String? = null, timeoutMillis: Long = 600_000): CompletableFuture<Response> {
        val request = HttpRequest.newBuilder(URI(address + path)).header("Timeout-Millis", "$timeoutMillis")
        if (body != null) request.POST(HttpRequest.BodyPublishers.ofString(body))
        return client.sendAsync(request.build(), HttpResponse.BodyHandlers.ofString())
    }

    fun call(path: String, body: String? = null, timeoutMillis: Long = 600_000): Response =
        send(path, body, timeoutMillis).join()

    /** One of the database scope's Prometheus samples. */
    fun metric(name: String): Int =
        call("/metrics").body().substringAfter("\n$name{name=\"database\"} ").substringBefore('\n').toDouble().toInt()

    fun sigterm() = process.toHandle().destroy()

    fun await(what: String, condition: () -> Boolean) {
        val deadline = TimeSource.Monotonic.markNow() + 2.minutes
        while (!condition()) {
            if (deadline.hasPassedNow()) throw AssertionError("Waited in vain until $what:\n$log")
            Thread.sleep(20)
        }
    }

    override fun close() {
        process.destroyForcibly().waitFor()
        output.delete()
    }
}
