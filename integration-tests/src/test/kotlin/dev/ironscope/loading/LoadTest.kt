package dev.ironscope.loading

import org.junit.jupiter.api.Test
import kotlin.test.assertEquals

class LoadTest {
    @Test
    fun `the library in the jar loads`() {
        val loader = Class.forName("dev.ironscope.internal.NativeLoader")
        loader.getMethod("load").invoke(loader.getField("INSTANCE").get(null))
        assertEquals(0L, Class.forName("dev.ironscope.internal.Native").getMethod("liveNodes").invoke(null))
    }
}
