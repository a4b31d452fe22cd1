@file:JvmName("Threads")

package dev.ironscope.tests.support

/** The thread's name without what coroutine debug mode appends. */
val Thread.plainName: String get() = name.substringBefore(" @")

/** Every live platform thread. */
fun liveThreads(): Set<Thread> = Thread.getAllStackTraces().keys

/** Whether this is a worker of the pool called [pool]. */
fun Thread.worksFor(pool: String): Boolean = plainName.removePrefix("$pool-").toIntOrNull() != null

/** The live workers of the pool called [pool]. */
fun workersOf(pool: String): List<Thread> = liveThreads().filter { it.worksFor(pool) }

suspend fun awaitNoWorkers(pool: String): Unit = eventually("the threads of $pool have ended") {
    workersOf(pool).isEmpty()
}
