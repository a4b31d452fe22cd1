package dev.ironscope.bench.workloads

import dev.ironscope.DefaultCoroutineScope
import kotlinx.coroutines.CoroutineScope
import kotlinx.coroutines.Dispatchers
import kotlinx.coroutines.SupervisorJob
import kotlinx.coroutines.launch
import java.util.concurrent.CountDownLatch

/** Prints the nanoseconds from the start of `main` until a first coroutine has run. It loads nothing of the harness. */
internal object FirstTask {
    @JvmStatic
    fun main(args: Array<String>) {
        val start = System.nanoTime()
        val ran = CountDownLatch(1)
        val scope = if (args[0] ==
            "ironscope"
        ) {
            DefaultCoroutineScope()
        } else {
            CoroutineScope(Dispatchers.Default + SupervisorJob())
        }
        scope.launch { ran.countDown() }
        ran.await()
        println(System.nanoTime() - start)
    }
}
