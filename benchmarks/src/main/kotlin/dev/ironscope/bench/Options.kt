package dev.ironscope.bench

import java.io.File
import java.util.Properties

internal const val USAGE: String = """Usage: ./dev bench [options]

  --quick            the main workloads on one pool size, in one round
  --rows REGEX       only rows whose name has a match, out of all rows ('.' runs every one)
  --contenders A,B   out of ironscope, fixed, default, forkjoin, virtual and floor (default: all but floor)
  --floor            add the floor: one bare thread with free timers
  --forks N          rounds, each with a fresh JVM per contender (default: 3)
  --prewarm MS       each JVM's first pass over all its rows (default: 4000)
  --warmup MS        warm-up before each measurement (default: 500, or 1000 with --quick)
  --time MS          length of each measurement (default: 600)
  --jdk DIR          the JDK to measure on (default: the one that runs this command)
  --jvm-arg ARG      an option for the measured JVMs; may be repeated
  --jar FILE         a jar to put first on their class path; may be repeated
  --out DIR          where to write the results (default: build/bench-results)
  --redraw CSV       measure nothing; write the tables and the chart of an earlier run
  --list             measure nothing; list the chosen rows
"""

/** The command line. A fork parses the same [arguments] again. */
internal class Options(val arguments: List<String>) {
    private val given: Map<String, List<String>> = parse(arguments)

    val help: Boolean = "--help" in given
    val list: Boolean = "--list" in given
    val redraw: File? = last("--redraw")?.let(::existing)
    val out: File = File(last("--out") ?: "build/bench-results")
    val forks: Int = positive("--forks", if ("--quick" in given) 1 else 3)
    val prewarmMillis: Int = positive("--prewarm", 4000)
    val warmupMillis: Int = positive("--warmup", if ("--quick" in given) 1000 else 500)
    val timeMillis: Int = positive("--time", 600)
    val jvmArguments: List<String> = given["--jvm-arg"].orEmpty()

    private val jars = given["--jar"].orEmpty().map(::existing)
    private val jdk = last("--jdk") ?: System.getProperty("java.home")

    val jdkVersion: Runtime.Version =
        existing("$jdk/release").reader().use {
            Runtime.Version.parse(Properties().apply { load(it) }.getProperty("JAVA_VERSION").trim('"'))
        }

    val contenders: List<Contender> =
        buildSet {
            addAll(last("--contenders")?.split(',')?.map(Contender::of) ?: (Contender.entries - Contender.FLOOR))
            if ("--floor" in given) add(Contender.FLOOR)
            if (jdkVersion.feature() < 21) remove(Contender.VIRTUAL)
        }.toList()

    fun rows(): List<Row> {
        val pattern = last("--rows")?.toRegex()
        val tier = if ("--quick" in given) Tier.QUICK else Tier.FULL
        return Rows.all
            .filter { row -> pattern?.containsMatchIn(row.id) ?: (row.tier <= tier) }
            .filter { row -> contenders.any { it in row.contenders } }
            .also { require(it.isNotEmpty()) { "No row matches; --list --rows . shows them all" } }
    }

    /** The command that runs [main] on the measured JDK. The user's JVM options come last, so they win. */
    fun javaCommand(jvmOptions: List<String>, main: Class<*>): List<String> = buildList {
        add("$jdk/bin/java")
        add("--enable-native-access=ALL-UNNAMED")
        // JMH uses sun.misc.Unsafe, about which newer JDKs warn.
        if (jdkVersion.feature() >= 23) add("--sun-misc-unsafe-memory-access=allow")
        add("-Dkotlinx.coroutines.debug=off")
        addAll(jvmOptions + jvmArguments)
        add("-cp")
        add((jars + System.getProperty("java.class.path")).joinToString(File.pathSeparator))
        add(main.name)
    }

    private fun last(option: String): String? = given[option]?.last()

    private fun positive(option: String, default: Int): Int {
        val text = last(option) ?: return default
        return requireNotNull(
            text.toIntOrNull()?.takeIf {
                it > 0
            },
        ) { "$option takes a positive whole number, not '$text'" }
    }
}

private fun existing(path: String): File = File(path).also { require(it.exists()) { "$path does not exist" } }

/** [USAGE] is the list of options: one that it shows with a placeholder takes a value. */
private fun parse(arguments: List<String>): Map<String, List<String>> {
    val takesValue =
        Regex("""^ {2}(--[a-z-]+)( [A-Z])?""", RegexOption.MULTILINE)
            .findAll(USAGE)
            .associate { it.groupValues[1] to it.groupValues[2].isNotEmpty() } + ("--help" to false)
    val rest = ArrayDeque(arguments)
    val given = mutableMapOf<String, MutableList<String>>()
    while (rest.isNotEmpty()) {
        val option = rest.removeFirst()
        val values = given.getOrPut(option, ::mutableListOf)
        if (requireNotNull(takesValue[option]) { "Unknown option '$option'" }) {
            values += requireNotNull(rest.removeFirstOrNull()) { "$option needs a value" }
        }
    }
    return given
}
