package dev.ironscope.examples

import dev.ironscope.IoCoroutineScope
import kotlinx.coroutines.TimeoutCancellationException
import kotlinx.coroutines.async
import kotlinx.coroutines.runBlocking
import kotlinx.coroutines.withTimeout
import java.net.InetAddress
import java.net.ServerSocket
import kotlin.time.Duration.Companion.seconds

/** A Kotlin timeout ends a read in tokio, and closes its socket. The native half is rust/src/lib.rs. */
public object RustExample {
    private external fun read(api: Long, task: Long, port: Int)

    @JvmStatic
    public fun main(args: Array<String>): Unit = runBlocking {
        System.loadLibrary("example_client")
        val server = ServerSocket(0, 1, InetAddress.getByName("127.0.0.1"))
        val scope = IoCoroutineScope("client")
        suspend fun fetch() = scope.awaitNative("read") { api, task -> read(api, task, server.localPort) }

        // The server answers its first client.
        scope.async { server.accept().use { it.getOutputStream().write("hello".encodeToByteArray()) } }
        println("Client: got ${fetch().decodeToString()}")

        // It never answers its second.
        val hungUp = scope.async { server.accept().use { it.getInputStream().read() == -1 } }
        try {
            withTimeout(1.seconds) { fetch() }
        } catch (_: TimeoutCancellationException) {
            println("Client: timed out")
        }
        if (hungUp.await()) println("Server: the client has closed its socket")

        server.close()
        println("Clean shutdown: ${scope.shutdown(grace = 5.seconds).isClean}")
    }
}
