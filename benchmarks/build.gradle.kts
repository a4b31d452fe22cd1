dependencies {
    implementation(project(":kotlin-bindings"))
    implementation(enforcedPlatform(libs.coroutines.bom.latest))
    implementation(libs.jmh.core)
    annotationProcessor(libs.jmh.generator)
}

tasks.register("launcher") {
    description = "Writes build/bench, a script that runs the benchmarks on JDK 25 without Gradle."
    val script = rootProject.layout.buildDirectory.file("bench").get().asFile
    val jars = files(tasks.jar, configurations.runtimeClasspath)
    val java = javaToolchains.launcherFor { languageVersion = JavaLanguageVersion.of(25) }.map { it.executablePath }
    dependsOn(jars)
    doLast {
        script.parentFile.mkdirs()
        script.writeText("#!/bin/sh\nexec '${java.get()}' -cp '${jars.asPath}' dev.ironscope.bench.Main \"$@\"\n")
        script.setExecutable(true)
    }
}
