plugins {
    kotlin("jvm") version "2.2.0" // The oldest that Ironscope supports.
    application
}

repositories {
    maven(property("ironscopeRepository")!!)
    mavenCentral()
}

dependencies {
    implementation("dev.ironscope:ironscope:${property("ironscopeVersion")}")
}

application {
    mainClass = "MainKt"
    applicationDefaultJvmArgs = listOf("--enable-native-access=ALL-UNNAMED")
}
