package dev.ironscope.packaging

import java.io.File
import java.util.concurrent.TimeUnit
import kotlin.test.assertEquals
import kotlin.test.assertTrue

fun property(name: String): String = checkNotNull(System.getProperty(name)) { "Run this test through Gradle." }

val checkout = File(property("checkout"))
val version = property("version")
val java = "${property("java.home")}/bin/java"

class Output(val out: List<String>, val err: String)

/** Runs [command] to its end, which must be a success. */
fun run(directory: File, command: List<String>, environment: Map<String, String> = emptyMap()): Output {
    val (out, err) = List(2) { File.createTempFile("output", ".txt") }
    val builder = ProcessBuilder(command).directory(directory).redirectOutput(out).redirectError(err)
    builder.environment() += environment + ("JAVA_HOME" to property("java.home"))
    val process = builder.start()
    try {
        val ended = process.waitFor(20, TimeUnit.MINUTES)
        val transcript = "$command printed:\n${out.readText()}${err.readText()}"
        assertTrue(ended, transcript)
        assertEquals(0, process.exitValue(), transcript)
        return Output(out.readLines(), err.readText())
    } finally {
        process.destroyForcibly()
        out.delete()
        err.delete()
    }
}
