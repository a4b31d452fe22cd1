plugins {
    application
}

dependencies {
    implementation(project(":kotlin-bindings"))
}

application {
    mainClass = "dev.ironscope.demo.DemoKt"
    applicationDefaultJvmArgs = listOf("--enable-native-access=ALL-UNNAMED")
}
