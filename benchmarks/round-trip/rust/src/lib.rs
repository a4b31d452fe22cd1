//! The native half of `RoundTrip.kt`. Each task returns the eight bytes of the number that it was given.

use std::ptr::null_mut;

use ironscope_ffi::{Api, Handle, VERSION};
use jni_sys::{JNIEnv, jlong, jobject};

#[unsafe(no_mangle)]
extern "system" fn Java_dev_ironscope_roundtrip_RoundTrip_atOnce(
    _env: *mut JNIEnv,
    _this: jobject,
    api: Api,
    task: Handle,
    number: jlong,
) {
    let Some(table) = api.table() else { return };
    let bytes = number.to_be_bytes();
    // SAFETY: there are no callbacks, and the pointer and the length describe `bytes`.
    unsafe {
        (table.register_task)(task, VERSION, None, None, null_mut());
        (table.complete)(task, bytes.as_ptr().cast(), bytes.len());
    }
}

#[unsafe(no_mangle)]
extern "system" fn Java_dev_ironscope_roundtrip_RoundTrip_onTokio(
    _env: *mut JNIEnv,
    _this: jobject,
    api: Api,
    task: Handle,
    number: jlong,
) {
    ironscope_ffi::spawn(api, task, async move { Ok(number.to_be_bytes()) });
}
