package dev.ironscope.tests.ffi

import java.nio.ByteBuffer
import java.nio.ByteOrder

/** `IronscopeStatus`, in its order. */
enum class Status {
    OK,
    CANCELLED,
    NULL_HANDLE,
    STALE_HANDLE,
    WRONG_VERSION,
    ALREADY_REGISTERED,
    NOT_REGISTERED,
    BAD_ARGUMENT,
}

/** What a task does when it is cancelled. */
enum class Reaction { IGNORE, STOP_IN_CALLBACK, STOP_ON_A_THREAD }

/** The functions of c/probe.c. */
object Probe {
    init {
        System.loadLibrary("probe")
    }

    external fun register(api: Long, task: Long, version: Int, reaction: Int): Int

    external fun check(api: Long, task: Long): Int

    external fun complete(api: Long, task: Long): Int

    external fun completeZeros(api: Long, task: Long, length: Int): Int

    external fun completeNull(api: Long, task: Long): Int

    external fun fail(api: Long, task: Long, code: Int): Int

    external fun stop(api: Long, task: Long): Int

    external fun completeOnAThread(api: Long, task: Long)

    external fun completeAtExit(api: Long, task: Long)

    external fun lastCause(): String

    /** How many registrations have not had their `on_release`. */
    external fun unreleased(): Int

    /** How often callbacks have overlapped or repeated, or a completing thread has become attached to the JVM. */
    external fun brokenPromises(): Int
}

/** A task as a C library sees it. */
class Task(val api: Long, val handle: Long) {
    /** What [complete] and [completeOnAThread] end it with. */
    val result: ByteArray get() = ByteBuffer.allocate(8).order(ByteOrder.nativeOrder()).putLong(handle).array()

    fun register(reaction: Reaction = Reaction.IGNORE, version: Int = 1) =
        Status.entries[Probe.register(api, handle, version, reaction.ordinal)]

    fun check() = Status.entries[Probe.check(api, handle)]

    fun complete() = Status.entries[Probe.complete(api, handle)]

    fun completeNull() = Status.entries[Probe.completeNull(api, handle)]

    fun fail(code: Int) = Status.entries[Probe.fail(api, handle, code)]

    fun stop() = Status.entries[Probe.stop(api, handle)]

    fun completeOnAThread() = Probe.completeOnAThread(api, handle)
}
