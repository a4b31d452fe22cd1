package dev.ironscope.demo

import dev.ironscope.DefaultCoroutineScope
import kotlinx.coroutines.CoroutineName
import kotlinx.coroutines.channels.Channel
import kotlinx.coroutines.delay
import kotlinx.coroutines.joinAll
import kotlinx.coroutines.launch
import kotlinx.coroutines.runBlocking
import kotlinx.coroutines.withTimeoutOrNull
import java.io.IOException
import java.io.InputStream
import java.nio.channels.Channels
import java.nio.channels.Pipe
import kotlin.io.path.createTempDirectory
import kotlin.io.path.listDirectoryEntries
import kotlin.io.path.name
import kotlin.time.Duration.Companion.milliseconds
import kotlin.time.Duration.Companion.seconds

internal fun main(): Unit = runBlocking {
    val directory = createTempDirectory("ironscope-demo")
    val app = DefaultCoroutineScope("app")
    val archive = Archive(directory, parent = app)

    println("1. Three uploads on a pool of two threads. One fails, and the others finish.")
    joinAll(
        archive.store("monday.log") { accessLog(lines = 200_000) },
        archive.store("tuesday.log") { throw IOException("tuesday.log is unreadable") },
        archive.store("wednesday.log") { accessLog(lines = 100_000) },
    )

    println("\n2. Two uploads stall and block both threads. A timeout around a third call still holds.")
    val stalled = Channel<Pipe>(Channel.UNLIMITED)
    val uploads = listOf("thursday.log", "friday.log").map { name ->
        archive.store(name) { Channels.newInputStream(Pipe.open().also(stalled::trySend).source()) }
    }
    val silentSenders = List(uploads.size) { stalled.receive().sink() }
    println("  free space: ${withTimeoutOrNull(100.milliseconds) { archive.freeBytes() } ?: "no answer in 100 ms"}")

    println("\n3. dump() says what is going on.")
    println(app.dump().toString().prependIndent("  "))

    println("\n4. close() cancels the stalled uploads. Their cleanup runs on the pool.")
    archive.close()
    uploads.joinAll()
    silentSenders.forEach { it.close() }

    println("\n5. shutdown() lets accepted work finish, and waits for the threads.")
    app.launch(CoroutineName("summary")) {
        delay(100.milliseconds)
        println("  archived: ${directory.listDirectoryEntries().map { it.name }.sorted()}")
    }
    println("  ${app.shutdown(grace = 30.seconds)}")
    println("  archive threads alive: ${Thread.getAllStackTraces().keys.count { it.name.startsWith("archive-") }}")
    directory.toFile().deleteRecursively()
}

private fun accessLog(lines: Int): InputStream = (1..lines).joinToString("") {
    "GET /orders/$it 200\n"
}.byteInputStream()
