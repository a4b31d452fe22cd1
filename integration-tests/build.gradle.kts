dependencies {
    testImplementation(project(":kotlin-bindings"))
}

/** Runs the compiled tests again, on another JDK and another version of kotlinx.coroutines. */
fun pass(jdk: Int, coroutines: Provider<MinimalExternalModuleDependency>): TaskProvider<Test> {
    val bom = configurations.dependencyScope("jdk${jdk}Coroutines").get()
    dependencies.add(bom.name, dependencies.enforcedPlatform(coroutines))
    val libraries = configurations.resolvable("jdk${jdk}RuntimeClasspath") {
        extendsFrom(configurations.testImplementation.get(), configurations.testRuntimeOnly.get(), bom)
        attributes.addAllLater(configurations.testRuntimeClasspath.get().attributes)
    }
    return tasks.register<Test>("testJdk$jdk") {
        description = "Runs the tests on JDK $jdk and kotlinx.coroutines ${coroutines.get().version}."
        javaLauncher = javaToolchains.launcherFor { languageVersion = JavaLanguageVersion.of(jdk) }
        testClassesDirs = sourceSets.test.get().output.classesDirs
        classpath = sourceSets.test.get().output + libraries.get()
    }
}

// Tests tagged `slow` run in the last pass alone.
tasks.test {
    jvmArgs("-Xcheck:jni")
    useJUnitPlatform { excludeTags("slow") }
}
pass(17, libs.coroutines.bom.middle).configure { useJUnitPlatform { excludeTags("slow") } }
val newest = pass(25, libs.coroutines.bom.latest).get()

tasks.named<Test>("stress") {
    javaLauncher = newest.javaLauncher
    classpath = newest.classpath
}
