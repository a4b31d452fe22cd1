// These tests need a C compiler and Cargo, which the ones in the module above must do without.

apply(from = rootProject.file("gradle/jni-libraries.gradle.kts"))

dependencies {
    testImplementation(project(":kotlin-bindings"))
    testImplementation(project(":kotlin-bindings:ironscope-junit"))
    testImplementation(project(":examples:native-tasks"))
}

kotlin.sourceSets.test { kotlin.srcDir("../src/test/kotlin/dev/ironscope/tests/support") }
sourceSets.test { resources.srcDir("../src/test/resources") }

tasks.withType<Test>().configureEach {
    val examples = rootDir.resolve("examples/native-tasks/build/jni")
    dependsOn(":examples:native-tasks:jniLibraries")
    inputs.files(fileTree(examples))
    systemProperty("examples.jni", examples)
}
