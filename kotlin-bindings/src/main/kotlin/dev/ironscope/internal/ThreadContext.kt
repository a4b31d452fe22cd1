package dev.ironscope.internal

import kotlinx.coroutines.ThreadContextElement
import kotlin.coroutines.CoroutineContext

/** The elements of a context that set thread-local state, such as an MDC, from the last. */
internal class ThreadElements(val element: ThreadContextElement<Any?>, val earlier: ThreadElements?)

@Suppress("UNCHECKED_CAST")
internal fun CoroutineContext.threadElements(): ThreadElements? = fold<ThreadElements?>(null) { found, element ->
    if (element is ThreadContextElement<*>) ThreadElements(element as ThreadContextElement<Any?>, found) else found
}

/** Runs [block] with [elements] in place, set in the order of their context. */
internal fun <T> withThreadContext(elements: ThreadElements?, context: CoroutineContext, block: () -> T): T {
    if (elements == null) return block()
    return withThreadContext(elements.earlier, context) {
        val before = elements.element.updateThreadContext(context)
        try {
            block()
        } finally {
            elements.element.restoreThreadContext(context, before)
        }
    }
}
