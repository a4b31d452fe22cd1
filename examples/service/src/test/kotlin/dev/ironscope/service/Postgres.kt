package dev.ironscope.service

import java.io.File
import java.net.InetAddress
import java.net.ServerSocket
import java.nio.file.Files
import java.sql.DriverManager
import java.util.UUID

/** A PostgreSQL server of its own, on loopback and in a temporary folder. */
internal class Postgres : AutoCloseable {
    private val home = Files.createTempDirectory("ironscope-postgres").toFile()
    private val data = home.resolve("data").path
    private val logFile = home.resolve("log")
    private val port = ServerSocket(0, 1, InetAddress.getLoopbackAddress()).use { it.localPort }
    private val password = UUID.randomUUID().toString()

    val url = "jdbc:postgresql://127.0.0.1:$port/postgres?user=notes&password=$password"
    val log: String get() = logFile.readText()

    init {
        val secret = home.resolve("password").apply { writeText(password) }
        if (IS_ROOT) {
            val nobody = home.toPath().fileSystem.userPrincipalLookupService.lookupPrincipalByName("nobody")
            for (file in listOf(home, secret)) Files.setOwner(file.toPath(), nobody)
        }
        run("initdb", "-D", data, "-Unotes", "--pwfile=$secret", "-Ascram-sha-256", "-EUTF8", "--locale=C", "--no-sync")
        start()
        Runtime.getRuntime().addShutdownHook(Thread(::close))
    }

    fun start() {
        val options = "-p $port -c listen_addresses=127.0.0.1 -c unix_socket_directories='' -c fsync=off"
        run("pg_ctl", "-D", data, "-l", logFile.path, "-o", options, "-w", "start")
    }

    /** Breaks all connections. */
    fun stop() = run("pg_ctl", "-D", data, "-m", "fast", "-w", "stop")

    fun connect(): java.sql.Connection = DriverManager.getConnection(url)

    /** The first column of a query's result. */
    fun column(sql: String): List<String> = connect().use {
        val rows = it.createStatement().executeQuery(sql)
        generateSequence { if (rows.next()) rows.getString(1) else null }.toList()
    }

    /** The server processes that are inside `pg_sleep`. */
    fun sleepers() = column("select pid from pg_stat_activity where wait_event = 'PgSleep'")

    @Synchronized
    override fun close() {
        if (File(data, "postmaster.pid").exists()) stop()
        home.deleteRecursively()
    }

    private fun run(program: String, vararg args: String) {
        val fetched = File(System.getProperty("postgresql.bin"), program)
        val command = AS_USER + (if (fetched.exists()) fetched.path else program) + args
        val process = ProcessBuilder(command).directory(home).redirectErrorStream(true).start()
        val output = process.inputReader().readText()
        check(process.waitFor() == 0) { "$command failed:\n$output" }
    }

    private companion object {
        val IS_ROOT = System.getProperty("user.name") == "root"

        /** PostgreSQL refuses to run as root. */
        val AS_USER = if (IS_ROOT) {
            listOf(
                "setpriv",
                "--reuid=nobody",
                "--regid=65534",
                "--clear-groups",
            )
        } else {
            emptyList()
        }
    }
}
