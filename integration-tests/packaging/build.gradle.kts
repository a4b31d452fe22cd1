// Tests of installing and loading. Each runs in a child process; the main source set is the program that they run.

val maven = configurations.create("maven") { isTransitive = false }

dependencies {
    implementation(project(":kotlin-bindings"))
    maven("${libs.maven.get()}:bin@zip")
}

tasks.jar { archiveFileName = "probe.jar" }

val unpackMaven = tasks.register<Sync>("unpackMaven") {
    from(zipTree(maven.elements.map { it.single() }))
    into(layout.buildDirectory.dir("maven"))
}

tasks.register<Test>("testJdk25") {
    description = "Runs the tests that need JDK 25."
    javaLauncher = javaToolchains.launcherFor { languageVersion = JavaLanguageVersion.of(25) }
    testClassesDirs = sourceSets.test.get().output.classesDirs
    classpath = sourceSets.test.get().runtimeClasspath
    useJUnitPlatform { includeTags("jdk25") }
}

tasks.test {
    useJUnitPlatform { excludeTags("jdk25") }
    dependsOn(":kotlin-bindings:publish", unpackMaven)
    inputs.files(rootProject.file("README.md"), fileTree("consumers"))
}

tasks.withType<Test>().configureEach {
    val probe = files(tasks.jar, configurations.runtimeClasspath)
    inputs.files(probe)
    jvmArgumentProviders.add(CommandLineArgumentProvider { listOf("-Dprobe.classpath=${probe.asPath}") })
    systemProperties(
        "checkout" to rootDir,
        "version" to version,
        "repository" to rootDir.resolve(if (hasProperty("dist")) "build/dist" else "build/repository"),
        "gradle.home" to gradle.gradleHomeDir!!,
        "maven.home" to layout.buildDirectory.dir("maven/apache-maven-${libs.maven.get().version}").get().asFile,
    )
    // Without a UTF-8 locale, a JVM on Linux cannot name a file in Korean.
    environment("LC_ALL", "C.UTF-8")
}
