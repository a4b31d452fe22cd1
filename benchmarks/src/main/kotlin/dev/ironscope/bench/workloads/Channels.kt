package dev.ironscope.bench.workloads

import kotlinx.coroutines.channels.Channel
import kotlinx.coroutines.coroutineScope
import kotlinx.coroutines.flow.flow
import kotlinx.coroutines.flow.fold
import kotlinx.coroutines.flow.merge
import kotlinx.coroutines.launch

/** Two coroutines pass a number back and forth over rendezvous channels. An operation is a round trip. */
internal fun pingPong(trips: Int = 5000): Workload = onPool("ping-pong", trips) {
    val ping = Channel<Int>()
    val pong = Channel<Int>()
    launch { repeat(trips) { pong.send(ping.receive() + 1) } }
    var ball = 0
    repeat(trips) {
        ping.send(ball)
        ball = pong.receive()
    }
    ball
}

/** Evenly spaced tokens go round a ring of coroutines, each counting its hops. An operation is a hop. */
internal fun ring(nodes: Int, tokens: Int, hopsPerNode: Int = 20_480 / nodes): Workload =
    onPool("ring/${nodes}x$tokens", nodes * hopsPerNode) {
        val links = List(nodes) { Channel<Int>(capacity = 1) }
        val starts = List(tokens) { links[it * nodes / tokens] }
        starts.forEach { it.send(0) }
        coroutineScope {
            links.forEachIndexed { index, input ->
                val output = links[(index + 1) % nodes]
                launch { repeat(hopsPerNode) { output.send(input.receive() + 1) } }
            }
        }
        // Every node has passed on as many tokens as it took, so they lie where tokens lay at the start.
        starts.sumOf { it.receive() }
    }

/** Flows merged into one collector. An operation is an element. */
internal fun mergedFlows(flows: Int, elements: Int = 1000): Workload = onPool("flows/$flows", flows * elements) {
    List(flows) { flow { repeat(elements) { emit(1) } } }.merge().fold(0) { sum, element -> sum + element }
}
