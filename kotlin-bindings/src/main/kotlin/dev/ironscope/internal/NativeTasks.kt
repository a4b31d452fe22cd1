package dev.ironscope.internal

import java.util.concurrent.ConcurrentHashMap

/** The way to and from rust/jni/src/tasks.rs, which documents each method. Reading [api] binds them. */
internal object NativeTasks {
    /** The address of the C interface's function table. */
    val api: Long by lazy { Native.bindTasks(NativeTasks::class.java, Settings.keepAliveNanos) }

    /** Unfinished tasks by handle. Native code will resume their callers, so this keeps them and their scopes alive. */
    val unfinished = ConcurrentHashMap<Long, NativeTask>()

    @JvmStatic external fun open(): Long

    @JvmStatic external fun admit(task: Long, scope: Long, accepted: Boolean): Long

    @JvmStatic external fun cancel(task: Long, message: String)

    @JvmStatic external fun watch(task: Long): Boolean

    @JvmStatic external fun ending(task: Long): Long

    @JvmStatic external fun take(task: Long): ByteArray

    /** The courier calls this, and again if it throws. It serves every task, so no user's code may run here. */
    @JvmStatic fun ended(task: Long) {
        unfinished[task]?.ended()
    }
}
