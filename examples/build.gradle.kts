dependencies {
    implementation(project(":kotlin-bindings"))
}
