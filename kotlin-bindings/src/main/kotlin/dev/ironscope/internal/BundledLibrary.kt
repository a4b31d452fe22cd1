package dev.ironscope.internal

import java.io.File
import java.io.IOException
import java.net.URISyntaxException
import java.nio.charset.StandardCharsets
import java.util.zip.ZipFile

/** Finds the library for this platform in the jar. `native.gradle.kts` puts it there. */
@Suppress("PLATFORM_CLASS_MAPPED_TO_KOTLIN") // The JDK's own string methods are loaded already, and Kotlin's are not.
internal object BundledLibrary {
    val fileName: String = System.mapLibraryName("ironscope_jni")

    /** Such as `linux-x86_64`, `linux-musl-aarch64` or `macos-aarch64`. */
    val platform: String = run {
        val arch = when (val name = System.getProperty("os.arch")) {
            "amd64" -> "x86_64"
            "arm64" -> "aarch64"
            else -> name
        }
        val name = System.getProperty("os.name")
        val os = when {
            name == "Linux" -> if (runsOnMusl(arch)) "linux-musl" else "linux"
            name == "Mac OS X" -> "macos"
            (name as java.lang.String).startsWith("Windows") -> "windows"
            else -> name.lowercase()
        }
        "$os-$arch"
    }

    /** The library's bytes, or null if the jar has none for this platform. */
    fun read(): ByteArray? {
        // Relative to this class, since shading moves both.
        val resource = "$platform/$fileName"
        return readFromOwnJar(resource) ?: javaClass.getResourceAsStream(resource)?.use { it.readAllBytes() }
    }

    /** A short cut for a plain jar file. A resource look-up would first search every module of the JDK. */
    private fun readFromOwnJar(resource: String): ByteArray? {
        val location = javaClass.protectionDomain.codeSource?.location
        if (location?.protocol != "file") return null
        val folder = (javaClass.packageName as java.lang.String).replace('.', '/')
        return try {
            ZipFile(File(location.toURI())).use { jar ->
                jar.getEntry("$folder/$resource")?.let { jar.getInputStream(it).readNBytes(it.size.toInt()) }
            }
        } catch (_: IOException) {
            null
        } catch (_: URISyntaxException) {
            null
        } catch (_: IllegalArgumentException) {
            null
        }
    }

    /** A glibc system may have musl installed as well, so what counts is the one that this process has mapped. */
    private fun runsOnMusl(arch: String): Boolean {
        if (!File("/lib/ld-musl-$arch.so.1").exists()) return false
        val maps = File("/proc/self/maps")
        if (!maps.canRead()) return true
        val mapped = maps.inputStream().use { java.lang.String(it.readAllBytes(), StandardCharsets.ISO_8859_1) }
        return mapped.contains("/ld-musl-")
    }
}
