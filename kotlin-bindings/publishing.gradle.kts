// Publishes one module: to build/dist with -Pdist, and otherwise to build/repository, for the tests.

apply(plugin = "maven-publish")

val artifact = the<BasePluginExtension>().archivesName.get()
val repository = if (providers.gradleProperty("dist").isPresent) "dist" else "repository"

the<JavaPluginExtension>().withSourcesJar()

tasks.withType<Jar>().configureEach {
    metaInf.from(rootProject.file("LICENSE"))
}
tasks.named<Jar>("jar") {
    manifest.attributes(
        "Automatic-Module-Name" to "dev.${artifact.replace('-', '.')}",
        "Implementation-Title" to artifact,
        "Implementation-Version" to project.version,
    )
}

configure<PublishingExtension> {
    repositories.maven { url = uri(rootProject.layout.buildDirectory.dir(repository)) }
    publications.create<MavenPublication>("library") {
        from(components["java"])
        artifactId = artifact
        pom {
            name = artifact
            description = provider { project.description }
            licenses {
                license {
                    name = "Apache-2.0"
                    url = "https://www.apache.org/licenses/LICENSE-2.0.txt"
                }
            }
            developers { developer { name = "The Ironscope maintainers" } }
            providers.gradleProperty("projectUrl").orNull?.let { home ->
                url = home
                scm {
                    url = home
                    connection = "scm:git:$home.git"
                }
            }
        }
    }
}
