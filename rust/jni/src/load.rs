//! `JNI_OnLoad`: checks that this library fits the jar that loads it, and binds the native methods.
//!
//! Shading renames the class that declares them, so `NativeLoader.kt` leaves `<version> <class>` in a system
//! property while it loads us. Every version must keep that format, or a mismatch could not be reported.

use std::ffi::c_void;
use std::panic::catch_unwind;
use std::sync::atomic::{AtomicBool, Ordering};

use jni::errors::{Error, Result};
use jni::objects::JString;
use jni::strings::JNIString;
use jni::{Env, JavaVM, jni_sig, jni_str};
use jni_sys::{JNI_ERR, JNI_VERSION_1_8, jint};

const REQUEST_PROPERTY: &str = "ironscope.loading";
const VERSION: &str = env!("CARGO_PKG_VERSION");

/// The library's state refers to objects of one class loader, and outlives that loader.
static BOUND: AtomicBool = AtomicBool::new(false);

/// A failure leaves an exception pending, which `System.load` throws.
///
/// # Safety
///
/// `vm` must be the JVM that is loading the library on this thread.
#[unsafe(no_mangle)]
pub unsafe extern "system" fn JNI_OnLoad(vm: *mut jni_sys::JavaVM, _reserved: *mut c_void) -> jint {
    // SAFETY: the caller passes a live JVM.
    match catch_unwind(|| unsafe { JavaVM::from_raw(vm) }.with_local_frame(16, bind)) {
        Ok(Ok(())) => JNI_VERSION_1_8,
        _ => JNI_ERR,
    }
}

fn bind(env: &mut Env) -> Result<()> {
    let request = take_request(env)?;
    let Some((version, class)) = request.split_once(' ') else {
        return refuse(env, "only Ironscope's own loader can load this library");
    };
    if version != VERSION {
        return refuse(env, &format!("the library is version {VERSION}, but the jar is version {version}"));
    }
    if BOUND.swap(true, Ordering::Relaxed) {
        return refuse(env, "the library was already loaded in another classloader");
    }
    // During `JNI_OnLoad`, this searches the class loader of whoever called `System.load`.
    let class = env.find_class(JNIString::new(class.replace('.', "/")))?;
    // SAFETY: each entry of `methods` pairs a static method's signature with a function of that signature.
    unsafe { env.register_native_methods(&class, &crate::methods()) }
}

/// Clearing the property tells the loader that it has loaded the right kind of library.
fn take_request(env: &mut Env) -> Result<String> {
    let key = env.new_string(REQUEST_PROPERTY)?;
    let system = env.find_class(jni_str!("java/lang/System"))?;
    let signature = jni_sig!("(Ljava/lang/String;)Ljava/lang/String;");
    let value = env.call_static_method(&system, jni_str!("clearProperty"), signature, &[(&key).into()])?.l()?;
    if value.is_null() {
        return Ok(String::new());
    }
    // SAFETY: `value` is a local reference of this frame, to the `String` that `clearProperty` returned.
    unsafe { JString::from_raw(env, value.into_raw()) }.try_to_string(env)
}

fn refuse(env: &mut Env, reason: &str) -> Result<()> {
    let class = env.find_class(jni_str!("java/lang/UnsatisfiedLinkError"))?;
    env.throw_new(&class, JNIString::new(reason)).and(Err(Error::JavaException))
}
