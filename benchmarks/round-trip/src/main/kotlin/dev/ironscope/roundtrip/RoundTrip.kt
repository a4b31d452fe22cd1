package dev.ironscope.roundtrip

import dev.ironscope.DefaultCoroutineScope
import dev.ironscope.IoCoroutineScope
import kotlinx.coroutines.Dispatchers
import kotlinx.coroutines.async
import kotlinx.coroutines.awaitAll
import kotlinx.coroutines.runBlocking
import kotlinx.coroutines.withContext
import java.nio.ByteBuffer

/** Times calls that do nothing but go to other code and come back, and checks every answer. */
internal object RoundTrip {
    private const val ROUND_NANOS = 250_000_000L
    private const val WARM_UP_ROUNDS = 3
    private const val ROUNDS = 5

    private external fun atOnce(api: Long, task: Long, number: Long)

    private external fun onTokio(api: Long, task: Long, number: Long)

    private val callers = DefaultCoroutineScope("callers")
    private val owner = IoCoroutineScope("owner")

    @JvmStatic
    fun main(args: Array<String>) {
        System.loadLibrary("round_trip")
        println("Microseconds per call: median (least to most) of $ROUNDS rounds")
        row("awaitNative, ended inside its block") { n -> owner.awaitNative("row") { a, t -> atOnce(a, t, n) } }
        row("awaitNative, a future on tokio") { n -> owner.awaitNative("row") { a, t -> onTokio(a, t, n) } }
        row("offload") { n -> owner.offload { bytesOf(n) } }
        row("withContext(Dispatchers.IO)") { n -> withContext(Dispatchers.IO) { bytesOf(n) } }
        callers.close()
        owner.close()
    }

    private fun bytesOf(number: Long) = ByteBuffer.allocate(Long.SIZE_BYTES).putLong(number).array()

    private fun row(name: String, call: suspend (Long) -> ByteArray) {
        for (count in listOf(1, 64)) {
            val times = List(WARM_UP_ROUNDS + ROUNDS) { round(count, call) }.drop(WARM_UP_ROUNDS).sorted()
            println(
                "%-36s %2d at once %7.2f (%.2f to %.2f)".format(name, count, times[ROUNDS / 2], times[0], times.last()),
            )
        }
    }

    private fun round(count: Int, call: suspend (Long) -> ByteArray): Double = runBlocking {
        val start = System.nanoTime()
        val calls = List(count) {
            callers.async {
                var done = 0L
                while (System.nanoTime() - start < ROUND_NANOS) check(ByteBuffer.wrap(call(done)).long == done++)
                done
            }
        }.awaitAll().sum()
        (System.nanoTime() - start) / 1000.0 / calls
    }
}
