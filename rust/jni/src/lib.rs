//! The native library inside Ironscope's jar: the engine's calls, as methods of `Native.kt`.
//!
//! Nothing here decides anything. Only the courier calls back into the JVM, other than to throw, to copy data or
//! to test the stack.

#[macro_use]
mod boundary;
mod courier;
mod load;
mod pool;
mod stack;
mod tasks;
mod timers;
mod tree;

use jni::NativeMethod;

pub(crate) fn methods() -> Vec<NativeMethod<'static>> {
    [pool::methods(), tasks::methods(), timers::methods(), tree::methods()].into_iter().flatten().collect()
}
