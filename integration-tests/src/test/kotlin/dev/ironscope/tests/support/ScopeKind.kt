package dev.ironscope.tests.support

import dev.ironscope.CloseableCoroutineScope
import dev.ironscope.DefaultCoroutineScope
import dev.ironscope.IoCoroutineScope
import dev.ironscope.ThreadPoolCoroutineScope
import dev.ironscope.VirtualThreadCoroutineScope
import org.junit.jupiter.params.ParameterizedTest
import org.junit.jupiter.params.provider.MethodSource
import kotlin.coroutines.CoroutineContext

/** The concrete scopes. */
enum class ScopeKind(
    val create: (name: String, parent: CloseableCoroutineScope?, context: CoroutineContext) -> CloseableCoroutineScope,
) {
    DEFAULT(::DefaultCoroutineScope),
    IO(::IoCoroutineScope),
    POOL({ name, parent, context -> ThreadPoolCoroutineScope(2, name, parent, context) }),
    VIRTUAL(::VirtualThreadCoroutineScope),
    ;

    companion object {
        @JvmStatic
        fun available(): List<ScopeKind> = if (Runtime.version().feature() >= 21) entries else withNativePool()

        @JvmStatic
        fun withNativePool(): List<ScopeKind> = entries - VIRTUAL
    }
}

/** Runs a test once for each [ScopeKind] that this JDK has. */
@ParameterizedTest(name = "{displayName} on {0}")
@MethodSource("dev.ironscope.tests.support.ScopeKind#available")
annotation class OnEveryScope

/** Runs a test once for each [ScopeKind] whose threads the native scheduler drives. */
@ParameterizedTest(name = "{displayName} on {0}")
@MethodSource("dev.ironscope.tests.support.ScopeKind#withNativePool")
annotation class OnEveryPool
