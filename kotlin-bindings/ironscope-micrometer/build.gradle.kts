description = "Micrometer meters for Ironscope's scopes and pools"

dependencies {
    api(project(":kotlin-bindings"))
    api(libs.micrometer.core)
    testImplementation(project(":kotlin-bindings:ironscope-junit"))
    testImplementation(libs.micrometer.prometheus)
}
