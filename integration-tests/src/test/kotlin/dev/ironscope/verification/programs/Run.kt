package dev.ironscope.verification.programs

import dev.ironscope.tests.support.Boom
import dev.ironscope.tests.support.chain
import kotlinx.coroutines.CancellationException
import kotlinx.coroutines.CompletableJob
import kotlinx.coroutines.CoroutineExceptionHandler
import kotlinx.coroutines.CoroutineScope
import kotlinx.coroutines.Deferred
import kotlinx.coroutines.Job
import kotlinx.coroutines.NonCancellable
import kotlinx.coroutines.TimeoutCancellationException
import kotlinx.coroutines.async
import kotlinx.coroutines.awaitCancellation
import kotlinx.coroutines.cancel
import kotlinx.coroutines.cancelAndJoin
import kotlinx.coroutines.coroutineScope
import kotlinx.coroutines.delay
import kotlinx.coroutines.job
import kotlinx.coroutines.joinAll
import kotlinx.coroutines.launch
import kotlinx.coroutines.supervisorScope
import kotlinx.coroutines.withContext
import kotlinx.coroutines.withTimeout
import kotlinx.coroutines.withTimeoutOrNull
import kotlinx.coroutines.yield
import java.util.concurrent.ConcurrentLinkedQueue
import kotlin.time.Duration.Companion.hours

/** One run of a program on a platform. */
class Run(private val platform: Platform) {
    private class Reason(val id: Int) : CancellationException("reason $id")

    private val events = ConcurrentLinkedQueue<String>()

    /** Every result, exception and cleanup, in an order that does not depend on timing. */
    suspend fun trace(program: Program): List<String> {
        withContext(platform.dispatchers[0]) { attempt("the program") { run(program) } }
        return events.sorted()
    }

    private suspend fun run(program: Program): Int = when (program) {
        is Program.Return -> program.value
        is Program.Throw -> throw Boom("${program.id}")
        is Program.Pause -> pause(program.how) + run(program.next)
        is Program.Switch -> withContext(platform.dispatchers[program.dispatcher]) { run(program.body) }
        is Program.Catch -> attempt("catch ${program.id}") { run(program.body) } + run(program.next)
        is Program.InTime -> withTimeout(1.hours) { run(program.body) }
        is Program.TimesOut if program.orNull -> withTimeoutOrNull(1) { outlast(program.leaf) } ?: -1
        is Program.TimesOut -> withTimeout(1) { outlast(program.leaf) }
        is Program.Group -> group(program)
        is Program.Owned -> owned(program)
    }

    /** kotlinx.coroutines picks another exception if a timeout comes before its block has ever suspended. */
    private suspend fun outlast(leaf: Sleeper.Leaf): Int {
        withContext(NonCancellable) { yield() }
        return sleep(leaf, Job())
    }

    private suspend fun pause(how: Wait): Int = when (how) {
        Wait.YIELD -> 1.also { yield() }
        Wait.DELAY -> 2.also { delay(1) }
        Wait.OFFLOAD -> platform.offload { 3 }
    }

    private suspend fun group(group: Program.Group): Int = scoped(group.id, group.supervised) {
        val sleepers = start(group.crew, mayFail = group.supervised)
        val first = Boom("first ${group.id}")
        when (group.end) {
            End.CANCEL_EACH -> {}
            End.CANCEL_SELF -> cancel(Reason(group.id))
            End.BODY_FAILS -> throw first
            End.CHILD_FAILS -> launch { throw first }.join()
        }
        // A job may count as complete a moment before it has passed its failure to all of its siblings.
        for (sleeper in sleepers) if (coroutineContext.job.isActive) sleeper.cancelAndJoin()
        group.id
    }

    private suspend fun owned(program: Program.Owned): Int {
        val scopes = open(program.scope, null)
        val reason = Reason(program.scope.id)
        when (program.stop) {
            Stop.CLOSE -> platform.close(scopes[0])
            Stop.CLEAR_JOBS -> platform.clearJobs(scopes[0], reason)
            Stop.CANCEL_JOB -> scopes[0].coroutineContext.job.cancel(reason)
        }
        scopes.map { it.coroutineContext.job }.joinAll()
        scopes[0].launch { events += "a late job ran" }.join()
        platform.close(scopes[0])
        return program.scope.id
    }

