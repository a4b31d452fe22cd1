package dev.ironscope.packaging

import org.junit.jupiter.api.AfterEach
import org.junit.jupiter.api.Assumptions.assumeTrue
import org.junit.jupiter.api.Test
import org.junit.jupiter.api.condition.OS
import java.io.File
import java.net.URLClassLoader
import java.nio.file.FileSystems
import java.util.concurrent.Callable
import java.util.concurrent.Executors
import kotlin.io.path.readText
import kotlin.io.path.writeText
import kotlin.test.assertContains
import kotlin.test.assertEquals

class LoadingTest : ProbeTestBase() {
    @AfterEach
    fun `no temporary file is left`() {
        if (OS.current() != OS.WINDOWS) assertEquals(emptyList(), tmp.list()!!.toList())
    }

    @Test
    fun `twenty JVMs start at once`() {
        val threads = Executors.newCachedThreadPool()
        val runs = threads.invokeAll(List(20) { Callable { probe() } })
        threads.shutdown()
        runs.forEach { it.get().assertWorked() }
    }

    @Test
    fun `paths may hold spaces and Korean letters`() {
        assumeTrue(OS.current() != OS.WINDOWS, "the launcher reads its arguments in the system's code page")
        val folder = work.resolve("나의 서비스 1%")
        val copies = jars.map { it.copyTo(folder.resolve(it.name)) }
        probe("-Djava.io.tmpdir=$folder", launch = classPath(copies)).assertWorked()
    }

    @Test
    fun `the jar works on the module path, under its stable name`() = probe(launch = modulePath()).assertWorked()

    @Test
    fun `the jar works when unpacked`() {
        val classes = work.resolve("classes").apply { mkdir() }
        run(classes, listOf("${property("java.home")}/bin/jar", "xf", "$ironscopeJar"))
        probe(launch = classPath(jars - ironscopeJar + classes)).assertWorked()
    }

    @Test
    fun `two class loaders each get a library`() = probe(launch = classPath() + "isolated").assertWorked()

    @Test
    fun `a noexec temporary directory is named, and both cures work`() {
        val noexec = mountOverTmp("noexec")
        probe(wrapper = noexec).assertRefused("$tmp is mounted noexec", "-Dironscope.tmpdir=")
        probe("-Dironscope.tmpdir=$work", wrapper = noexec).assertWorked()
        probe("-Dironscope.library=${extractLibrary()}", wrapper = noexec).assertWorked()
    }

    @Test
    fun `a read-only temporary directory is named`() =
        probe(wrapper = mountOverTmp("ro")).assertRefused("Read-only file system", "-Dironscope.tmpdir=")

    @Test
    fun `a full temporary directory is named`() =
        probe(wrapper = mountOverTmp("size=4k")).assertRefused("No space left", "-Dironscope.tmpdir=")

    @Test
    fun `a missing temporary directory is named`() {
        val missing = work.resolve("missing")
        probe("-Dironscope.tmpdir=$missing").assertRefused("unpacked into $missing", "an existing, writable directory")
    }

    @Test
    fun `an unsupported platform is named, and a library built for it works`() {
        probe("-Dos.arch=riscv64").assertRefused("-riscv64", "cargo build")
        probe("-Dos.arch=riscv64", "-Dironscope.library=${extractLibrary()}").assertWorked()
    }

    @Test
    fun `a library of another version is refused`() {
        val other = version.replace(Regex("\\d"), "9")
        val jar = ironscopeJar.copyTo(work.resolve("other.jar"))
        FileSystems.newFileSystem(jar.toPath()).use {
            val loader = it.getPath("dev/ironscope/internal/NativeLoader.class")
            loader.writeText(loader.readText(Charsets.ISO_8859_1).replace(version, other), Charsets.ISO_8859_1)
        }
        probe("-Dironscope.library=${extractLibrary()}", launch = classPath(jars - ironscopeJar + jar))
            .assertRefused("the library is version $version, but the jar is version $other", "Drop the property")
    }

    @Test
    fun `a file that is not the library is refused`() {
        val missing = work.resolve("missing")
        probe("-Dironscope.library=$missing").assertRefused("$missing", "Drop the property")
        val foreign = File(property("sun.boot.library.path"), System.mapLibraryName("syslookup"))
        probe("-Dironscope.library=${foreign.copyTo(work.resolve(foreign.name))}")
            .assertRefused("it is not Ironscope's", "Drop the property")
    }

    @Test
    fun `two class loaders cannot share one named library`() {
        val (first, second) = probe("-Dironscope.library=${extractLibrary()}", launch = classPath() + "isolated").out
        assertEquals("ran on probe-1", first)
        assertContains(second, "Each class loader needs a copy of its own")
    }

    private fun extractLibrary(): File {
        val name = System.mapLibraryName("ironscope_jni")
        val arch = property("os.arch").replace("amd64", "x86_64")
        val os = if (OS.current() == OS.MAC) "macos" else OS.current()!!.name.lowercase()
        val bytes = URLClassLoader(arrayOf(ironscopeJar.toURI().toURL()), null).use {
            it.getResourceAsStream("dev/ironscope/internal/$os-$arch/$name")!!.readBytes()
        }
        return work.resolve(name).apply { writeBytes(bytes) }
    }

    /** A command prefix that mounts a file system over [tmp], for the child process alone. */
    private fun mountOverTmp(options: String): List<String> {
        val script = "mount -t tmpfs -o $options none \"$0\" && exec \"$@\""
        val prefix = listOf("unshare", "--map-root-user", "--mount", "sh", "-c", script, "$tmp")
        assumeTrue(runCatching { run(work, prefix + "true") }.isSuccess, "needs Linux's mount namespaces")
        return prefix
    }
}
