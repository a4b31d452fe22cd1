package dev.ironscope.tests.ffi

import dev.ironscope.CloseableCoroutineScope
import dev.ironscope.DefaultCoroutineScope
import dev.ironscope.tests.support.Fixture
import dev.ironscope.tests.support.awaitUntil
import kotlinx.coroutines.CompletableDeferred
import kotlinx.coroutines.CoroutineScope
import kotlinx.coroutines.Job
import kotlinx.coroutines.launch
import org.junit.jupiter.api.AfterEach
import kotlin.coroutines.CoroutineContext
import kotlin.coroutines.EmptyCoroutineContext
import kotlin.test.assertEquals

suspend fun CloseableCoroutineScope.awaitTask(name: String = "task", start: Task.() -> Unit): ByteArray =
    awaitNative(name) { api, task -> Task(api, task).start() }

/** Awaits a task that another thread completes, and checks its result. */
suspend fun CloseableCoroutineScope.roundTrip() {
    var expected = ByteArray(0)
    val actual = awaitTask {
        expected = result
        if (register() == Status.OK) completeOnAThread()
    }
    check(actual.contentEquals(expected))
}

/** A registered task, the job that awaits it, and what `awaitNative` gives that job. */
class Awaited(val task: Task, val caller: Job, private val ending: CompletableDeferred<Result<ByteArray>>) {
    suspend fun outcome(): Result<ByteArray> = ending.await()

    suspend fun failure(): Throwable? = outcome().exceptionOrNull()
}

abstract class NativeFixture : Fixture() {
    protected fun scope(name: String = "owner", parent: CloseableCoroutineScope? = null) =
        own(DefaultCoroutineScope(name, parent))

    /** Launches a caller, and returns once its task is registered. */
    protected suspend fun CoroutineScope.awaiting(
        owner: CloseableCoroutineScope,
        reaction: Reaction = Reaction.IGNORE,
        context: CoroutineContext = EmptyCoroutineContext,
    ): Awaited {
        val registered = CompletableDeferred<Task>()
        val ending = CompletableDeferred<Result<ByteArray>>()
        val caller = launch(context) {
            val outcome = runCatching {
                owner.awaitTask {
                    assertEquals(Status.OK, register(reaction))
                    own(AutoCloseable { complete() })
                    registered.complete(this)
                }
            }
            outcome.onFailure(registered::completeExceptionally)
            ending.complete(outcome)
        }
        return Awaited(registered.await(), caller, ending)
    }

    @AfterEach
    fun checkCallbacks() {
        closeOwned()
        awaitUntil("every registration is released") { Probe.unreleased() == 0 }
        assertEquals(0, Probe.brokenPromises())
    }
}
