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
