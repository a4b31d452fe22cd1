plugins {
    alias(libs.plugins.spring.boot)
}

dependencies {
    implementation(project(":kotlin-bindings"))
    implementation(libs.spring.boot.starter)
    runtimeOnly(kotlin("reflect"))
}

tasks.bootJar {
    mainClass = "dev.ironscope.boot.ApplicationKt"
    manifest.attributes("Enable-Native-Access" to "ALL-UNNAMED")
}

tasks.test {
    val jar = tasks.bootJar.flatMap { it.archiveFile }
    inputs.file(jar)
    systemProperty("boot.jar", jar.get().asFile.path)
    // The first JDK with long-term support that warns of native access.
    javaLauncher = javaToolchains.launcherFor { languageVersion = JavaLanguageVersion.of(25) }
}
