package dev.ironscope.tests.support

import kotlinx.coroutines.CompletableDeferred
import kotlinx.coroutines.CoroutineExceptionHandler
import kotlinx.coroutines.CoroutineScope
import kotlinx.coroutines.Job
import kotlinx.coroutines.NonCancellable
import kotlinx.coroutines.awaitCancellation
import kotlinx.coroutines.launch
import kotlinx.coroutines.withContext
import java.util.concurrent.CopyOnWriteArrayList
import kotlin.coroutines.AbstractCoroutineContextElement
import kotlin.coroutines.CoroutineContext
import kotlin.coroutines.EmptyCoroutineContext

/** A test's own failure. Its field stops debug mode from copying it, so that tests can compare by identity. */
class Boom(val label: String = "boom") : RuntimeException(label)

/** A handler that keeps what it hears. */
class RecordingHandler :
    AbstractCoroutineContextElement(CoroutineExceptionHandler),
    CoroutineExceptionHandler {
    val failures: MutableList<Throwable> = CopyOnWriteArrayList()

    override fun handleException(context: CoroutineContext, exception: Throwable) {
        failures += exception
    }
}

/** Launches [block] and returns once it has begun, so that a cancellation cannot skip it. */
suspend fun CoroutineScope.launchStarted(
    context: CoroutineContext = EmptyCoroutineContext,
    block: suspend CoroutineScope.() -> Unit,
): Job {
    val started = CompletableDeferred<Unit>()
    val job =
        launch(context) {
            started.complete(Unit)
            block()
        }
    job.invokeOnCompletion { started.completeExceptionally(AssertionError("The job never began", it)) }
    started.await()
    return job
}

/** Starts a job that waits to be cancelled, and then runs [cleanup] in a non-cancellable context. */
suspend fun CoroutineScope.sleeper(
    context: CoroutineContext = EmptyCoroutineContext,
    cleanup: suspend CoroutineScope.() -> Unit = {},
): Job = launchStarted(context) {
    try {
        awaitCancellation()
    } finally {
        withContext(NonCancellable, cleanup)
    }
}

/** Waits for the job and returns what ended it, or null if it succeeded. */
suspend fun Job.ending(): Throwable? = CompletableDeferred<Throwable?>().also { cause ->
    invokeOnCompletion(cause::complete)
}.await()

/** This exception and its causes. */
val Throwable.chain: List<Throwable> get() = generateSequence(this) { it.cause }.toList()
