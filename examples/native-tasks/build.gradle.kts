apply(from = rootProject.file("gradle/jni-libraries.gradle.kts"))

dependencies {
    implementation(project(":kotlin-bindings"))
}

for (language in listOf("Rust", "C")) {
    tasks.register<JavaExec>("run$language") {
        description = "Runs the example in $language."
        classpath = sourceSets.main.get().runtimeClasspath
        mainClass = "dev.ironscope.examples.${language}Example"
    }
}
