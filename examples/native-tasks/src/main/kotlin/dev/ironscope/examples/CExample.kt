package dev.ironscope.examples

import dev.ironscope.DefaultCoroutineScope
import dev.ironscope.ScopeRejectedException
import kotlinx.coroutines.CoroutineStart
import kotlinx.coroutines.launch
import kotlinx.coroutines.runBlocking
import kotlin.time.Duration.Companion.milliseconds

/** A thread in C stops when its scope closes, and `shutdown` waits for it. The native half is c/example_worker.c. */
public object CExample {
    private external fun work(api: Long, task: Long)

    @JvmStatic
    public fun main(args: Array<String>): Unit = runBlocking {
        System.loadLibrary("example_worker")
        val scope = DefaultCoroutineScope("indexer")
        val caller = launch(start = CoroutineStart.UNDISPATCHED) {
            try {
                scope.awaitNative("index", ::work)
            } catch (stopped: ScopeRejectedException) {
                println("Caller: ${stopped.message}")
            }
        }
        println("Running: ${scope.dump().work}")

        val report = scope.shutdown(grace = 100.milliseconds)
        caller.join()
        println("Cancelled: ${report.cancelled}")
        println("All ended: ${report.terminated}")
    }
}
