pluginManagement {
    repositories.mavenCentral()
}

dependencyResolutionManagement {
    repositories.mavenCentral()
}

rootProject.name = "ironscope-build"

include("kotlin-bindings")
include("kotlin-bindings:ironscope-junit")
include("kotlin-bindings:ironscope-micrometer")
include("integration-tests")
include("integration-tests:c-interface")
include("integration-tests:packaging")
include("benchmarks")
include("benchmarks:round-trip")
include("examples:native-tasks")
include("examples:demo")
include("examples:service")
include("examples:spring-boot")
