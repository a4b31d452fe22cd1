package dev.ironscope.tests.support

import kotlinx.coroutines.CoroutineScope
import kotlinx.coroutines.runBlocking
import org.junit.jupiter.api.AfterEach
import java.util.concurrent.ConcurrentLinkedDeque

/** A base for tests that closes their scopes and opens their gates, whether they pass or fail. */
abstract class Fixture {
    private val owned = ConcurrentLinkedDeque<AutoCloseable>()

    protected fun <T : AutoCloseable> own(resource: T): T = resource.also(owned::push)

    protected fun gate(): Gate = own(Gate())

    /** Runs a test's body. A failure closes what the test owns at once, since its coroutines may be waiting at a gate. */
    protected fun scenario(body: suspend CoroutineScope.() -> Unit): Unit = runBlocking {
        runCatching { body() }.onFailure { closeOwned() }.getOrThrow()
    }

    @AfterEach
    fun closeOwned(): Unit = generateSequence(owned::poll).forEach(AutoCloseable::close)
}
