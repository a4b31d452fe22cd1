//! Makes a `StackOverflowError` come before a change, never between the change and acting on it.
//!
//! The engine counts on its caller to wake a worker or to deliver notices, which takes stack. A caller
//! that overflowed just then would leave a pool deaf, or a scope half closed, for everyone. So a call
//! that can return such a duty first makes sure of the room. Each thread remembers how deep the JVM
//! has let it go, which makes the usual check one comparison.

use std::cell::Cell;
use std::hint::black_box;

use jni::EnvUnowned;
use jni_sys::jvalue;

use crate::boundary::{Fault, Result};

/// Enough to start a thread whose classes are loaded.
pub(crate) const FOR_A_SIGNAL: usize = 20 << 10;
/// Enough to cancel a scope's jobs, and to queue them. Most of it is for loading classes, the first time.
pub(crate) const FOR_NOTICES: usize = 64 << 10;
/// Well within the zone that the JVM keeps for native code below a Java frame.
const STRIDE: usize = 4 << 10;

thread_local! {
    /// The lowest address from which this thread has entered a Java method. Stacks grow downwards.
    static DEEPEST: Cell<usize> = const { Cell::new(usize::MAX) };
}

/// Throws the JVM's own `StackOverflowError` unless Java code has `bytes` of stack below this call.
#[inline(always)]
pub(crate) fn reserve(env: &mut EnvUnowned, bytes: usize) -> Result<()> {
    if is_proven(bytes) { Ok(()) } else { descend(env, position() - bytes) }
}

/// Whether [`reserve`] is known to succeed.
#[inline(always)]
pub(crate) fn is_proven(bytes: usize) -> bool {
    position() - bytes >= DEEPEST.get()
}

#[inline(always)]
fn position() -> usize {
    let marker = 0u8;
    (&raw const marker).addr()
}

#[cold]
#[inline(never)]
fn descend(env: &mut EnvUnowned, floor: usize) -> Result<()> {
    let frame = [0u8; STRIDE];
    let here = black_box(&frame).as_ptr().addr();
    if here < DEEPEST.get() {
        enter_java(env)?;
        DEEPEST.set(here);
    }
    let outcome = if here > floor { descend(env, floor) } else { Ok(()) };
    black_box(&frame);
    outcome
}

/// Calls a method with no effect; HotSpot would skip an empty one, and its check of the stack with it.
/// The jni crate would need more stack to look at what it throws.
fn enter_java(env: &mut EnvUnowned) -> Result<()> {
    let env = env.as_raw();
    // SAFETY: `env` is this thread's, with no exception pending; each step runs only if the one before
    // threw nothing; and the one argument is an object.
    unsafe {
        let jni = &(**env).v1_2;
        let class = (jni.FindClass)(env, c"java/lang/Thread".as_ptr());
        if class.is_null() {
            return Err(Fault::Pending);
        }
        let method = (jni.GetStaticMethodID)(env, class, c"holdsLock".as_ptr(), c"(Ljava/lang/Object;)Z".as_ptr());
        if !method.is_null() {
            (jni.CallStaticBooleanMethodA)(env, class, method, &jvalue { l: class });
        }
        let thrown = (jni.ExceptionCheck)(env);
        (jni.DeleteLocalRef)(env, class);
        if thrown { Err(Fault::Pending) } else { Ok(()) }
    }
}
