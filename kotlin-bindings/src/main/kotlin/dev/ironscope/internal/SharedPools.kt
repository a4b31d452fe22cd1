package dev.ironscope.internal

/**
 * The pools that a class loader's scopes share. Each is made on first use, and not in a static initializer, whose
 * failure would hide its cause from the second caller on.
 */
internal object SharedPools {
    @Volatile private var madeDefault: PoolDispatcher? = null

    @Volatile private var madeIo: PoolDispatcher? = null

    @Volatile private var madeElastic: Pool? = null

    @Volatile private var madeHandlers: Pool? = null

    val default: PoolDispatcher
        get() = once({ madeDefault }) { madeDefault = PoolDispatcher(pool("default", maxOf(2, Settings.cores))) }

    val io: PoolDispatcher
        get() = once({ madeIo }) {
            madeIo = PoolDispatcher(pool("io", maxOf(64, Settings.cores)), views = PoolDispatcher(elastic))
        }

    /** For work that may block and must not wait behind other work: views of [io], cancel actions, late tasks. */
    val elastic: Pool get() = once({ madeElastic }) { madeElastic = pool("io-view", MAX_POOL_SIZE) }

    /**
     * For timeouts, which run users' cancellation handlers. Those take tens of microseconds, which here counts as
     * brisk, so a burst of them needs few threads, while one that blocks gets another started.
     */
    val handlers: Pool
        get() = once({ madeHandlers }) {
            madeHandlers = Pool("ironscope-handler", MAX_POOL_SIZE, shared = true, briskPaceNanos = 500_000)
        }

    private fun pool(name: String, size: Int) = Pool("ironscope-$name", minOf(size, MAX_POOL_SIZE), shared = true)
}
