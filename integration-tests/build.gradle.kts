import org.jetbrains.kotlin.gradle.dsl.ExplicitApiMode
import org.jetbrains.kotlin.gradle.tasks.KotlinCompile

val guide = sourceSets.create("guide")
apply(from = "guide.gradle.kts")
tasks.named<KotlinCompile>("compileGuideKotlin") { explicitApiMode = ExplicitApiMode.Disabled }

dependencies {
    "guideImplementation"(project(":kotlin-bindings"))
    testImplementation(project(":kotlin-bindings"))
    testImplementation(project(":kotlin-bindings:ironscope-junit"))
    testImplementation(libs.coroutines.debug)
    testImplementation(libs.coroutines.slf4j)
    testImplementation(libs.coroutines.test)
    testImplementation(libs.hikari)
    testRuntimeOnly(libs.h2)
    testRuntimeOnly(libs.slf4j.jdk14)
    testRuntimeOnly(project(":examples:demo"))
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
    useJUnitPlatform { excludeTags("slow") }

    // The JVM only prints most of what -Xcheck:jni finds.
    val log = layout.buildDirectory.file("check-jni.log").get().asFile
    jvmArgs("-Xcheck:jni", "-XX:+UnlockDiagnosticVMOptions", "-XX:+LogVMOutput", "-XX:LogFile=$log")
    doLast {
        val warnings = log.readLines().filter { "WARNING" in it }.distinct()
        check(warnings.isEmpty()) { "-Xcheck:jni reported $warnings. See $log." }
    }
}
pass(17, libs.coroutines.bom.middle).configure { useJUnitPlatform { excludeTags("slow") } }
val newest = pass(25, libs.coroutines.bom.latest).get()
newest.classpath += guide.output

tasks.named<Test>("stress") {
    javaLauncher = newest.javaLauncher
    classpath = newest.classpath
}

val console = configurations.create("console")
dependencies {
    console(platform(libs.junit.bom))
    console(libs.junit.console)
}

val testJar = tasks.register<Jar>("testJar") {
    archiveFileName = "tests.jar"
    from(sourceSets.test.get().output)
}

tasks.register<Sync>("bundle") {
    description = "Gathers the tests and all that they need, so that a bare JVM on another platform can run them."
    from(testJar, configurations["jdk25RuntimeClasspath"], console)
    into(rootProject.layout.buildDirectory.dir("test-bundle"))
    duplicatesStrategy = DuplicatesStrategy.EXCLUDE
}
