pluginManagement {
    repositories.mavenCentral()
}

dependencyResolutionManagement {
    repositories.mavenCentral()
}

rootProject.name = "ironscope-build"

include("kotlin-bindings")
include("integration-tests")
include("integration-tests:packaging")
include("benchmarks")
include("examples")
