package dev.ironscope.verification

import dev.ironscope.DefaultCoroutineScope
import dev.ironscope.ThreadPoolCoroutineScope
import dev.ironscope.newFixedThreadPoolContext
import dev.ironscope.tests.support.ChildJvm
import dev.ironscope.tests.support.collectGarbageUntil
import dev.ironscope.tests.support.liveThreads
import kotlinx.coroutines.delay
import kotlinx.coroutines.launch
import kotlinx.coroutines.runBlocking
import org.junit.jupiter.api.Tag
import org.junit.jupiter.api.Test
import org.junit.jupiter.api.condition.DisabledOnOs
import org.junit.jupiter.api.condition.OS
import org.junit.jupiter.api.io.TempDir
import java.io.File
import java.lang.ref.WeakReference
import java.net.URLClassLoader
import kotlin.test.assertEquals
import kotlin.test.assertSame

@DisabledOnOs(OS.WINDOWS, disabledReason = "Windows cannot delete a loaded library")
class RedeployTest {
    @Test
    @Tag("slow")
    fun `a dropped class loader is collected, and leaves no thread or file`(@TempDir directory: File) =
        redeploy(4, directory)

    @Test
    @Tag("stress")
    fun `100 dropped class loaders are collected`(@TempDir directory: File) = redeploy(100, directory)

    private fun redeploy(times: Int, directory: File) {
        val options = listOf("-Dironscope.tmpdir=$directory", "-Dironscope.keepAliveMillis=50")
        ChildJvm(Container::class.java.name, listOf("$times"), options).use { it.awaitExit() }
        assertEquals(emptyList(), directory.list()!!.asList())
    }
}

/** Keeps two deployments alive at a time. They share Kotlin and kotlinx.coroutines, which must not pin them. */
object Container {
    private val classPath = System.getProperty("java.class.path").split(File.pathSeparator).map {
        File(it).toURI().toURL()
    }

    private class Deployment : URLClassLoader(classPath.toTypedArray(), Container::class.java.classLoader) {
        override fun loadClass(name: String, resolve: Boolean): Class<*> = synchronized(getClassLoadingLock(name)) {
            if (name.startsWith("dev.ironscope.")) findLoadedClass(name) ?: findClass(name) else parent.loadClass(name)
        }
    }

    @JvmStatic
    fun main(args: Array<String>) {
        val threads = liveThreads()
        val loaders = deploy(args[0].toInt())
        collectGarbageUntil("every loader is collected") { loaders.all { it.get() == null } }
        collectGarbageUntil("every thread has ended") {
            (liveThreads() - threads).all { it.name.startsWith("kotlinx") }
        }
    }

    private fun deploy(times: Int): List<WeakReference<ClassLoader>> {
        var previous: AutoCloseable? = null
        return List(times) {
            val loader = Deployment()
            val application = loader.loadClass(Application::class.java.name).getField("INSTANCE").get(null)
            assertSame<ClassLoader>(loader, application.javaClass.classLoader)
            (application as Runnable).run()
            previous?.close()
            previous = AutoCloseable { loader.use { (application as AutoCloseable).close() } }
            WeakReference<ClassLoader>(loader)
        }.also { previous?.close() }
    }
}

/** As many do, it keeps its scopes in static fields even after closing them. */
object Application : Runnable, AutoCloseable {
    private val root = DefaultCoroutineScope()
    private val pool = ThreadPoolCoroutineScope(2, parent = root)
    private val dispatcher = newFixedThreadPoolContext(1, "dispatcher")

    override fun run() {
        assertAllStillWorks()
        runBlocking(dispatcher) { pool.offload {} }
        pool.launch { while (true) delay(5) }
    }

    override fun close() {
        assertAllStillWorks()
        dispatcher.close()
        root.close()
        root.assertShutsDown()
    }
}
