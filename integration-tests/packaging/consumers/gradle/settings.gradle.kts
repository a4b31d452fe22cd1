pluginManagement {
    repositories.mavenCentral()
}

rootProject.name = "example"
