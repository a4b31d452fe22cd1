// Turns the Kotlin and Java blocks of the Markdown pages into the source set `guide`, whose programs GuideTest runs.

val pages = files("../README.md", "../docs/scopes.md", "../docs/blocking-calls.md", "../docs/shutdown.md")

val extractGuide = tasks.register("extractGuide") {
    description = "Writes each example of the guide to a source file, with the output that the page shows for it."
    val markdown = pages
    val target = layout.buildDirectory.dir("generated/guide")
    inputs.files(markdown)
    outputs.dir(target)
    doLast {
        val root = target.get().asFile.apply { deleteRecursively() }
        fun write(path: String, text: String) = root.resolve(path).apply { parentFile.mkdirs() }.writeText(text)

        val fence = Regex("^```(\\w*)\\n(.*?)^```$", setOf(RegexOption.MULTILINE, RegexOption.DOT_MATCHES_ALL))
        val programs = mutableListOf<String>()
        for (page in markdown.filter(File::exists)) {
            val text = page.readText()
            for (block in fence.findAll(text)) {
                val (language, code) = block.destructured
                val (file, mainClass) = when (language) {
                    "kotlin" -> "Main.kt" to "MainKt"
                    "java" -> "Main.java" to "Main"
                    else -> continue
                }
                val line = text.take(block.range.first).lines().size
                val name = "${page.nameWithoutExtension.lowercase().filter(Char::isLetter)}.line$line"
                // Padded, so that a compiler error gives the line of the page.
                write("$language/${name.replace('.', '/')}/$file", "package $name;" + "\n".repeat(line) + code)
                programs += "$name.$mainClass"
                val output = block.next()?.takeIf { it.groupValues[1] == "text" } ?: continue
                write("resources/guide/$name.$mainClass.txt", output.groupValues[2])
            }
        }
        write("resources/guide/programs.txt", programs.joinToString("\n"))
    }
}

the<SourceSetContainer>().named("guide") {
    fun generated(kind: String) = extractGuide.map { it.outputs.files.singleFile.resolve(kind) }
    java.srcDirs(generated("java"), generated("kotlin"))
    resources.srcDir(generated("resources"))
}
