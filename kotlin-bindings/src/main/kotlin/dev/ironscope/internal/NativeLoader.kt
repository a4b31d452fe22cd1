package dev.ironscope.internal

import java.io.File
import java.io.IOException
import java.nio.file.InvalidPathException

/**
 * Loads the Rust library, once per class loader.
 *
 * This runs while an application starts, so its successful path keeps clear of what is slow to load the first time:
 * `SecureRandom`, regular expressions, URL connections, and Kotlin's large string and collection classes.
 */
internal object NativeLoader {
    /** `JNI_OnLoad` reads and clears it. A string literal is one object in the whole JVM, so it is its own lock. */
    private const val REQUEST_PROPERTY = "ironscope.loading"

    @Volatile private var loaded = false
    private var failure: UnsatisfiedLinkError? = null

    /** Returns once [Native] can be called. After a failure, every call throws the same error. */
    fun load() {
        if (!loaded) loadOnce()
    }

    @Synchronized
    private fun loadOnce() {
        if (loaded) return
        failure?.let { throw it }
        try {
            val path = System.getProperty(LIBRARY_PROPERTY)
            if (path != null) loadExplicit(File(path)) else loadBundled()
            loaded = true
        } catch (e: UnsatisfiedLinkError) {
            failure = e
            throw e
        }
    }

    private fun loadExplicit(file: File) {
        try {
            link(file)
        } catch (e: LinkageError) {
            throw LoadErrors.explicitLibrary(file, e)
        } catch (e: IllegalCallerException) {
            throw LoadErrors.accessDenied(e)
        }
    }

    private fun loadBundled() {
        val directory = File(System.getProperty(TMPDIR_PROPERTY) ?: System.getProperty("java.io.tmpdir"))
        try {
            val library = BundledLibrary.read() ?: throw LoadErrors.unsupportedPlatform()
            val copy = TemporaryCopy(directory)
            try {
                copy.write(library)
                link(copy.file)
            } catch (e: LinkageError) {
                throw LoadErrors.bundledLibrary(copy.file, e)
            } finally {
                copy.delete()
            }
        } catch (e: IOException) {
            throw LoadErrors.cannotUnpack(directory, e)
        } catch (e: InvalidPathException) {
            throw LoadErrors.cannotUnpack(directory, e)
        } catch (e: IllegalCallerException) {
            throw LoadErrors.accessDenied(e)
        }
    }

    private fun link(file: File) {
        synchronized(REQUEST_PROPERTY) {
            System.setProperty(REQUEST_PROPERTY, "$VERSION ${Native::class.java.name}")
            try {
                System.load(file.absolutePath)
                if (System.getProperty(REQUEST_PROPERTY) != null) throw UnsatisfiedLinkError("it is not Ironscope's")
            } finally {
                System.clearProperty(REQUEST_PROPERTY)
            }
        }
    }
}

/** A library file to load in place of the one in the jar. */
internal const val LIBRARY_PROPERTY = "ironscope.library"

/** Where to unpack the library, in place of `java.io.tmpdir`. */
internal const val TMPDIR_PROPERTY = "ironscope.tmpdir"
