// Builds a module's own JNI libraries into build/jni: one from each c/*.c, and one from the crate in rust/.
// Its tests and programs find them on java.library.path. Set extra["cargoProfile"] for another profile than dev.

val jni = layout.buildDirectory.dir("jni").get().asFile
val libraries = tasks.register("jniLibraries") { description = "Builds this module's JNI libraries." }

for (source in fileTree("c") { include("*.c") }) {
    val compile = tasks.register<Exec>("cc-${source.nameWithoutExtension}") {
        val library = jni.resolve(System.mapLibraryName(source.nameWithoutExtension))
        val jdk = File(System.getProperty("java.home"), "include")
        val system = if ("Mac" in System.getProperty("os.name")) "darwin" else "linux"
        val ironscope = rootDir.resolve("rust/ffi/include")
        commandLine("cc", "-std=c99", "-O2", "-Wall", "-Wextra", "-Werror", "-shared", "-fPIC", "-pthread")
        args("-I$jdk", "-I$jdk/$system", "-I$ironscope", "-o", library, source)
        inputs.files(source, ironscope)
        outputs.file(library)
    }
    libraries.configure { dependsOn(compile) }
}

val manifest = file("rust/Cargo.toml")
if (manifest.exists()) {
    val crate = manifest.readText().substringAfter("name = \"").substringBefore('"')
    val profile = findProperty("cargoProfile") ?: "dev"
    val build = tasks.register<Exec>("cargoBuild") {
        val name = System.mapLibraryName(crate.replace('-', '_'))
        val built = rootDir.resolve("target/${if (profile == "dev") "debug" else profile}/$name")
        val library = jni.resolve(name)
        workingDir = rootDir
        commandLine("cargo", "build", "--profile", profile, "--package", crate, "--target-dir", "target")
        doLast { built.copyTo(library, overwrite = true) }
    }
    libraries.configure { dependsOn(build) }
}

tasks.withType<Test>().configureEach {
    dependsOn(libraries)
    inputs.files(fileTree(jni))
    systemProperty("java.library.path", jni)
}
tasks.withType<JavaExec>().configureEach {
    dependsOn(libraries)
    jvmArgs("--enable-native-access=ALL-UNNAMED", "-Djava.library.path=$jni")
}
