package dev.ironscope.internal

import java.io.File
import java.nio.file.FileAlreadyExistsException
import java.nio.file.Files
import java.nio.file.attribute.PosixFilePermissions

private const val PREFIX = "ironscope-native-"

/**
 * A place for the library, in a new directory below [parent] that only this user can enter.
 *
 * Each class loader loads a copy of its own, and so gets native state of its own.
 */
internal class TemporaryCopy(private val parent: File) {
    private val directory = createDirectory()
    val file = File(directory, BundledLibrary.fileName)

    fun write(library: ByteArray) {
        if (!file.createNewFile()) throw FileAlreadyExistsException(file.path)
        file.outputStream().use { it.write(library) }
    }

    fun delete() {
        file.delete()
        if (!directory.delete()) deleteLeftovers()
    }

    /** Creation is atomic and fails on any existing entry, so the name need not be secret. */
    private fun createDirectory(): File {
        while (true) {
            val directory = File(parent, PREFIX + System.nanoTime())
            try {
                if (File.separatorChar == '/') {
                    val ownerOnly = PosixFilePermissions.asFileAttribute(PosixFilePermissions.fromString("rwx------"))
                    Files.createDirectory(directory.toPath(), ownerOnly)
                } else {
                    Files.createDirectory(directory.toPath()) // Windows gives each user a temporary directory.
                }
                return directory
            } catch (_: FileAlreadyExistsException) {
                continue
            }
        }
    }

    /**
     * Windows cannot delete a loaded library, so each process deletes those of the processes that have ended.
     * A young directory may belong to one that has yet to load its copy.
     */
    private fun deleteLeftovers() {
        val cutoff = System.currentTimeMillis() - 60_000
        for (other in parent.listFiles() ?: return) {
            val ours = other.name.startsWith(PREFIX) && !Files.isSymbolicLink(other.toPath())
            if (ours && other.lastModified() < cutoff && File(other, file.name).delete()) other.delete()
        }
    }
}
