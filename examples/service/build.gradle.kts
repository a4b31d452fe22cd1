plugins {
    application
}

dependencies {
    implementation(project(":kotlin-bindings:ironscope-micrometer"))
    implementation(platform(libs.coroutines.bom.latest))
    implementation(libs.coroutines.slf4j)
    implementation(libs.hikari)
    implementation(libs.ktor.netty)
    implementation(libs.micrometer.prometheus)
    runtimeOnly(libs.h2)
    runtimeOnly(libs.logback)
    runtimeOnly(libs.postgresql)
    runtimeOnly(libs.slf4j.system.logger)
}

application {
    mainClass = "dev.ironscope.service.MainKt"
    applicationDefaultJvmArgs = listOf("--enable-native-access=ALL-UNNAMED")
}

val postgresql = rootDir.resolve("build/postgresql/bin").path

tasks.test { systemProperty("postgresql.bin", postgresql) }

tasks.register<JavaExec>("load") {
    description = "Loads the service with wrk, on Ironscope and on its peers."
    javaLauncher = javaToolchains.launcherFor { languageVersion = JavaLanguageVersion.of(25) }
    classpath = sourceSets.test.get().runtimeClasspath
    mainClass = "dev.ironscope.service.load.LoadKt"
    jvmArgs("--enable-native-access=ALL-UNNAMED", "-Xms1g", "-Xmx1g", "-Dpostgresql.bin=$postgresql", "-Dlog=ERROR")
}
