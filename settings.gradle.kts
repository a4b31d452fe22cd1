pluginManagement {
    repositories.mavenCentral()
}

dependencyResolutionManagement {
    repositories.mavenCentral()
}

rootProject.name = "ironscope-build"

include("kotlin-bindings")
include("integration-tests")
include("benchmarks")
include("examples")
