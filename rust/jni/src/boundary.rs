//! The one way in from the JVM. It derives each method's signature from its Rust types, and turns an
//! error or a panic into an exception.

use std::ffi::c_void;
use std::panic::{AssertUnwindSafe, catch_unwind};

use jni::errors::JniError;
use jni::objects::{JByteArray, JClass, JIntArray, JLongArray, JString};
use jni::strings::{JNIStr, JNIString};
use jni::{Env, EnvUnowned, NativeMethod, Outcome, jni_str};

/// Why a native method throws.
pub(crate) enum Fault {
    /// A stated limit is reached: an `OutOfMemoryError`, as from the JDK's own queues.
    Limit(String),
    /// A bug in Ironscope: an `InternalError`.
    Internal(String),
    /// An exception is pending already.
    Pending,
}

pub(crate) type Result<T> = std::result::Result<T, Fault>;

impl From<jni::errors::Error> for Fault {
    fn from(error: jni::errors::Error) -> Self {
        match error {
            jni::errors::Error::JavaException => Self::Pending,
            // The jni crate catches the JVM's own error.
            jni::errors::Error::JniCall(JniError::NoMemory) => Self::Limit("Java heap space".into()),
            other => Self::Internal(other.to_string()),
        }
    }
}

/// A type that crosses the boundary, with its JVM descriptor.
pub(crate) trait Java: Default {
    const DESCRIPTOR: &'static str;
}

macro_rules! descriptors {
    ($($type:ty => $descriptor:literal),*) => {
        $(impl Java for $type { const DESCRIPTOR: &'static str = $descriptor; })*
    };
}

descriptors!(() => "V", bool => "Z", i32 => "I", i64 => "J");
descriptors!(JString<'_> => "Ljava/lang/String;", JIntArray<'_> => "[I", JLongArray<'_> => "[J");
descriptors!(JClass<'_> => "Ljava/lang/Class;", JByteArray<'_> => "[B");

/// Declares static native methods, and a function `methods` that lists them for registration.
///
/// The first parameter names an [`EnvUnowned`], which costs nothing until [`with_env`] opens it.
macro_rules! natives {
    ($($(#[$doc:meta])* fn $name:ident($env:tt $(, $arg:ident: $type:ty)* $(,)?) -> $result:ty $body:block)*) => {
        pub(crate) fn methods() -> Vec<jni::NativeMethod<'static>> {
            use $crate::boundary::Java;
            vec![$({
                $(#[$doc])*
                #[allow(non_snake_case)]
                extern "system" fn $name(
                    mut env: jni::EnvUnowned<'_>,
                    _class: jni_sys::jclass,
                    $($arg: $type),*
                ) -> $result {
                    $crate::boundary::guard(&mut env, |$env| $body)
                }
                let parameters: &[&str] = &[$(<$type>::DESCRIPTOR),*];
                let signature = format!("({}){}", parameters.concat(), <$result>::DESCRIPTOR);
                // SAFETY: the signature comes from the very types that the function is declared with.
                unsafe { $crate::boundary::method(stringify!($name), signature, $name as *mut _) }
            }),*]
        }
    };
}

/// # Safety
///
/// `function` must be a static native method with this signature.
pub(crate) unsafe fn method(name: &str, signature: String, function: *mut c_void) -> NativeMethod<'static> {
    let keep = |text: &str| -> &'static JNIStr { Box::leak(Box::new(JNIString::new(text))) };
    // SAFETY: passed on to the caller.
    unsafe { NativeMethod::from_raw_parts(keep(name), keep(&signature), function) }
}

#[inline(always)]
pub(crate) fn guard<'local, T: Default>(
    env: &mut EnvUnowned<'local>,
    body: impl FnOnce(&mut EnvUnowned<'local>) -> Result<T>,
) -> T {
    match catch_unwind(AssertUnwindSafe(|| body(env))) {
        Ok(Ok(value)) => return value,
        Ok(Err(fault)) => throw(env, fault),
        Err(panic) => {
            let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
            throw(env, Fault::Internal(format!("panic: {}", text.unwrap_or("no message"))));
        }
    }
    T::default()
}

/// Opens the environment, for a method that handles strings or arrays.
pub(crate) fn with_env<'local, T>(
    env: &mut EnvUnowned<'local>,
    body: impl FnOnce(&mut Env<'local>) -> jni::errors::Result<T>,
) -> Result<T> {
    match env.with_env_no_catch(body).into_outcome() {
        Outcome::Ok(value) => Ok(value),
        Outcome::Err(error) => Err(error.into()),
        Outcome::Panic(panic) => std::panic::resume_unwind(panic),
    }
}

/// Copies numbers into a new Java array.
pub(crate) fn long_array<'local>(env: &mut EnvUnowned<'local>, values: &[i64]) -> Result<JLongArray<'local>> {
    with_env(env, |env| {
        let array = env.new_long_array(values.len())?;
        array.set_region(env, 0, values).map(|()| array)
    })
}

#[cold]
fn throw(env: &mut EnvUnowned, fault: Fault) {
    let (class, message) = match fault {
        Fault::Limit(message) => (jni_str!("java/lang/OutOfMemoryError"), message),
        Fault::Internal(message) => (jni_str!("java/lang/InternalError"), format!("Ironscope's library: {message}")),
        Fault::Pending => return,
    };
    // Throwing reports success as an error. If it fails, that failure's exception is pending instead.
    let _ = env.with_env(|env| env.throw_new(class, JNIString::new(message)));
}
