package dev.ironscope

/** Work in a native library has failed or panicked. The message names the task and gives the library's own words. */
public class NativeTaskException internal constructor(
    message: String,
    /** The library's code for the failure, such as an errno; zero if it gave none. */
    public val code: Int,
) : RuntimeException(message)
