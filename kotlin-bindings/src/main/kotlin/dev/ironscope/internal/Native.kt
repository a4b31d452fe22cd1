package dev.ironscope.internal

/** The Rust engine. `rust/jni` documents each method and how its result is packed. Times are in nanoseconds. */
internal object Native {
    // rust/jni/src/pool.rs. Only Pool and Worker hold these handles.
    @JvmStatic external fun newPool(threads: Int, cores: Int, keepAlive: Long, briskPace: Long): Long

    @JvmStatic external fun freePool(pool: Long)

    @JvmStatic external fun submit(pool: Long, ticket: Int): Int

    @JvmStatic external fun signalFailed(pool: Long, signal: Int): Int

    @JvmStatic external fun watch(pool: Long, stallAfter: Long): Int

    @JvmStatic external fun endPool(pool: Long): Boolean

    @JvmStatic external fun isEnding(pool: Long): Boolean

    @JvmStatic external fun poolStats(pool: Long): LongArray

    @JvmStatic external fun newWorker(pool: Long, slot: Int): Long

    @JvmStatic external fun freeWorker(worker: Long)

    @JvmStatic external fun submitFromWorker(worker: Long, ticket: Int): Int

    @JvmStatic external fun nextStep(worker: Long, yielded: Int): Long

    // rust/jni/src/tasks.rs
    @JvmStatic external fun bindTasks(tasks: Class<*>, keepAlive: Long): Long

    // rust/jni/src/timers.rs
    @JvmStatic external fun setUpTimers(shards: Int, keepAlive: Long)

    @JvmStatic external fun addTimer(shard: Int, delay: Long): Int

    @JvmStatic external fun cancelTimer(shard: Int, key: Int): Int

    @JvmStatic external fun expireTimers(shard: Int, into: IntArray): Int

    @JvmStatic external fun planTimers(): Long

    @JvmStatic external fun liveTimers(): Long

    // rust/jni/src/tree.rs. Each Long that a change returns goes to Family.deliver.
    @JvmStatic external fun addScope(parent: Long, ownsPool: Boolean, maxCalls: Int): Long

    @JvmStatic external fun beginCall(node: Long, accepted: Boolean): Int

    @JvmStatic external fun endCall(node: Long): Long

    @JvmStatic external fun hold(node: Long): Boolean

    @JvmStatic external fun excuse(node: Long): Long

    @JvmStatic external fun release(node: Long, excused: Boolean): Long

    @JvmStatic external fun cancel(node: Long, message: String?): Long

    @JvmStatic external fun close(node: Long): Long

    @JvmStatic external fun shutdown(node: Long, grace: Long): Long

    @JvmStatic external fun expire(node: Long, message: String?): Long

    @JvmStatic external fun abandon(root: Long)

    @JvmStatic external fun takeNotices(batch: Long): LongArray

    @JvmStatic external fun state(node: Long): Int

    @JvmStatic external fun subtree(root: Long): LongArray

    @JvmStatic external fun liveNodes(): Long
}
