package dev.ironscope.junit

import dev.ironscope.CloseableCoroutineScope
import dev.ironscope.DefaultCoroutineScope
import kotlinx.coroutines.CoroutineExceptionHandler
import org.junit.jupiter.api.extension.AfterAllCallback
import org.junit.jupiter.api.extension.AfterEachCallback
import org.junit.jupiter.api.extension.BeforeEachCallback
import org.junit.jupiter.api.extension.ExtensionContext
import org.junit.jupiter.api.extension.ParameterContext
import org.junit.jupiter.api.extension.ParameterResolver
import java.time.Duration
import java.util.concurrent.ConcurrentLinkedDeque
import java.util.concurrent.ConcurrentLinkedQueue
import java.util.concurrent.TimeUnit
import java.util.function.Predicate

/**
 * Closes a test's scopes after it, whether it passed or failed. If their work or threads do not end, it fails the test
 * with the dump.
 *
 * A test's scopes are those given to [own], and the one that it gets for a parameter of type [CloseableCoroutineScope],
 * with all below them. A job that is launched in the latter and fails also fails the test. A constructor or `@BeforeAll`
 * method gets a scope that lasts for the class.
 *
 * @param patience how long cancelled work may take to end.
 * @param watchThreads if given, a thread that starts during a test, outlives it and matches this fails the test too.
 * That finds pools which nobody owns, but cannot tell concurrent tests apart.
 */
public class IronscopeExtension @JvmOverloads constructor(
    private val patience: Duration = Duration.ofSeconds(10),
    private val watchThreads: Predicate<Thread>? = null,
) : BeforeEachCallback,
    AfterEachCallback,
    AfterAllCallback,
    ParameterResolver {
    /** What belongs to one test or class. */
    private class Run(name: String) {
        val failures = ConcurrentLinkedQueue<Throwable>()
        val scope = lazy { DefaultCoroutineScope(name, null, CoroutineExceptionHandler { _, it -> failures += it }) }
        var threadsBefore: Set<Thread>? = null
    }

    private val owned = ConcurrentLinkedDeque<CloseableCoroutineScope>()

    init {
        require(!patience.isNegative) { "patience must not be negative, but is $patience" }
    }

    /**
     * Closes [scope] after the current test, and returns it. Tests that run concurrently need an extension each, as an
     * instance field with `@RegisterExtension` gives them.
     */
    public fun <T : CloseableCoroutineScope> own(scope: T): T = scope.also(owned::push)

    override fun supportsParameter(parameterContext: ParameterContext, extensionContext: ExtensionContext): Boolean =
        parameterContext.parameter.type == CloseableCoroutineScope::class.java

    override fun resolveParameter(parameterContext: ParameterContext, extensionContext: ExtensionContext): Any =
        runOf(extensionContext).scope.value

    override fun beforeEach(context: ExtensionContext) {
        if (watchThreads != null) runOf(context).threadsBefore = Thread.getAllStackTraces().keys
    }

    override fun afterEach(context: ExtensionContext): Unit = finish(runOf(context))

    override fun afterAll(context: ExtensionContext): Unit = finish(runOf(context))

    // A store shows its parents' values too, hence the id.
    private fun runOf(context: ExtensionContext): Run {
        val store = context.getStore(ExtensionContext.Namespace.create(this))
        return store.get(context.uniqueId) as Run? ?: Run(context.displayName).also { store.put(context.uniqueId, it) }
    }

    private fun finish(run: Run) {
        val started = System.nanoTime()
        if (run.scope.isInitialized()) owned += run.scope.value
        // All are closed before any is awaited, since one's work may be waiting for another's.
        val shutdowns = generateSequence(owned::poll).map { it.shutdownAsync(Duration.ZERO, patience) }.toList()
        val dumps = shutdowns.mapNotNull { it.join().remains }
        val strays = strayThreads(run) { TimeUnit.NANOSECONDS.convert(patience) - (System.nanoTime() - started) }
        val problems = buildList {
            if (dumps.isNotEmpty()) add("Work outlived the test by ${patience.toMillis()} ms:")
            addAll(dumps)
            if (strays.isNotEmpty()) add("Threads outlived the test by ${patience.toMillis()} ms:")
            strays.mapTo(this) { thread -> thread.name + thread.stackTrace.joinToString("") { "\n    at $it" } }
            if (run.failures.isNotEmpty()) add("A job of the test's scope failed: ${run.failures.first()}")
        }
        if (problems.isEmpty()) return
        throw AssertionError(problems.joinToString("\n"), run.failures.poll()).apply {
            run.failures.forEach(::addSuppressed)
        }
    }

    private fun strayThreads(run: Run, nanosLeft: () -> Long): List<Thread> {
        val before = run.threadsBefore ?: return emptyList()
        while (true) {
            val strays = (Thread.getAllStackTraces().keys - before).filter { watchThreads?.test(it) == true }
            if (strays.isEmpty() || nanosLeft() <= 0) return strays
            strays.forEach { TimeUnit.NANOSECONDS.timedJoin(it, nanosLeft()) }
        }
    }
}
