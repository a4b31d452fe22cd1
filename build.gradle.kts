import org.gradle.api.tasks.testing.logging.TestExceptionFormat
import org.jetbrains.kotlin.gradle.dsl.JvmTarget
import org.jetbrains.kotlin.gradle.dsl.KotlinJvmProjectExtension
import org.jetbrains.kotlin.gradle.dsl.KotlinVersion

// What every module shares. A module's own script needs only its dependencies.

plugins {
    base
    alias(libs.plugins.kotlin.jvm) apply false
    alias(libs.plugins.dokka) apply false
}

val catalog = libs
val cargoManifest = providers.fileContents(layout.projectDirectory.file("Cargo.toml")).asText.get()

allprojects {
    group = "dev.ironscope"
    version = cargoManifest.substringAfter("\nversion = \"").substringBefore('"')

    tasks.register<DependencyReportTask>("lock") {
        description = "Resolves every locked configuration. With --write-locks, that refreshes the lock files."
        outputFile = layout.buildDirectory.file("reports/dependencies.txt").get().asFile
        configurations = project.configurations.filter { it.isLocked() }.toSet()
    }
    configurations.configureEach { if (isLocked()) resolutionStrategy.activateDependencyLocking() }
}

fun Configuration.isLocked() = name == "ktlint" || name.matches(Regex("(.*R|r)untimeClasspath"))

subprojects {
    apply(plugin = "java-library")
    apply(plugin = "org.jetbrains.kotlin.jvm")

    configure<KotlinJvmProjectExtension> {
        explicitApi()
        coreLibrariesVersion = catalog.versions.kotlin.floor.get()
        compilerOptions {
            allWarningsAsErrors = true
            languageVersion = KotlinVersion.KOTLIN_2_2
            apiVersion = KotlinVersion.KOTLIN_2_2
            jvmTarget = JvmTarget.JVM_17
            freeCompilerArgs.add("-Xjdk-release=17")
        }
    }
    configure<JavaPluginExtension> {
        sourceCompatibility = JavaVersion.VERSION_17
        targetCompatibility = JavaVersion.VERSION_17
    }
    tasks.withType<JavaCompile>().configureEach {
        options.release = 17
        options.encoding = "UTF-8"
        options.compilerArgs.add("-Werror")
    }

    dependencies {
        "testImplementation"(platform(catalog.junit.bom))
        "testImplementation"(catalog.junit.jupiter)
        "testImplementation"(catalog.kotlin.test)
        "testRuntimeOnly"(catalog.junit.launcher)
    }
    tasks.withType<Test>().configureEach {
        useJUnitPlatform { if (name == "stress") includeTags("stress") else excludeTags("stress") }
        maxHeapSize = "1g"
        jvmArgs("--enable-native-access=ALL-UNNAMED")
        systemProperty("junit.jupiter.execution.timeout.default", if (name == "stress") "60m" else "5m")
        systemProperty("junit.jupiter.execution.timeout.threaddump.enabled", "true")
        systemProperties(providers.gradlePropertiesPrefixedBy("ironscope.").get())
        testLogging.exceptionFormat = TestExceptionFormat.FULL
        // A result depends on timing and on the machine, which no cache key covers.
        outputs.cacheIf { false }
    }
    val testSources = the<SourceSetContainer>()["test"]
    tasks.register<Test>("stress") {
        description = "Runs the long tests, which are tagged `stress`."
        testClassesDirs = testSources.output.classesDirs
        classpath = testSources.runtimeClasspath
        failOnNoDiscoveredTests = false
        testLogging.showStandardStreams = true
        outputs.upToDateWhen { false }
    }
}

val ktlint = configurations.create("ktlint") {
    attributes.attribute(Bundling.BUNDLING_ATTRIBUTE, objects.named(Bundling.SHADOWED))
}
dependencies { ktlint(libs.ktlint) { isTransitive = false } }

val lint = tasks.register<JavaExec>("ktlint") {
    description = "Checks the style of all Kotlin code."
    classpath = ktlint
    mainClass = "com.pinterest.ktlint.Main"
    jvmArgs("-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC")
    args("--relative", "**/*.kt", "**/*.kts", "!**/build/**", "!**/target/**")
}
tasks.check { dependsOn(lint) }