    private suspend fun open(plan: Scope, parent: CoroutineScope?): List<CoroutineScope> {
        val scope = platform.scope(plan.kind, parent, handler(plan.id))
        scope.start(plan.crew, mayFail = true)
        return listOf(scope) + plan.children.flatMap { open(it, scope) }
    }

    /** Returns the sleepers' jobs, once they all sleep and the workers have ended. */
    private suspend fun CoroutineScope.start(crew: Crew, mayFail: Boolean): List<Job> {
        val asleep = Job()
        val sleepers = launchAll(crew.sleepers, asleep)
        val results = crew.workers.map { worker ->
            val body = suspend { if (mayFail) run(worker.body) else attempt("guard ${worker.id}") { run(worker.body) } }
            val job = if (worker.async) async { body() } else launch { events += "launch ${worker.id}: ${body()}" }
            worker.id to job
        }
        for ((id, job) in results) {
            attempt("worker $id") { (job as? Deferred<*>)?.await() as Int? ?: id.also { job.join() } }
        }
        asleep.join()
        return sleepers
    }

    /** [asleep] completes once each of them sleeps. */
    private fun CoroutineScope.launchAll(sleepers: List<Sleeper>, asleep: CompletableJob) =
        sleepers.map { sleeper -> Job(asleep).let { launch { sleep(sleeper, it) } } }.also { asleep.complete() }

    private suspend fun sleep(sleeper: Sleeper, asleep: CompletableJob): Int = when (sleeper) {
        is Sleeper.Switch -> withContext(platform.dispatchers[sleeper.dispatcher]) { sleep(sleeper.inner, asleep) }

        is Sleeper.Nest -> scoped(sleeper.id, sleeper.supervised) { launchAll(sleeper.inner, asleep).size }

        is Sleeper.Leaf -> try {
            asleep.complete()
            if (sleeper.inDelay) delay(1.hours)
            awaitCancellation()
        } catch (cancellation: CancellationException) {
            events += "sleeper ${sleeper.id} woke: ${describe(cancellation)}"
            withContext(NonCancellable) { events += "cleanup ${sleeper.id}: ${run(sleeper.cleanup)}" }
            throw cancellation
        }
    }

    private suspend fun scoped(id: Int, supervised: Boolean, body: suspend CoroutineScope.() -> Int): Int {
        var job: Job? = null
        val watched: suspend CoroutineScope.() -> Int = {
            job = coroutineContext.job
            body()
        }
        try {
            return if (supervised) withContext(handler(id)) { supervisorScope(watched) } else coroutineScope(watched)
        } finally {
            events += "scope $id left ${job?.children?.count { !it.isCompleted }} children"
        }
    }

    private suspend fun attempt(what: String, body: suspend () -> Int): Int {
        val result = runCatching { body() }
        events += "$what: ${result.fold({ "returned $it" }, { "threw ${describe(it)}" })}"
        return result.getOrDefault(0)
    }

    private fun handler(id: Int) = CoroutineExceptionHandler { _, failure ->
        events +=
            "handler $id: ${describe(failure)}"
    }

    private fun describe(failure: Throwable): String = when (val root = failure.chain.last()) {
        is Reason -> "reason ${root.id}"
        is TimeoutCancellationException -> "timeout"
        is CancellationException -> "cancellation"
        !is Boom -> throw AssertionError("Neither platform should throw this", failure)
        else if failure is CancellationException -> "cancellation by a failure"
        else -> "failures ${labels(root).sorted()}"
    }

    /** Which of two failing cleanups comes first is a matter of timing. */
    private fun labels(failure: Throwable): Set<String> =
        failure.suppressed.flatMapTo(hashSetOf(), ::labels) + listOfNotNull((failure as? Boom)?.label)
}
