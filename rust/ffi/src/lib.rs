//! Runs work in your own JNI library as a child of a Kotlin scope.
//!
//! Kotlin's `awaitNative` hands out two `Long`s. Pass them to a native method, declare them there as an [`Api`] and
//! a [`Handle`], and [`spawn`] a future:
//!
//! ```kotlin
//! external fun read(api: Long, task: Long, port: Int)
//!
//! val reply = withTimeout(1.seconds) { scope.awaitNative("read") { api, task -> read(api, task, port) } }
//! ```
//!
//! ```
//! use std::ffi::c_void;
//!
//! use ironscope_ffi::{Api, Handle};
//! use tokio::io::AsyncReadExt;
//! use tokio::net::TcpStream;
//!
//! #[unsafe(no_mangle)]
//! extern "system" fn Java_ClientKt_read(_env: *mut c_void, _class: *mut c_void, api: Api, task: Handle, port: i32) {
//!     ironscope_ffi::spawn(api, task, async move {
//!         let mut reply = Vec::new();
//!         TcpStream::connect(("127.0.0.1", u16::try_from(port)?)).await?.read_to_end(&mut reply).await?;
//!         Ok(reply)
//!     });
//! }
//! ```
//!
//! Nothing links to the library in Ironscope's jar: every call goes through the [`Table`] that C sees in
//! `ironscope.h`.

mod abi;
#[cfg(feature = "tokio")]
mod future;
#[cfg(feature = "host")]
#[doc(hidden)]
pub mod host;

pub use abi::{Handle, OnCancel, OnRelease, Status, Table, VERSION};
#[cfg(feature = "tokio")]
pub use future::{Cancellation, Cancelled, Failure, spawn, spawn_cooperative};

/// The `api` that Kotlin's `awaitNative` hands out. Declare a native method's `Long` parameter with this type.
#[repr(transparent)]
#[derive(Clone, Copy, Debug)]
pub struct Api(u64);

impl Api {
    /// For an `api` that arrives as a plain number.
    ///
    /// # Safety
    ///
    /// `api` must be zero, or come from `awaitNative` in this process.
    pub unsafe fn from_raw(api: i64) -> Self {
        Self(api as u64)
    }

    /// The function table. It is `None` for zero, and for a task's handle that was passed in its place.
    pub fn table(self) -> Option<&'static Table> {
        let table = self.0 as *const Table;
        // SAFETY: whoever made `self` vouches that it is null or a table, and a table is never freed.
        if table.is_aligned() { unsafe { table.as_ref() } } else { None }
    }
}

/// Text for C, which would take a NUL for its end.
#[cfg(any(feature = "host", feature = "tokio"))]
fn c_text(text: &str) -> std::ffi::CString {
    std::ffi::CString::new(text.replace('\0', "\u{fffd}")).unwrap_or_default()
}

/// Keeps the library that holds this code mapped after its class loader has gone, for the threads that run in it.
/// Other systems than Windows do not unload a library while a thread has thread-local destructors in it.
#[cfg(any(feature = "host", feature = "tokio"))]
fn stay_loaded() {
    #[cfg(windows)]
    {
        use std::ffi::c_void;

        #[link(name = "kernel32")]
        unsafe extern "system" {
            fn GetModuleHandleExW(flags: u32, address: *const c_void, module: *mut *mut c_void) -> i32;
        }
        const PIN_FROM_ADDRESS: u32 = 0x1 | 0x4;
        let mut module = std::ptr::null_mut();
        // SAFETY: the address lies in this library, and `module` can be written.
        unsafe { GetModuleHandleExW(PIN_FROM_ADDRESS, stay_loaded as *const c_void, &mut module) };
    }
}
