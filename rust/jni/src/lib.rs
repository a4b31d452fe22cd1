//! The native library inside Ironscope's jar.

mod load;

use jni::{NativeMethod, jni_str};
use jni_sys::{JNIEnv, jclass, jlong};

extern "system" fn live_nodes(_: *mut JNIEnv, _: jclass) -> jlong {
    0
}

pub(crate) fn methods() -> Vec<NativeMethod<'static>> {
    // SAFETY: the function has the signature that is named.
    vec![unsafe { NativeMethod::from_raw_parts(jni_str!("liveNodes"), jni_str!("()J"), live_nodes as *mut _) }]
}
