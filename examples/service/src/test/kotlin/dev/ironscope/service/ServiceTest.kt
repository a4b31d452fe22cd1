package dev.ironscope.service

import org.junit.jupiter.api.AfterAll
import org.junit.jupiter.api.Test
import org.junit.jupiter.api.TestInstance
import java.util.UUID
import java.util.concurrent.CompletionException
import java.util.concurrent.ConcurrentLinkedQueue
import kotlin.concurrent.thread
import kotlin.test.assertContains
import kotlin.test.assertEquals
import kotlin.test.assertFalse
import kotlin.test.assertTrue

@TestInstance(TestInstance.Lifecycle.PER_CLASS)
class ServiceTest {
    private val postgres = Postgres()
    private val service = RunningService(postgres.url)

    @AfterAll
    fun stop() = postgres.use { service.close() }

    /** Holds up every statement on the notes until the result is closed. */
    private fun lockNotes(): AutoCloseable = postgres.connect().apply {
        autoCommit = false
        createStatement().execute("lock table notes")
    }

    @Test
    fun `with no URL it runs on H2`() = RunningService().use { h2 ->
        val id = h2.call("/notes", "héllo").body()
        assertEquals("héllo", h2.call("/notes/$id").body())
        assertEquals(200, h2.call("/sleep/1").statusCode())
        assertEquals(504, h2.call("/sleep/3600000", timeoutMillis = 300).statusCode())
        assertContains(h2.call("/dump").body(), "scope \"writer\": open")
        h2.sigterm()
        h2.process.waitFor()
        assertEquals(listOf("Shutdown was clean"), h2.shutdownReports)
    }

    @Test
    fun `bad input is refused before anything is accepted`() {
        for (text in listOf("", "a\u0000b", "x".repeat(4_097))) {
            assertEquals(400, service.call("/notes/later", text).statusCode())
        }
        assertEquals(400, service.call("/notes/nonsense").statusCode())
        assertEquals(404, service.call("/notes/${UUID.randomUUID()}").statusCode())
    }

    @Test
    fun `a timed-out request cancels its query on the server and frees its connection`() {
        val before = postgres.log.length
        fun cancelled() = postgres.log.drop(before).lines().count { "canceling statement due to user request" in it }

        // On a slow machine, a request may time out before its query has begun.
        var timeout = 500L
        val ids = ArrayList<String>()
        while (cancelled() <= CONNECTIONS) {
            for (response in List(CONNECTIONS) { service.send("/sleep/3600000", timeoutMillis = timeout) }) {
                assertEquals(504, response.join().statusCode())
                ids += response.join().headers().firstValue("Request-Id").get()
            }
            assertEquals(emptyList(), postgres.sleepers())
            timeout *= 2
        }
        assertEquals(0, service.metric("executor_calls_active"))
        assertEquals(201, service.call("/notes", "still here").statusCode())
        val logged = Regex("request=(\\S+) service: Cancelling").findAll(service.log).map { it.groupValues[1] }.toSet()
        assertTrue(logged.intersect(ids.toSet()).size > CONNECTIONS, service.log)
    }

    @Test
    fun `overload gives 503 without waiting for the database`() {
        val note = "/notes/" + service.call("/notes", "text").body()
        val refusedBefore = service.metric("executor_calls_refused_total")
        val admitted = lockNotes().use {
            val admitted = List(CONNECTIONS + QUEUE_LIMIT) { service.send(note) }
            service.await("the queue is full") { service.metric("executor_queued_tasks") == QUEUE_LIMIT }
            service.await("all are admitted") { service.metric("executor_calls_active") == admitted.size }
            repeat(5) { assertEquals(503, service.call(note).statusCode()) }
            assertEquals(refusedBefore + 5, service.metric("executor_calls_refused_total"))
            assertFalse(admitted.any { it.isDone })
            admitted
        }
        assertEquals(setOf(200), admitted.map { it.join().statusCode() }.toSet())
    }

    @Test
    fun `it recovers when the database restarts, and stores what it accepted meanwhile`() {
        val note = "/notes/" + service.call("/notes", "before").body()
        val interrupted = service.send("/sleep/3600000")
        service.await("the query runs") { postgres.sleepers().isNotEmpty() }
        postgres.stop()
        val accepted = try {
            assertEquals(503, interrupted.join().statusCode())
            assertEquals(503, service.call(note).statusCode())
            service.call("/notes/later", "meanwhile").also {
                service.await("the writer has failed") { "Will try again to store note ${it.body()}" in service.log }
            }
        } finally {
            postgres.start()
        }
        service.await("the note is stored") { service.call("/notes/${accepted.body()}").body() == "meanwhile" }
        service.await("every connection works") {
            List(CONNECTIONS) { service.send("/sleep/100") }.map { it.join() }.all { it.statusCode() == 200 }
        }
        assertEquals("before", service.call(note).body())
    }

    @Test
    fun `SIGTERM under load loses no accepted write`() = RunningService(postgres.url).use { doomed ->
        val answers = ConcurrentLinkedQueue<Response>()
        fun count(status: Int) = answers.count { it.statusCode() == status }
        val clients = List(8) { client ->
            thread {
                try {
                    while (true) answers += doomed.call(if (client < 6) "/notes" else "/notes/later", "sigterm")
                } catch (_: CompletionException) {
                    // The service has gone.
                }
            }
        }
        doomed.await("both kinds of write flow") { count(201) > 50 && count(202) > 50 }
        // With the table locked, the signal is sure to find requests in flight and a backlog in the writer.
        lockNotes().use {
            doomed.await("the writer has a backlog") {
                Regex("\\d\\d jobs \"store note\"") in doomed.call("/dump").body()
            }
            doomed.sigterm()
            doomed.await("it refuses requests") { answers.any { it.body() == "The service is stopping" } }
        }
        assertEquals(143, doomed.process.waitFor())
        clients.forEach { it.join() }

        assertEquals(listOf("Shutdown was clean"), doomed.shutdownReports, doomed.log)
        assertEquals(setOf(201, 202, 503), answers.map { it.statusCode() }.toSet())
        val accepted = answers.filter { it.statusCode() != 503 }.map { it.body() }.toSet()
        val stored = postgres.column("select id from notes where text = 'sigterm'").toSet()
        assertEquals(emptySet(), accepted - stored, "Accepted, but lost")
        assertEquals(emptySet(), stored - accepted, "Stored, but never acknowledged")
    }
}
