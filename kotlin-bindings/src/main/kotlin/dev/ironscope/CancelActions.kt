@file:JvmName("CancelActions")

package dev.ironscope

import dev.ironscope.internal.Call
import dev.ironscope.internal.currentTask

/**
 * Runs [block], and calls [action] if the offloaded call that this thread is running gets cancelled meanwhile:
 *
 * ```
 * withCancelAction(statement::cancel) { statement.executeQuery() }
 * ```
 *
 * [action] runs once, on another thread with the caller's thread-context elements, and has finished before this returns.
 * What it throws goes to the scope's exception handler. The exception with which [block] answers it becomes the cause of
 * the one that the caller of `offload` gets.
 *
 * If the call is cancelled already, this throws and runs neither. Outside an offloaded call, it only runs [block].
 */
public fun <T> withCancelAction(action: Runnable, block: () -> T): T {
    val call = (currentTask() as? Call<*>)?.takeIf { it.isRunning } ?: return block()
    return call.withCancelAction(action, block)
}
