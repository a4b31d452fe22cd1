//! The native half of `RustExample.kt`.

use ironscope_ffi::{Api, Handle};
use jni_sys::{JNIEnv, jint, jobject};
use tokio::io::AsyncReadExt;
use tokio::net::TcpStream;

/// Reads all that a local server sends. Cancellation drops the future, which closes its socket.
#[unsafe(no_mangle)]
extern "system" fn Java_dev_ironscope_examples_RustExample_read(
    _env: *mut JNIEnv,
    _this: jobject,
    api: Api,
    task: Handle,
    port: jint,
) {
    ironscope_ffi::spawn(api, task, async move {
        let mut socket = TcpStream::connect(("127.0.0.1", u16::try_from(port)?)).await?;
        let mut reply = Vec::new();
        socket.read_to_end(&mut reply).await?;
        Ok(reply)
    });
}
