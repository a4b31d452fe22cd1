package dev.ironscope.micrometer

import io.micrometer.core.instrument.FunctionCounter
import io.micrometer.core.instrument.Gauge
import io.micrometer.core.instrument.Meter
import io.micrometer.core.instrument.MeterRegistry
import io.micrometer.core.instrument.Tags
import io.micrometer.core.instrument.TimeGauge
import java.lang.ref.WeakReference
import java.util.WeakHashMap
import java.util.concurrent.TimeUnit

/**
 * The meters of all sources that have the same tags in one registry. A registry keeps only the first meter with a given
 * name and tags, so without this a namesake would go unseen, and would lose its meters when the other closed.
 *
 * Locks are taken in this order: the companion's, the registry's, a series'.
 */
internal class Series<S : Any, M> private constructor(private val figures: Figures<S, M>) {
    private inner class Member(source: S) : WeakReference<S>(source) {
        private val hash = System.identityHashCode(source)
        private var last = figures.snapshot(source)
        var bindings = 0

        fun snapshot(): M {
            get()?.let { last = figures.snapshot(it) }
            return last
        }

        override fun hashCode() = hash

        override fun equals(other: Any?) =
            this === other || (other is Series<*, *>.Member && get()?.let { it === other.get() } == true)
    }

    private val members = HashMap<Member, Member>()
    private val meters = ArrayList<Meter.Id>()

    /** What former members had counted, so that a counter never falls. */
    private val departed = HashMap<Figure<M>, Double>()

    @Synchronized
    private fun add(source: S): Member = Member(source).let { members.getOrPut(it) { it } }.apply { bindings++ }

    /** Returns whether that was the last. */
    @Synchronized
    private fun remove(member: Member): Boolean {
        if (--member.bindings > 0) return false
        members -= member
        val last = member.snapshot()
        for (figure in figures.all) {
            if (figure.kind == Figure.Kind.COUNTER) departed.merge(figure, figure.read(last).toDouble(), Double::plus)
        }
        return members.isEmpty()
    }

    @Synchronized
    private fun read(figure: Figure<M>): Double {
        val values = members.keys.map { figure.read(it.snapshot()).toDouble() }
        if (figure.kind == Figure.Kind.LONGEST_NANOS) return values.maxOrNull() ?: 0.0
        return values.sum() + departed.getOrDefault(figure, 0.0)
    }

    private fun register(registry: MeterRegistry, tags: Tags) = figures.all.mapTo(meters) { figure ->
        when (figure.kind) {
            Figure.Kind.GAUGE -> Gauge.builder(figure.name, this) { it.read(figure) }
                .baseUnit(figure.unit).description(figure.description).tags(tags).register(registry)

            Figure.Kind.COUNTER -> FunctionCounter.builder(figure.name, this) { it.read(figure) }
                .baseUnit(figure.unit).description(figure.description).tags(tags).register(registry)

            Figure.Kind.LONGEST_NANOS -> TimeGauge.builder(figure.name, this, TimeUnit.NANOSECONDS) { it.read(figure) }
                .description(figure.description).tags(tags).register(registry)
        }.id
    }

    companion object {
        private val all = WeakHashMap<MeterRegistry, HashMap<Pair<Figures<*, *>, Tags>, Series<*, *>>>()

        /** Adds [source] to its series. The result takes it out again, and keeps neither it nor [registry] alive. */
        @Synchronized
        fun <S : Any, M> join(registry: MeterRegistry, figures: Figures<S, M>, source: S, extra: Tags): Runnable {
            val tags = extra.and("name", figures.nameOf(figures.snapshot(source)))
            val key = figures to tags
            val known = all.getOrPut(registry, ::HashMap)

            @Suppress("UNCHECKED_CAST")
            val series = known.getOrPut(key) { Series(figures).apply { register(registry, tags) } } as Series<S, M>
            val member = series.add(source)
            val home = WeakReference(registry)
            return Runnable {
                synchronized(this) {
                    if (series.remove(member)) {
                        known -= key
                        home.get()?.let { series.meters.forEach(it::remove) }
                    }
                }
            }
        }
    }
}
