package dev.ironscope.packaging

import org.junit.jupiter.api.Tag
import org.junit.jupiter.api.Test
import org.junit.jupiter.api.condition.DisabledOnOs
import org.junit.jupiter.api.condition.OS
import org.junit.jupiter.api.io.TempDir
import java.io.File
import java.util.zip.ZipFile
import kotlin.test.assertEquals
import kotlin.test.assertTrue

/** Installs Ironscope in projects outside the checkout, each of which runs a README's first example. */
@DisabledOnOs(OS.WINDOWS, disabledReason = "the build tools are started through their shell scripts")
class InstallTest {
    @TempDir lateinit var work: File

    private val repository = File(property("repository"))
    private val gradle = listOf("${property("gradle.home")}/bin/gradle", "--no-daemon", "--quiet")

    @Test
    fun `Gradle installs it from the repository`() = runWithGradle(repository)

    @Test
    fun `Maven installs it from the repository, and it can be shaded and relocated`() {
        // Maven never asks again for a release that it has cached.
        val cache = checkout.resolve("build/maven-cache")
        cache.resolve("dev/ironscope").deleteRecursively()
        val project = kotlinProject("maven")
        val maven = listOf("sh", "${property("maven.home")}/bin/mvn", "--batch-mode", "--quiet")
        val properties = listOf("-Dironscope.repository=${repository.toURI()}", "-Dironscope.version=$version")
        val options = mapOf("MAVEN_OPTS" to "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC")
        run(project, maven + properties + "-Dmaven.repo.local=$cache" + "package", options)

        val jar = project.resolve("target/example-1.jar")
        val entries = ZipFile(jar).use { zip -> zip.stream().map { it.name }.toList() }
        assertEquals(emptyList(), entries.filter { it.startsWith("dev/ironscope/") })
        run(project, listOf(java, "--enable-native-access=ALL-UNNAMED", "-jar", "$jar")).assertRanCleanly()
    }

    @Test
    @Tag("stress")
    fun `Gradle installs it from a clone of a git URL`() {
        run(work, listOf("git", "clone", "--quiet", "file://$checkout", "clone"))
        val local = work.resolve("local-repository")
        run(work.resolve("clone"), gradle + "publishToMavenLocal" + "-Dmaven.repo.local=$local")
        runWithGradle(local)
    }

    @Test
    @Tag("stress")
    fun `Cargo installs the crate from its package`() {
        val command = listOf("cargo", "package", "--package", "ironscope", "--no-verify", "--allow-dirty")
        run(checkout, command + "--target-dir" + "$work")
        run(work, listOf("tar", "xzf", "package/ironscope-$version.crate"))
        runWithCargo("""path = "../ironscope-$version"""")
    }

    @Test
    @Tag("stress")
    fun `Cargo installs the crate from a git URL`() = runWithCargo("""git = "file://$checkout"""")

    private fun runWithGradle(repository: File) {
        val properties = listOf("-PironscopeRepository=${repository.toURI()}", "-PironscopeVersion=$version")
        val project = kotlinProject("gradle")
        run(project, gradle + properties + "installDist")
        run(project, listOf("build/install/example/bin/example")).assertRanCleanly()
    }

    private fun runWithCargo(source: String) {
        val project = work.resolve("example").apply { resolve("src").mkdirs() }
        project.resolve("src/main.rs").writeText(firstExample("rust/core/README.md", "rust"))
        project.resolve("Cargo.toml").writeText(
            """
            [package]
            name = "example"
            edition = "2024"

            [dependencies]
            ironscope = { $source }
            tokio = { version = "1", features = ["macros", "rt-multi-thread", "time"] }
            """.trimIndent(),
        )
        val target = checkout.resolve("target/consumer")
        assertEquals("", run(project, listOf("cargo", "run", "--quiet", "--target-dir", "$target")).err)
    }

    private fun kotlinProject(tool: String) = work.resolve(tool).apply {
        checkout.resolve("integration-tests/packaging/consumers/$tool").copyRecursively(this)
        resolve("src/main/kotlin").apply { mkdirs() }.resolve("Main.kt").writeText(firstExample("README.md", "kotlin"))
    }

    private fun firstExample(page: String, language: String): String {
        val text = checkout.resolve(page).readText()
        return checkNotNull(Regex("```$language\n(.*?)```", RegexOption.DOT_MATCHES_ALL).find(text)).groupValues[1]
    }

    private fun Output.assertRanCleanly() {
        assertEquals("", err)
        assertTrue(out.isNotEmpty(), "the example printed nothing")
    }
}
