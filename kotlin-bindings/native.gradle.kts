// Builds the Rust library and puts it into the jar, in the folder where BundledLibrary.kt looks for it.
// With -Pdist, the jar takes the libraries that scripts/cross-build.sh has made instead.

val rustc = providers.exec { commandLine("rustc", "-vV") }.standardOutput.asText.get()
val host = rustc.substringAfter("host: ").lines().first()

fun folderOf(target: String): String {
    val os = when {
        "-musl" in target -> "linux-musl"
        "-darwin" in target -> "macos"
        else -> target.split('-')[2]
    }
    return "dev/ironscope/internal/$os-${target.substringBefore('-')}"
}

val cargoBuild = tasks.register<Exec>("cargoBuild") {
    description = "Builds the native library for this machine."
    workingDir = rootDir
    commandLine("cargo", "build", "--release", "--package", "ironscope-jni", "--target-dir", "target")
    inputs.property("rustc", rustc)
    inputs.files(
        fileTree(rootDir) { include("Cargo.*", "rust/*/Cargo.toml", "rust/*/build.rs", "rust/*/src/**") },
    ).withPathSensitivity(PathSensitivity.RELATIVE)
    val built = rootDir.resolve("target/release/${System.mapLibraryName("ironscope_jni")}")
    val library = layout.buildDirectory.file("native/${built.name}").get().asFile
    outputs.file(library)
    outputs.cacheIf { true }
    doLast { built.copyTo(library, overwrite = true) }
}

tasks.named<Jar>("jar") {
    if (providers.gradleProperty("dist").isPresent) {
        val targets = checkNotNull(rootDir.resolve("build/libraries").listFiles()) { "Run ./dev dist first." }
        for (target in targets.sorted()) into(folderOf(target.name)) { from(target) }
        metaInf.from(rootDir.resolve("build/THIRD-PARTY-LICENSES"))
    } else {
        into(folderOf(host)) { from(cargoBuild) }
    }
}
