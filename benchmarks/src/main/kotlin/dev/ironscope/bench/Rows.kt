package dev.ironscope.bench

import dev.ironscope.bench.Contender.DEFAULT
import dev.ironscope.bench.Contender.FIXED
import dev.ironscope.bench.Contender.FLOOR
import dev.ironscope.bench.Contender.FORKJOIN
import dev.ironscope.bench.Contender.IRONSCOPE
import dev.ironscope.bench.Contender.VIRTUAL
import dev.ironscope.bench.Tier.EXTRA
import dev.ironscope.bench.Tier.FULL
import dev.ironscope.bench.Tier.QUICK
import dev.ironscope.bench.workloads.Workload
import dev.ironscope.bench.workloads.asyncTree
import dev.ironscope.bench.workloads.backlog
import dev.ironscope.bench.workloads.blockingOffloads
import dev.ironscope.bench.workloads.broadcast
import dev.ironscope.bench.workloads.cancelledSleepers
import dev.ironscope.bench.workloads.emptyOffloads
import dev.ironscope.bench.workloads.emptyOffloadsFromDefault
import dev.ironscope.bench.workloads.futureRows
import dev.ironscope.bench.workloads.hops
import dev.ironscope.bench.workloads.launches
import dev.ironscope.bench.workloads.lifecycleRows
import dev.ironscope.bench.workloads.mergedFlows
import dev.ironscope.bench.workloads.mixedSteps
import dev.ironscope.bench.workloads.pingPong
import dev.ironscope.bench.workloads.probes
import dev.ironscope.bench.workloads.ring
import dev.ironscope.bench.workloads.scatter
import dev.ironscope.bench.workloads.shortDelays
import dev.ironscope.bench.workloads.timeouts
import dev.ironscope.bench.workloads.yields

/** Every row, in the order in which they run. To add one, write a [Workload] and give it a line here. */
internal object Rows {
    private val basic =
        listOf(
            launches(10_000),
            asyncTree(depth = 14),
            yields(coroutines = 100),
            pingPong(),
            hops(callers = 1),
            hops(callers = 64),
            timeouts(coroutines = 64),
            shortDelays(100_000),
            cancelledSleepers(50_000),
        )
    private val largeRing = ring(nodes = 256, tokens = 16)
    private val flows = mergedFlows(16)

    val all: List<Row> =
        buildList {
            basic.forEach { add(it.on(CORES, QUICK, Kind.BASIC)) }
            add(largeRing.on(CORES, QUICK))
            add(flows.on(CORES, QUICK))

            add(launches(10).on(CORES))
            add(asyncTree(depth = 4).on(CORES))
            add(cancelledSleepers(100).on(CORES))
            add(ring(nodes = 8, tokens = 1).on(CORES))

            add(launches(10_000).on(1))
            add(yields(coroutines = 100).on(1))
            add(pingPong().on(1))
            add(launches(10_000).on(16))
            add(largeRing.on(16))
            add(asyncTree(depth = 14).on(128))
            add(flows.on(128))
            for (size in listOf(1, 2, 16, 128)) (basic + largeRing + flows).forEach { add(it.on(size, EXTRA)) }

            add(mixedSteps(every = 20).on(64))
            add(mixedSteps(every = 1000).on(64))
            add(scatter(tokens = 1000).on(CORES))
            add(scatter(tokens = 50_000).on(CORES))
            add(broadcast(subscribers = 32).on(CORES))

            addAll(offloadRows())
            addAll(scalingRows())
            addAll(lifecycleRows + futureRows + probes)
        }.distinctBy { it.id }

    operator fun get(id: String): Row = all.first { it.id == id }

    @JvmStatic
    fun open(id: String, contender: String): Batch = (get(id) as TimedRow).open(Contender.of(contender))

    /** The full run takes the diagonal of callers and pool sizes; the rest of the grid is extra. */
    private fun offloadRows(): List<Row> = buildList {
        val diagonal = listOf(1 to 4, 64 to 16, 1000 to 64)
        val grid = diagonal.flatMap { (callers, _) -> diagonal.map { (_, size) -> callers to size } }

        fun addGrid(kind: Kind, inFullRun: List<Pair<Int, Int>>, workload: (callers: Int, size: Int) -> Workload) {
            for (cell in grid) {
                val (callers, size) = cell
                add(workload(callers, size).on(size, if (cell in inFullRun) FULL else EXTRA, kind))
            }
        }
        add(emptyOffloads(callers = 64).on(2, QUICK, Kind.OFFLOAD))
        addGrid(Kind.OFFLOAD, diagonal + (1000 to 4)) { callers, _ -> emptyOffloads(callers) }
        addGrid(Kind.OFFLOAD_FROM_DEFAULT, diagonal.take(2)) { callers, _ -> emptyOffloadsFromDefault(callers) }
        addGrid(Kind.OFFLOAD_BLOCKING, diagonal, ::blockingOffloads)
    }

    private fun scalingRows(): List<Row> =
        listOf("tasks" to ::backlog, "timers" to ::cancelledSleepers).flatMap { (name, workload) ->
            listOf(100_000, 1_000_000).map { size ->
                workload(size)
                    .on(CORES, kind = Kind.OTHER)
                    .copy(id = "scale-$name/$size", contenders = setOf(IRONSCOPE, FLOOR), jvm = Jvm.LARGE_HEAP)
            }
        }

    private fun Workload.on(size: Int, tier: Tier = FULL, kind: Kind = Kind.GENERAL): TimedRow {
        val contenders = mutableSetOf(IRONSCOPE, FIXED, DEFAULT, FORKJOIN)
        // Virtual threads have no pool size, so they enter only where the size means "use the machine" and is no limit.
        if (size == CORES && (kind == Kind.BASIC || kind == Kind.GENERAL)) contenders += VIRTUAL
        if (!apart) contenders += FLOOR
        return TimedRow("$name/p$size", contenders, operations, kind, tier) { contender ->
            val pool = contender.open(size, apart)
            Batch(pool) { runChecked(pool, contender) }
        }
    }
}
