package dev.ironscope.bench.report

import dev.ironscope.bench.Contender.DEFAULT
import dev.ironscope.bench.Contender.FIXED
import dev.ironscope.bench.Contender.IRONSCOPE
import dev.ironscope.bench.Kind
import dev.ironscope.bench.Metric
import kotlin.math.exp
import kotlin.math.ln

/** A result beside the project's goal for it. A result given only for context has no goal and no verdict. */
internal class Target(val measure: String, val result: String, val goal: String = "", met: Boolean? = null) {
    val verdict: String = met?.let { if (it) "yes" else "NO" }.orEmpty()
}

/** The targets for which the run has figures. */
internal fun targets(results: Results): List<Target> =
    (throughputTargets(results.mainRows) + offloadTargets(results.mainRows) + otherTargets(results)).filterNotNull()

private fun throughputTargets(rows: List<RowResult>): List<Target?> {
    val basic = rows.filter { it.kind == Kind.BASIC }
    val (sleeping, busy) = rows.partition { it.kind == Kind.OFFLOAD_BLOCKING }
    val all = if (sleeping.isEmpty()) emptyList() else rows
    return listOf(
        mean("Over the fixed pool", busy, atLeast = 7.0) { it.lead(FIXED) },
        mean("Over each row's best peer", busy, atLeast = 2.0) { it.lead() },
        mean("Over the fixed pool, with the 1 ms calls", all, atLeast = null) { it.lead(FIXED) },
        mean("Over each row's best peer, with the 1 ms calls", all, atLeast = null) { it.lead() },
        worst("Against the best peer", rows, atLeast = 0.95) { it.lead() },
        mean("Best peer's CPU over Ironscope's", rows, atLeast = 1.0) { it.lead(metric = Metric.CPU_NS) },
        mean("Basic workloads over the fixed pool", basic, atLeast = 4.0) { it.lead(FIXED) },
        mean("Basic workloads over Default/IO", basic, atLeast = 1.3) { it.lead(DEFAULT) },
    )
}

private fun offloadTargets(rows: List<RowResult>): List<Target?> = listOf(
    Triple(Kind.OFFLOAD, "Empty offload", 2.0),
    Triple(Kind.OFFLOAD_FROM_DEFAULT, "Empty offload from Dispatchers.Default", 2.0),
    Triple(Kind.OFFLOAD_BLOCKING, "1 ms offload", 1.0),
).flatMap { (kind, name, goal) ->
    listOf(::mean, ::worst).map { statistic ->
        statistic("$name over the better of fixed pool and IO", rows.filter { it.kind == kind }, goal) { row ->
            listOfNotNull(row.lead(FIXED), row.lead(DEFAULT)).minOrNull()
        }
    }
}

private fun otherTargets(results: Results): List<Target?> {
    fun own(id: String) = results[id]?.median(IRONSCOPE)

    fun peer(id: String) = results[id]?.let { it.median(it.bestPeer) }

    fun cost(measure: String, id: String, goal: Double) = atMost(measure, own(id) over peer(id), goal)

    fun growth(what: String) = atMost(
        "Time per operation, 1,000,000 $what over 100,000",
        own("scale-$what/1000000") over own("scale-$what/100000"),
        1.5,
    )
    val startUp = own("start-up")?.let { own -> peer("start-up")?.let { own - it } }
    return listOf(
        cost("CPU at one task per millisecond, over Default's", "trickle-tasks", 1.25),
        cost("p99 lateness among 100,000 idle timers, over the best peer's", "lateness-idle", 0.5),
        cost("p99 lateness among 100,000 firing timers, over the best peer's", "lateness-firing", 0.5),
        cost("Memory per sleeping coroutine, over Default's", "sleeper-memory", 1.0),
        growth("tasks"),
        growth("timers"),
        cost("Create, use and close a pool, over the fixed pool's time", "pool-lifecycle", 1.0),
        cost("Create and close a DefaultCoroutineScope, over a plain scope's time", "scope-lifecycle", 5.0),
        startUp?.let { Target("Added to start-up", "${figure(it)} ms", "< 30 ms", it < 30) },
    )
}

private fun mean(measure: String, rows: List<RowResult>, atLeast: Double?, ratio: (RowResult) -> Double?): Target? {
    val ratios = rows.mapNotNull(ratio).ifEmpty { return null }
    return atLeast("$measure: geometric mean of ${ratios.size}", exp(ratios.map(::ln).average()), atLeast)
}

private fun worst(measure: String, rows: List<RowResult>, atLeast: Double?, ratio: (RowResult) -> Double?): Target? =
    rows
        .mapNotNull { row -> ratio(row)?.let { row.id to it } }
        .minByOrNull { it.second }
        ?.let { (id, value) -> atLeast("$measure: worst row, $id", value, atLeast) }

private fun atLeast(measure: String, value: Double, goal: Double?): Target = if (goal ==
    null
) {
    Target(measure, times(value))
} else {
    Target(measure, times(value), ">= ${times(goal)}", value >= goal)
}

private fun atMost(measure: String, value: Double?, goal: Double): Target? =
    value?.let { Target(measure, times(it), "<= ${times(goal)}", it <= goal) }
