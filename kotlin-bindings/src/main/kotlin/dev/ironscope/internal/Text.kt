package dev.ironscope.internal

private const val MAX_NAME = 200

/** A user's text in quotes, fit for a log: it cannot start a line, move a cursor or reorder what follows. */
internal fun quote(text: String): String = "\"${escape(text)}\""

internal fun escape(text: String): String = buildString {
    for (point in text.codePoints().limit(MAX_NAME + 1L).toArray().withIndex()) {
        val code = point.value
        when {
            point.index == MAX_NAME -> append("...")
            code == '"'.code || code == '\\'.code -> append('\\').appendCodePoint(code)
            code == '\n'.code -> append("\\n")
            code == '\r'.code -> append("\\r")
            code == '\t'.code -> append("\\t")
            isInvisible(code) -> Character.toChars(code).forEach { append("\\u%04x".format(it.code)) }
            else -> appendCodePoint(code)
        }
    }
}

private fun isInvisible(code: Int) = when (Character.getType(code).toByte()) {
    Character.CONTROL, Character.FORMAT, Character.SURROGATE -> true
    Character.LINE_SEPARATOR, Character.PARAGRAPH_SEPARATOR -> true
    else -> false
}
