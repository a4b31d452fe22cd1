package dev.ironscope.service.load

import dev.ironscope.DefaultCoroutineScope
import dev.ironscope.service.Postgres
import dev.ironscope.service.service
import io.ktor.server.engine.embeddedServer
import io.ktor.server.netty.Netty
import kotlinx.coroutines.runBlocking
import java.io.File
import java.util.Locale
import java.util.UUID
import kotlin.system.exitProcess

private val NOTE = UUID.randomUUID()

/** [paths] are requested in turn. Each connection waits [pauseMillis] between an answer and its next request. */
private class Scenario(
    val name: String,
    val connections: Int,
    val pauseMillis: Int,
    val timeoutMillis: Int,
    val paths: List<String>,
)

private val scenarios = listOf(
    Scenario("Key look-ups", 16, 0, 2_000, listOf("/notes/$NOTE")),
    Scenario("5 ms queries", 16, 0, 2_000, listOf("/sleep/5")),
    Scenario("Overload", 128, 100, 250, List(19) { "/sleep/10" } + "/sleep/1000"),
)

/** Each column's heading and format. */
private val columns = listOf(
    "200s per s" to "%,.0f",
    "503s per s" to "%,.0f",
    "504s per s" to "%,.0f",
    "p50, ms" to "%,.1f",
    "p99, ms" to "%,.1f",
    "CPU per request, µs" to "%,.0f",
)

/** Arguments: the number of rounds, the seconds for each run, and the seconds of warm-up for each contender. */
fun main(args: Array<String>) {
    // The servers' threads would keep a failed run alive.
    Thread.currentThread().setUncaughtExceptionHandler { _, failure ->
        failure.printStackTrace()
        exitProcess(1)
    }
    val (rounds, seconds, warmUp) = listOf(3, 4, 12).mapIndexed { at, default ->
        args.getOrNull(at)?.toInt() ?: default
    }
    require(minOf(rounds, seconds, warmUp) > 0) { "Usage: ./dev load [rounds [seconds [warm-up seconds]]]" }
    val postgres = Postgres()
    val ports = contenders.mapValues { (_, open) ->
        val app = DefaultCoroutineScope("app")
        val database = open(postgres.url, app)
        val server = embeddedServer(Netty, 0, "127.0.0.1") { service(app, database) }.start()
        runBlocking {
            database.store(NOTE, "A note")
            server.engine.resolvedConnectors()[0].port
        }
    }
    fun run(scenario: Scenario, port: Int, seconds: Int) = wrk(scenario, port, seconds).also {
        while (postgres.sleepers().isNotEmpty()) Thread.sleep(100)
    }

    println("JDK ${Runtime.version()}, PostgreSQL ${postgres.column("show server_version")[0]}. Warming up.")
    // The rare paths first, so that they do not undo compiled code later.
    for (scenario in scenarios.drop(1)) for (port in ports.values) run(scenario, port, 1)
    repeat(3) { for (port in ports.values) run(scenarios[0], port, maxOf(1, warmUp / 3)) }

    println("Medians of $rounds runs of $seconds s, with the range in brackets.")
    for (scenario in scenarios) {
        val runs = ports.mapValues { ArrayList<List<Double>>() }
        repeat(rounds) { round ->
            // Each round starts with another contender.
            val order = ports.keys.toList().let { it.drop(round % it.size) + it.take(round % it.size) }
            for (name in order) runs.getValue(name) += run(scenario, ports.getValue(name), seconds)
        }
        printTable(scenario, runs)
    }
    exitProcess(0)
}

/** Returns a value for each of the [columns]. */
private fun wrk(scenario: Scenario, port: Int, seconds: Int): List<Double> {
    val script = File(Scenario::class.java.getResource("/load.lua")!!.toURI())
    val command = with(scenario) {
        listOf(
            "wrk",
            "-t1",
            "-c$connections",
            "-d${seconds}s",
            "--timeout=60s",
            "-s$script",
            "http://127.0.0.1:$port",
        ) +
            listOf("--", "$pauseMillis", "$timeoutMillis") + paths
    }
    fun cpuMicros() = ProcessHandle.current().info().totalCpuDuration().get().toNanos() / 1e3
    val before = cpuMicros()
    val output = ProcessBuilder(command).redirectErrorStream(true).start().inputReader().readText()
    val cpu = cpuMicros() - before
    val line = checkNotNull(output.lines().find { it.startsWith("result ") }) { "wrk failed:\n$output" }
    val figures = line.split(' ').drop(1).map(String::toDouble)
    val (requests, micros, p50, p99, errors) = figures
    val statuses = figures.drop(5)
    check(errors == 0.0 && statuses.sum() == requests) { "There were socket errors or other statuses:\n$output" }
    return statuses.map { it * 1e6 / micros } + listOf(p50 / 1e3, p99 / 1e3, cpu / requests)
}

private fun printTable(scenario: Scenario, runs: Map<String, List<List<Double>>>) {
    println("\n| ${scenario.name} | ${columns.joinToString(" | ") { it.first }} |")
    println("|---|" + "--:|".repeat(columns.size))
    for ((name, results) in runs) {
        val cells = columns.mapIndexed { at, (_, format) ->
            val values = results.map { it[at] }.sorted().map { format.format(Locale.ROOT, it) }
            values[values.size / 2] +
                if (values.first() == values.last()) "" else " (${values.first()}-${values.last()})"
        }
        println("| $name | ${cells.joinToString(" | ")} |")
    }
}
