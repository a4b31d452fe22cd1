package dev.ironscope.verification.programs

import kotlin.random.Random

/**
 * A coroutine program whose outcome does not depend on timing. Only a [Sleeper] is ever cancelled, and only once all
 * that runs beside it has ended or gone to sleep too.
 */
sealed interface Program {
    data class Return(val value: Int) : Program

    data class Throw(val id: Int) : Program

    data class Pause(val how: Wait, val next: Program) : Program

    data class Switch(val dispatcher: Int, val body: Program) : Program

    data class Catch(val id: Int, val body: Program, val next: Program) : Program

    /** Under a timeout that never comes. */
    data class InTime(val body: Program) : Program

    data class TimesOut(val orNull: Boolean, val leaf: Sleeper.Leaf) : Program

    data class Group(val id: Int, val supervised: Boolean, val crew: Crew, val end: End) : Program

    data class Owned(val scope: Scope, val stop: Stop) : Program
}

/** Runs until it is cancelled. */
sealed interface Sleeper {
    data class Leaf(val id: Int, val inDelay: Boolean, val cleanup: Program) : Sleeper

    data class Switch(val dispatcher: Int, val inner: Sleeper) : Sleeper

    data class Nest(val id: Int, val supervised: Boolean, val inner: List<Sleeper>) : Sleeper
}

/** The children of one scope. */
data class Crew(val workers: List<Worker>, val sleepers: List<Sleeper>)

data class Worker(val id: Int, val async: Boolean, val body: Program)

data class Scope(val id: Int, val kind: Int, val crew: Crew, val children: List<Scope>)

enum class Wait { YIELD, DELAY, OFFLOAD }

enum class End { CANCEL_EACH, CANCEL_SELF, BODY_FAILS, CHILD_FAILS }

enum class Stop { CLOSE, CLEAR_JOBS, CANCEL_JOB }

class Generator(seed: Long) {
    private val random = Random(seed)
    private var ids = 0

    fun program(depth: Int = 4): Program = when (if (depth <= 0) random.nextInt(3) else random.nextInt(2, 14)) {
        0, 1 -> Program.Return(ids++)
        2 -> Program.Throw(ids++)
        3, 4 -> Program.Pause(Wait.entries.random(random), program(depth - 1))
        5 -> Program.Switch(dispatcher(), program(depth - 1))
        6 -> Program.Catch(ids++, program(depth - 1), program(depth - 1))
        7 -> Program.InTime(program(depth - 1))
        8 -> Program.TimesOut(random.nextBoolean(), leaf(depth - 1))
        9, 10, 11 -> Program.Group(ids++, random.nextBoolean(), crew(depth - 1), End.entries.random(random))
        else -> Program.Owned(scope(depth - 1), Stop.entries.random(random))
    }

    private fun scope(depth: Int): Scope =
        Scope(ids++, random.nextInt(), crew(depth), if (depth > 1) some { scope(depth - 1) } else emptyList())

    private fun crew(depth: Int) =
        Crew(some { Worker(ids++, random.nextBoolean(), program(depth)) }, some { sleeper(depth) })

    private fun sleeper(depth: Int): Sleeper = when (if (depth <= 0) 0 else random.nextInt(4)) {
        0, 1 -> leaf(depth)
        2 -> Sleeper.Switch(dispatcher(), sleeper(depth - 1))
        else -> Sleeper.Nest(ids++, random.nextBoolean(), some { sleeper(depth - 1) } + leaf(depth - 1))
    }

    private fun leaf(depth: Int) = Sleeper.Leaf(ids++, random.nextBoolean(), program(depth - 1))

    private fun dispatcher() = random.nextInt(DISPATCHERS)

    private fun <T> some(make: () -> T) = List(random.nextInt(3)) { make() }
}
