//! The native library inside Ironscope's jar: the engine's calls, as methods of `Native.kt`.
//!
//! Nothing here decides anything, and only the courier calls back into the JVM other than to throw or to copy data.

#[macro_use]
mod boundary;
mod courier;
mod load;
mod pool;
mod tasks;
mod timers;
mod tree;

use jni::NativeMethod;

pub(crate) fn methods() -> Vec<NativeMethod<'static>> {
    [pool::methods(), tasks::methods(), timers::methods(), tree::methods()].into_iter().flatten().collect()
}
