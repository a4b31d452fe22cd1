package dev.ironscope.bench

/** Which run includes a row. Each tier is part of the next. */
internal enum class Tier { QUICK, FULL, EXTRA }

/** Which targets a row counts towards. All but [OTHER] make up the main table. */
internal enum class Kind { BASIC, GENERAL, OFFLOAD, OFFLOAD_FROM_DEFAULT, OFFLOAD_BLOCKING, OTHER }

/** Rows with the same options share a JVM. */
internal enum class Jvm(vararg val options: String) {
    STANDARD("-XX:+UseG1GC", "-Xms1g", "-Xmx1g"),
    LARGE_HEAP("-XX:+UseG1GC", "-Xms3g", "-Xmx3g"),

    /** Compacts fully, and keeps the collector's and the optimising compiler's own memory out of the resident size. */
    FOOTPRINT("-XX:+UseSerialGC", "-XX:MarkSweepDeadRatio=0", "-XX:TieredStopAtLevel=1", "-Xms512m", "-Xmx512m"),
}

internal sealed interface Row {
    val id: String
    val contenders: Set<Contender>
    val kind: Kind
    val tier: Tier
    val jvm: Jvm
}

/** A row that JMH times. Each run of its batch performs [operations] operations. */
internal data class TimedRow(
    override val id: String,
    override val contenders: Set<Contender>,
    val operations: Int,
    override val kind: Kind = Kind.OTHER,
    override val tier: Tier = Tier.FULL,
    override val jvm: Jvm = Jvm.STANDARD,
    val open: (Contender) -> Batch,
) : Row

/** A row that measures something other than throughput, and so does its own measuring. */
internal class Probe(
    override val id: String,
    override val contenders: Set<Contender>,
    val metric: Metric,
    override val jvm: Jvm = Jvm.STANDARD,
    val measure: (Contender, Options) -> Double,
) : Row {
    override val kind: Kind = Kind.OTHER
    override val tier: Tier = Tier.FULL
}

internal class Batch(private val resource: AutoCloseable? = null, private val body: () -> Unit) : AutoCloseable {
    fun run() = body()

    override fun close() {
        resource?.close()
    }
}

/** What a sample measures. Less is better in each. */
internal enum class Metric(val unit: String) {
    WALL_NS("ns/op"),
    CPU_NS("CPU ns/op"),
    ALLOCATED_BYTES("B/op"),

    /** The JIT compiler's time as a share of the measured time: a check on the warm-up. */
    JIT_SHARE("JIT s/s"),
    LATENESS_US("µs late"),
    RETAINED_BYTES("B each"),
    START_MS("ms"),
    FAILED("failures"),
}
