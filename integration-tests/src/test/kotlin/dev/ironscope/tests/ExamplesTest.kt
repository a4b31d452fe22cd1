package dev.ironscope.tests

import dev.ironscope.tests.support.ChildJvm
import org.junit.jupiter.api.Tag
import org.junit.jupiter.api.Test
import org.junit.jupiter.params.ParameterizedTest
import org.junit.jupiter.params.provider.MethodSource
import kotlin.test.assertContains
import kotlin.test.assertEquals
import kotlin.test.assertTrue

/** Runs the demo, and the programs that the build extracts from the README and the guide. */
@Tag("slow")
class ExamplesTest {
    @ParameterizedTest
    @MethodSource("programs")
    fun `an example prints what its page shows`(mainClass: String) {
        assertPrints(resource("$mainClass.txt") ?: "...", run(mainClass))
    }

    @Test
    fun `the demo survives a failure, dumps a stuck pool, cleans up and leaves no thread`() {
        val printed = run("dev.ironscope.demo.DemoKt")
        val (uploads, stall, dump, close, shutdown) = printed.split(Regex("\n\n(?=\\d\\.)"))
        listOf("stored monday.log", "failed: tuesday.log", "stored wednesday.log").forEach {
            assertContains(uploads, it)
        }
        assertContains(stall, "no answer in 100 ms")
        listOf("app", "archive", "store", "Archive.kt").forEach { assertContains(dump, it) }
        listOf("thursday", "friday").forEach { assertContains(close, "removed $it.log.partial, on archive-") }
        assertPrints("...archived: [monday.log.gz, wednesday.log.gz]\n...clean...archive threads alive: 0", shutdown)
    }

    private fun run(mainClass: String): String = ChildJvm(mainClass).use { child ->
        child.awaitExit().also { assertEquals("", child.stderr) }
    }

    /** Compares with [shown], in which three dots stand for any text. */
    private fun assertPrints(shown: String, printed: String) {
        val pattern = shown.trim().split("...").joinToString(".*", transform = Regex::escape)
        assertTrue(
            Regex(pattern, RegexOption.DOT_MATCHES_ALL).matches(printed.trim()),
            "Expected:\n$shown\nPrinted:\n$printed",
        )
    }

    companion object {
        private fun resource(name: String): String? = ExamplesTest::class.java.getResource("/guide/$name")?.readText()

        @JvmStatic
        fun programs(): List<String> = checkNotNull(resource("programs.txt")).lines()
    }
}
