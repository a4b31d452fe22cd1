package dev.ironscope.internal

import dev.ironscope.ScopeSnapshot
import dev.ironscope.WorkGroup
import dev.ironscope.WorkGroup.Kind
import dev.ironscope.WorkerStack
import kotlinx.coroutines.CoroutineName
import kotlinx.coroutines.CoroutineScope
import kotlinx.coroutines.Job

// Looks at running work without stopping it, so the parts of a snapshot are from slightly different moments.

/** A scope's own unfinished jobs, calls and native tasks, but for those in [except], with the largest group first. */
internal fun workOf(node: ScopeNode, except: Set<Any> = emptySet()): List<WorkGroup> {
    val counts = LinkedHashMap<Triple<Kind, String?, WorkGroup.State>, Int>()
    for (root in node.jobs) {
        val pending = root.job.children.mapTo(ArrayDeque()) { it to root.job }
        while (true) {
            val (job, parent) = pending.removeFirstOrNull() ?: break
            if (job.isCompleted) continue
            job.children.mapTo(pending) { it to job }
            val partOfParent = job.isScoped && parent !== root.job && job.name == parent.name
            if (!partOfParent && job !in except) counts.merge(Triple(Kind.JOB, job.name, job.status), 1, Int::plus)
        }
    }
    for (call in node.callsIfAny?.all().orEmpty()) {
        val status = call.status?.takeIf { call !in except } ?: continue
        counts.merge(Triple(Kind.CALL, call.context[CoroutineName]?.name, status), 1, Int::plus)
    }
    node.nativeTasks?.forEach { task ->
        task.status?.let { counts.merge(Triple(Kind.NATIVE_TASK, task.name, it), 1, Int::plus) }
    }
    return counts.map { (key, count) -> WorkGroup(node.name, key.first, key.second, key.third, count) }
        .sortedByDescending { it.count }
}

private val Job.name: String? get() = (this as? CoroutineScope)?.coroutineContext?.get(CoroutineName)?.name

private val Job.status: WorkGroup.State
    get() = when {
        isActive -> WorkGroup.State.ACTIVE
        isCancelled -> WorkGroup.State.CANCELLING
        else -> WorkGroup.State.QUEUED
    }

/** The scopes from [root] down with their depths, parents first. */
internal fun subtreeOf(root: ScopeNode): List<Pair<ScopeNode, Long>> {
    val shape = Native.subtree(root.id)
    return (shape.indices step 2).mapNotNull { at -> root.family.find(shape[at])?.let { it to shape[at + 1] } }
        .ifEmpty { listOf(root to 0L) }
}

/** The tree from [root] down, in the shape that Rust gives. */
internal fun snapshotOf(root: ScopeNode, except: Set<Any> = emptySet()): ScopeSnapshot {
    val nodes = subtreeOf(root)
    nodes.forEach { (node, _) -> node.adoptSubclassJob() }
    val pools = nodes.mapNotNullTo(HashSet()) { it.first.pool }.associateWith { it.metrics() }
    val threads = busyThreads(nodes.map { it.first }, pools.keys)
    // From the last, each node finds its children on top of the stack, oldest first.
    val built = ArrayDeque<Pair<ScopeSnapshot, Long>>()
    for ((node, depth) in nodes.asReversed()) {
        val children = ArrayList<ScopeSnapshot>()
        while (built.isNotEmpty() && built.last().second > depth) children += built.removeLast().first
        val stacks = threads[node].orEmpty().map(::stackOf)
        built += ScopeSnapshot(node.name, node.state, pools[node.pool], workOf(node, except), stacks, children) to depth
    }
    return built.last().first
}

/** Which threads work for which scope: a pool's owner has all that no other scope here has. */
private fun busyThreads(nodes: List<ScopeNode>, pools: Set<Pool>): Map<ScopeNode, List<Thread>> {
    val family = nodes[0].family
    val known = nodes.toHashSet()
    val owners = LinkedHashMap<Thread, ScopeNode>()
    for (pool in pools) {
        for (worker in pool.threads()) {
            val lineage = (worker.task ?: continue).coroutine?.get(Job)?.lineage().orEmpty()
            val byJob = lineage.firstNotNullOfOrNull(family::ownerOf)?.takeIf { it in known }
            owners[worker] = byJob ?: family.find(pool.owner) ?: continue
        }
    }
    for (node in nodes) {
        for (call in node.callsIfAny?.all().orEmpty()) {
            if (call.status?.takeIf { it != WorkGroup.State.QUEUED } != null) call.thread?.let { owners[it] = node }
        }
    }
    return owners.keys.groupBy(owners::getValue)
}

internal fun stackOf(thread: Thread) = WorkerStack(thread.name, thread.stackTrace.asList())
