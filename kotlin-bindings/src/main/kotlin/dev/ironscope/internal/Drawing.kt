package dev.ironscope.internal

import dev.ironscope.PoolMetrics
import dev.ironscope.ScopeSnapshot
import dev.ironscope.WorkGroup
import dev.ironscope.WorkerStack
import java.util.Locale

// Draws snapshots for a log, in ASCII, since a log's encoding is anyone's guess. The objects hold what is cut here.

private const val MAX_GROUPS = 10
private const val MAX_STACKS = 6
private const val MAX_FRAMES = 10
private const val MAX_DEPTH = 12
private const val MAX_SCOPES = 50

private val digits = Regex("[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|[0-9]+")
private val jdkPackages = listOf("java.", "jdk.", "sun.")
private val machinery = listOf(Worker::class.java.packageName + ".", "kotlin.coroutines.jvm.internal.")

private class Branch(val text: String, val below: List<Branch> = emptyList(), val notes: List<String> = emptyList())

internal fun draw(snapshot: ScopeSnapshot): String = Drawing().branch(snapshot, 0, 0).toString("")

internal fun draw(stack: WorkerStack): String = stackBranches(listOf(stack)).single().toString("")

internal fun stallText(pool: Pool): String {
    val stacks = pool.threads().filter { it.task != null }.map(::stackOf)
    return Branch("No task has started for a while in ${pool.metrics()}", stackBranches(stacks)).toString("")
}

internal fun PoolMetrics.describe(): String = buildString {
    append("pool ${quote(name)}: $busyThreads of $maxThreads threads busy")
    if (queuedTasks > 0) append(", ${queuedTasks.grouped()} queued")
    if (!queueWait.isZero) append(" for %.1f s".format(Locale.ROOT, queueWait.toMillis() / 1000.0))
    if (liveTimers > 0) append(", ${counted(liveTimers, "timer")}")
}

internal fun WorkGroup.describe(): String =
    "${counted(count, kind.words())}${name?.let { " ${quote(it)}" }.orEmpty()}: ${state.words()}"

/** One line for each group, or for each set of groups that differ only in numbers if they are many. */
internal fun workLines(work: List<WorkGroup>, describe: (WorkGroup) -> String): List<String> {
    val merged = alike(work) { listOf(blur(it.scope), it.kind, it.name?.let(::blur), it.state) }.map { groups ->
        groups.singleOrNull() ?: with(groups[0]) {
            val scope = if (groups.all { it.scope == scope }) scope else blur(scope)
            val name = if (groups.all { it.name == name }) name else name?.let(::blur)
            WorkGroup(scope, kind, name, state, groups.sumOf { it.count })
        }
    }.sortedByDescending { it.count }
    val rest = merged.drop(MAX_GROUPS).sumOf { it.count }
    return merged.take(MAX_GROUPS).map(describe) + listOfNotNull("... and ${rest.grouped()} more".takeIf { rest > 0 })
}

private class Drawing {
    private var scopes = 0
    private val pools = HashSet<PoolMetrics>()

    fun branch(scope: ScopeSnapshot, depth: Int, twins: Int): Branch {
        scopes++
        val below = ArrayList<Branch>()
        scope.pool?.takeIf(pools::add)?.let { below += Branch(it.describe()) }
        workLines(scope.work, WorkGroup::describe).mapTo(below) { Branch(it) }
        below += stackBranches(scope.busyWorkers)
        var hidden = 0
        val groups = alike(scope.children) { listOf(blur(it.name), it.state, it.work.isEmpty(), it.children.isEmpty()) }
        // Where some must be left out, those with work go first.
        val ordered = if (groups.size > 2 * MAX_GROUPS) groups.sortedBy { it[0].work.isEmpty() } else groups
        for ((index, group) in ordered.withIndex()) {
            if (depth < MAX_DEPTH && scopes < MAX_SCOPES && index < 2 * MAX_GROUPS) {
                below += branch(group[0], depth + 1, group.size - 1)
            } else {
                hidden += group.sumOf { it.flatten().count() }
            }
        }
        if (hidden > 0) below += Branch("... and ${counted(hidden, "more scope")}")
        val more = if (twins > 0) " (and ${twins.grouped()} like it)" else ""
        return Branch("scope ${quote(scope.name)}: ${scope.state.words()}$more", below)
    }
}

private fun Branch.toString(indent: String): String = buildString {
    append(text)
    for (note in notes) append('\n').append(indent).append("  ").append(note)
    for (branch in below) {
        val last = branch === below.last()
        append('\n').append(indent).append(if (last) "`- " else "|- ")
        append(branch.toString(indent + if (last) "   " else "|  "))
    }
}

private fun stackBranches(stacks: List<WorkerStack>): List<Branch> {
    val groups = stacks.groupBy { frameLines(it.frames) }.entries.sortedByDescending { it.value.size }
    val shown = groups.take(MAX_STACKS).map { (frames, same) ->
        val more = if (same.size > 1) " (and ${(same.size - 1).grouped()} with the same stack)" else ""
        Branch("thread ${quote(same[0].thread)}$more", notes = frames)
    }
    val rest = groups.drop(MAX_STACKS).sumOf { it.value.size }
    return if (rest == 0) shown else shown + Branch("... and ${counted(rest, "more thread")}")
}

/** From the call into the JDK that blocks, down to where the task began. Of a long stack, both ends. */
private fun frameLines(frames: List<StackTraceElement>): List<String> {
    val firstOwn = frames.indexOfFirst { frame -> jdkPackages.none(frame.className::startsWith) }
    val start = frames.indexOfFirst { it.className.startsWith("kotlin.coroutines.jvm.internal.") }
    val task = frames.subList(maxOf(firstOwn - 1, 0), if (start > firstOwn) start else frames.size)
    val lines = task.filterNot(::isMachinery).ifEmpty { task }.map {
        val place = it.fileName?.let { file -> if (it.lineNumber > 0) "$file:${it.lineNumber}" else file }
        "at ${escape("${it.className}.${it.methodName}(${place ?: "unknown source"})")}"
    }
    val cut = lines.size - MAX_FRAMES
    return if (cut <= 1) lines else lines.take(MAX_FRAMES / 2) + "... $cut frames" + lines.takeLast(MAX_FRAMES / 2)
}

/** A slash marks a class that the JVM made up, such as a lambda's. */
private fun isMachinery(frame: StackTraceElement) = '/' in frame.className || machinery.any(frame.className::startsWith)

/** This scope and all below it. */
internal fun ScopeSnapshot.flatten(): Sequence<ScopeSnapshot> = sequence {
    val pending = ArrayDeque(listOf(this@flatten))
    while (true) yield((pending.removeLastOrNull() ?: break).also { pending += it.children.asReversed() })
}

private fun <T> alike(items: List<T>, likeness: (T) -> Any): List<List<T>> =
    if (items.size <= MAX_GROUPS) items.map(::listOf) else items.groupBy(likeness).values.toList()

private fun blur(name: String) = digits.replace(name, "*")

private fun counted(count: Int, noun: String) = "${count.grouped()} $noun${if (count == 1) "" else "s"}"

private fun Number.grouped() = "%,d".format(Locale.ROOT, toLong())

private fun Enum<*>.words() = name.lowercase().replace('_', ' ')
