package dev.ironscope.verification

import org.junit.jupiter.api.Tag
import org.junit.jupiter.api.Test
import java.io.File
import kotlin.test.assertEquals

/** Reads the checkout, so it runs only in the pass that has one. */
@Tag("slow")
class GuaranteesTest {
    private val root = File("..")
    private val rows = root.resolve("docs/guarantees.md").readLines().filter { it.startsWith("| ") }
    private val classes = sources("integration-tests/src/test", "kt").flatMap {
        it.split(Regex("\n(abstract )?class "))
    }
    private val rust = sources("rust/core/tests", "rs")

    @Test
    fun `every promise is listed once, and cites a test`() {
        val promised = mapOf('C' to 8, 'S' to 8, 'P' to 10, 'O' to 5, 'D' to 6)
        val listed = rows.filter { citations(it).isNotEmpty() }.mapNotNull(::idOf)
        assertEquals(promised.flatMap { (letter, count) -> (1..count).map { "$letter$it" } }, listed)
    }

    @Test
    fun `every cited test exists`() {
        assertEquals(emptyList(), rows.flatMap { row -> citations(row).filterNot { exists(it, idOf(row)) } })
    }

    private fun idOf(row: String) = Regex("^\\| ([A-Z]\\d+) ").find(row)?.groupValues?.get(1)

    private fun citations(row: String) =
        Regex("`(.*?)`").findAll(row.substringAfterLast(" | ")).map { it.groupValues[1] }.toList()

    private fun exists(citation: String, id: String?): Boolean = when {
        "/" in citation -> root.resolve(citation).exists()

        "::" in citation -> rust.any { "fn ${citation.substringAfter("::")}(" in it }

        else -> {
            val name = Regex("fun `${id?.plus(" ").orEmpty()}.*${Regex.escape(citation.substringAfter(": ", ""))}")
            classes.any { it.takeWhile(Char::isLetter) == citation.substringBefore(":") && name in it }
        }
    }

    private fun sources(directory: String, extension: String) =
        root.resolve(directory).walk().filter { it.extension == extension }.map(File::readText).toList()
}
