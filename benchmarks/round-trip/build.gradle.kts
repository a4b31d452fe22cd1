extra["cargoProfile"] = "release"
apply(from = rootProject.file("gradle/jni-libraries.gradle.kts"))

dependencies {
    implementation(project(":kotlin-bindings"))
    implementation(enforcedPlatform(libs.coroutines.bom.latest))
}

tasks.register<JavaExec>("roundTrip") {
    description = "Times a call from Kotlin to a native task and back, on JDK 25."
    javaLauncher = javaToolchains.launcherFor { languageVersion = JavaLanguageVersion.of(25) }
    classpath = sourceSets.main.get().runtimeClasspath
    mainClass = "dev.ironscope.roundtrip.RoundTrip"
}
