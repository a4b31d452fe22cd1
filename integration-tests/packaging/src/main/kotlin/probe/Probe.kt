package probe

import dev.ironscope.ThreadPoolCoroutineScope
import kotlinx.coroutines.delay
import kotlinx.coroutines.runBlocking
import kotlinx.coroutines.withContext
import java.io.File
import java.net.URLClassLoader
import java.util.concurrent.Callable

/** Uses a pool and a timer, and says where that ran or why it could not. */
public class Probe : Callable<String> {
    override fun call(): String = try {
        ThreadPoolCoroutineScope(poolSize = 1, name = "probe").use { scope ->
            runBlocking {
                withContext(scope.coroutineContext) {
                    delay(1)
                    "ran on ${Thread.currentThread().name}"
                }
            }
        }
    } catch (e: LinkageError) {
        e.toString()
    }
}

/** Probes twice: in this class loader or, given `isolated`, in two new ones. */
public fun main(args: Array<String>) {
    val probes = List(2) { if ("isolated" in args) isolatedProbe() else Probe() }
    for (probe in probes) println(probe.call())
}

private fun isolatedProbe(): Callable<*> {
    val jars = System.getProperty("java.class.path").split(File.pathSeparator).map { File(it).toURI().toURL() }
    val loader = URLClassLoader(jars.toTypedArray(), ClassLoader.getPlatformClassLoader())
    return loader.loadClass(Probe::class.java.name).getConstructor().newInstance() as Callable<*>
}
