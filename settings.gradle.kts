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
include("integration-tests:packaging")
include("benchmarks")
include("examples")
