package dev.ironscope.internal

import java.lang.ref.PhantomReference
import java.lang.ref.ReferenceQueue
import java.util.concurrent.ConcurrentHashMap

private val unreachable = ReferenceQueue<Pool>()
private val unfreed = ConcurrentHashMap.newKeySet<PoolMemory>()

private class PoolMemory(pool: Pool, val handle: Long) : PhantomReference<Pool>(pool, unreachable)

/**
 * Notes a new pool's few kilobytes of native memory, and frees those of the pools that have been collected.
 *
 * This is no job for the [cleaner]. Its thread would hold our class loader, and through that any closed pool in an
 * application's static field, for ever.
 */
internal fun freeWhenUnreachable(pool: Pool, handle: Long) {
    unfreed += PoolMemory(pool, handle)
    while (true) {
        val memory = unreachable.poll() as PoolMemory? ?: return
        unfreed -= memory
        Native.freePool(memory.handle)
    }
}
