package dev.ironscope.internal

/**
 * The pools that a class loader's scopes share. Each is made on first use, and not in a static initializer, whose
 * failure would hide its cause from the second caller on.
 */
internal object SharedPools {
    val default: PoolDispatcher by lazy { PoolDispatcher(pool("default", maxOf(2, Settings.cores))) }

    val io: PoolDispatcher by lazy {
        PoolDispatcher(pool("io", maxOf(64, Settings.cores)), views = PoolDispatcher(elastic))
    }

    /** For work that may block and must not wait behind other work: views of [io], cancel actions, late tasks. */
    val elastic: Pool by lazy { pool("io-view", MAX_POOL_SIZE) }

    /**
     * For timeouts, which run users' cancellation handlers. Those take tens of microseconds, which here counts as
     * brisk, so the pool grows past the cores only when a handler blocks.
     */
    val handlers: Pool by lazy { Pool("ironscope-handler", MAX_POOL_SIZE, shared = true, briskPaceNanos = 500_000) }

    private fun pool(name: String, size: Int) = Pool("ironscope-$name", minOf(size, MAX_POOL_SIZE), shared = true)
}
