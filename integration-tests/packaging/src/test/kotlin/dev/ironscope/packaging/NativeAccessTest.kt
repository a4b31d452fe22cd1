package dev.ironscope.packaging

import org.junit.jupiter.api.Tag
import org.junit.jupiter.api.Test
import kotlin.test.assertContains
import kotlin.test.assertEquals

@Tag("jdk25")
class NativeAccessTest : ProbeTestBase() {
    private val deny = "--illegal-native-access=deny"

    @Test
    fun `allowed, it works in silence`() {
        val onClassPath = probe(deny, "--enable-native-access=ALL-UNNAMED")
        val onModulePath = probe(deny, "--enable-native-access=dev.ironscope", launch = modulePath())
        for (output in listOf(onClassPath, onModulePath)) {
            output.assertWorked()
            assertEquals("", output.err)
        }
    }

    @Test
    fun `unset, it works and the JVM names the option`() {
        val output = probe()
        output.assertWorked()
        assertContains(output.err, "--enable-native-access=ALL-UNNAMED")
    }

    @Test
    fun `denied, the error names the option`() {
        probe(deny).assertRefused("denies it native access", "--enable-native-access=ALL-UNNAMED")
        probe(deny, launch = modulePath())
            .assertRefused("denies it native access", "--enable-native-access=dev.ironscope")
    }
}
