description = "A JUnit Jupiter extension that closes a test's scopes and finds work that outlives it"

dependencies {
    api(project(":kotlin-bindings"))
    api(libs.junit.api)
    testImplementation(libs.junit.testkit)
}

// The nested classes are the subjects of the tests, and some fail on purpose.
tasks.test { exclude("**/*$*") }
