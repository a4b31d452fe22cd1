import org.jetbrains.dokka.gradle.DokkaExtension
import org.jetbrains.kotlin.gradle.dsl.abi.ExperimentalAbiValidation

description = "Closeable coroutine scopes for Kotlin/JVM, run by a Rust core"
base.archivesName = "ironscope"

dependencies {
    api(libs.coroutines.core)
}

// The first use of invokedynamic costs a process tens of milliseconds.
kotlin.compilerOptions.freeCompilerArgs.addAll("-Xlambdas=class", "-Xsam-conversions=class", "-Xstring-concat=inline")

val generateVersion = tasks.register("generateVersion") {
    val source = "package dev.ironscope.internal\n\ninternal const val VERSION = \"$version\"\n"
    val directory = layout.buildDirectory.dir("generated/version")
    inputs.property("source", source)
    outputs.dir(directory)
    doLast { directory.get().file("Version.kt").asFile.writeText(source) }
}
kotlin.sourceSets.main { kotlin.srcDir(generateVersion) }

apply(from = "native.gradle.kts")

// This module and the optional ones below it are published. With -Pdist, they carry their documentation.
allprojects {
    apply(from = rootProject.file("kotlin-bindings/publishing.gradle.kts"))

    // `check` compares the public API with the dump in the module's api folder.
    @OptIn(ExperimentalAbiValidation::class)
    kotlin.abiValidation()

    if (providers.gradleProperty("dist").isPresent) {
        apply(plugin = "org.jetbrains.dokka")
        configure<DokkaExtension> { moduleName = base.archivesName }
        java.withJavadocJar()
        tasks.named<Jar>("javadocJar") { from(tasks.named("dokkaGeneratePublicationHtml")) }
        tasks.javadoc { enabled = false }
    }
}
