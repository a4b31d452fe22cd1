package dev.ironscope.internal

import java.io.File

/** The ways in which loading fails, each with what was tried and its cure. */
internal object LoadErrors {
    private const val BUILD_IT = "build it with `cargo build --release -p ironscope-jni` from the sources of " +
        "Ironscope $VERSION, and pass -D$LIBRARY_PROPERTY=<file>"

    fun unsupportedPlatform() = error(
        "the jar holds none for ${BundledLibrary.platform}",
        "If the jar was repackaged, keep its resources beside its classes. Otherwise $BUILD_IT",
    )

    fun cannotUnpack(directory: File, cause: Throwable) = error(
        "it cannot be unpacked into $directory ($cause)",
        "Pass -D$TMPDIR_PROPERTY=<an existing, writable directory>, or ${unpackByHand()}",
        cause,
    )

    fun bundledLibrary(file: File, cause: Throwable): UnsatisfiedLinkError {
        // On a noexec mount, a file does not count as executable whatever its mode.
        val noexec = file.setExecutable(true) && !file.canExecute()
        return if (noexec) {
            error(
                "${file.parentFile.parent} is mounted noexec",
                "Pass -D$TMPDIR_PROPERTY=<a writable directory that allows execution>, or ${unpackByHand()}",
                cause,
            )
        } else {
            error(
                "the system refused the one for ${BundledLibrary.platform} (${cause.message})",
                "If a policy forbids loading from there, pass -D$TMPDIR_PROPERTY=<directory>. Otherwise $BUILD_IT",
                cause,
            )
        }
    }

    fun explicitLibrary(file: File, cause: Throwable) = error(
        "-D$LIBRARY_PROPERTY names $file, which was refused (${cause.message})",
        if ("another classloader" in cause.message.orEmpty()) {
            "Each class loader needs a copy of its own: drop the property, and pass -D$TMPDIR_PROPERTY if need be"
        } else {
            "Drop the property to use the library in the jar, or ${unpackByHand()}"
        },
        cause,
    )

    fun accessDenied(cause: Throwable) = error(
        "the JVM denies it native access",
        "Start the JVM with --enable-native-access=${javaClass.module.name ?: "ALL-UNNAMED"}",
        cause,
    )

    private fun unpackByHand() = "extract ${BundledLibrary.platform}/${BundledLibrary.fileName} from the jar of " +
        "Ironscope $VERSION and pass -D$LIBRARY_PROPERTY=<file>"

    private fun error(problem: String, cure: String, cause: Throwable? = null) =
        UnsatisfiedLinkError("Ironscope cannot load its native library: $problem. $cure.").apply { initCause(cause) }
}
