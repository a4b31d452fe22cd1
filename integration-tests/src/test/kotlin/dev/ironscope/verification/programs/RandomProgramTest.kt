package dev.ironscope.verification.programs

import dev.ironscope.IoCoroutineScope
import dev.ironscope.tests.support.Fixture
import dev.ironscope.tests.support.PATIENCE
import dev.ironscope.verification.stressSeed
import kotlinx.coroutines.CoroutineScope
import kotlinx.coroutines.Dispatchers
import kotlinx.coroutines.async
import kotlinx.coroutines.coroutineScope
import kotlinx.coroutines.launch
import kotlinx.coroutines.withTimeoutOrNull
import org.junit.jupiter.api.Tag
import org.junit.jupiter.api.Test
import kotlin.test.assertNotNull
import kotlin.test.fail

private const val AT_ONCE = 32

class RandomProgramTest : Fixture() {
    @Test
    fun `random programs end as they do on stock dispatchers`() = compare(firstSeed = 0, programs = 500)

    /** `-Pironscope.programs` changes their number. */
    @Test
    @Tag("stress")
    fun `100,000 random programs end as they do on stock dispatchers`() =
        compare(stressSeed(), programs = Integer.getInteger("ironscope.programs", 100_000))

    private fun compare(firstSeed: Long, programs: Int) = scenario {
        val stock = Stock()
        val ironscope = Ironscope(own(IoCoroutineScope()))
        coroutineScope {
            repeat(AT_ONCE) { lane ->
                launch {
                    for (number in lane..<programs step AT_ONCE) {
                        val seed = firstSeed + number
                        val program = Generator(seed).program()
                        val expected = trace(stock, program, seed)
                        val actual = trace(ironscope, program, seed)
                        if (expected != actual) fail("Seed $seed: $program\nStock: $expected\nOurs:  $actual")
                    }
                }
            }
        }
    }

    /** The run is no child of the test, which could otherwise not report that it hangs. */
    private suspend fun trace(platform: Platform, program: Program, seed: Long): List<String> {
        val run = CoroutineScope(Dispatchers.Unconfined).async { Run(platform).trace(program) }
        return assertNotNull(withTimeoutOrNull(PATIENCE) { run.await() }, "Seed $seed hangs on $platform")
    }
}
