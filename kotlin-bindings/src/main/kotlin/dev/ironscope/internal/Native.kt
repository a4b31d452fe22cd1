package dev.ironscope.internal

internal object Native {
    @JvmStatic external fun liveNodes(): Long
}
