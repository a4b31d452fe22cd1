package dev.ironscope.demo

import dev.ironscope.CloseableCoroutineScope
import dev.ironscope.ThreadPoolCoroutineScope
import kotlinx.coroutines.CoroutineExceptionHandler
import kotlinx.coroutines.CoroutineName
import kotlinx.coroutines.Job
import kotlinx.coroutines.launch
import java.io.InputStream
import java.nio.file.Path
import java.util.zip.GZIPOutputStream
import kotlin.io.path.deleteIfExists
import kotlin.io.path.fileSize
import kotlin.io.path.moveTo
import kotlin.io.path.outputStream

/** A component that owns a pool: it compresses streams into a [directory], and never leaves half a file there. */
internal class Archive(private val directory: Path, parent: CloseableCoroutineScope) : AutoCloseable {
    private val onFailure = CoroutineExceptionHandler { _, failure -> println("  failed: ${failure.message}") }
    private val scope = ThreadPoolCoroutineScope(poolSize = 2, name = "archive", parent = parent, context = onFailure)

    fun store(name: String, open: () -> InputStream): Job = scope.launch(CoroutineName("store")) {
        val partial = directory.resolve("$name.partial")
        try {
            val size = scope.offload(interrupt = true) {
                GZIPOutputStream(partial.outputStream()).use { packed -> open().use { it.copyTo(packed) } }
            }
            val stored = partial.moveTo(directory.resolve("$name.gz"))
            println("  stored $name: $size bytes in ${stored.fileSize()}")
        } finally {
            if (partial.deleteIfExists()) println("  removed $name.partial, on ${Thread.currentThread().name}")
        }
    }

    /** Waits for a worker like any other call, so it shows whether the pool has room. */
    suspend fun freeBytes(): Long = scope.offload { directory.toFile().usableSpace }

    override fun close() = scope.close()
}
