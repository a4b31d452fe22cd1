//! Stands in for Kotlin and for a C library.

use std::collections::HashSet;
use std::ffi::{CStr, c_char, c_void};
use std::sync::{Arc, Condvar, LazyLock, Mutex};
use std::time::Duration;

use ironscope_ffi::host::{self, Outcome, TABLE};
use ironscope_ffi::{Api, Handle, Status, VERSION};

pub const PATIENCE: Duration = Duration::from_secs(60);

static ENDED: LazyLock<Mutex<HashSet<Handle>>> = LazyLock::new(Mutex::default);
static BELL: Condvar = Condvar::new();

pub fn api() -> Api {
    // SAFETY: this is the address that Kotlin hands out.
    unsafe { Api::from_raw(&raw const TABLE as i64) }
}

pub fn listener(task: Handle) {
    assert!(ENDED.lock().unwrap().insert(task), "the end was announced twice");
    BELL.notify_all();
}

pub fn is_announced(task: Handle) -> bool {
    ENDED.lock().unwrap().contains(&task)
}

/// Waits for the task's end as Kotlin does, and frees it.
pub fn outcome(task: Handle) -> Outcome {
    if !host::watch(task, listener) {
        let waited = BELL.wait_timeout_while(ENDED.lock().unwrap(), PATIENCE, |ended| !ended.contains(&task));
        assert!(!waited.unwrap().1.timed_out(), "the task never ended");
    }
    host::take(task).unwrap()
}

pub fn complete(task: Handle, bytes: &[u8]) -> Status {
    // SAFETY: the pointer and the length describe `bytes`.
    unsafe { (TABLE.complete)(task, bytes.as_ptr().cast(), bytes.len()) }
}

pub fn fail(task: Handle, code: i32, message: &CStr) -> Status {
    // SAFETY: `message` ends in a NUL.
    unsafe { (TABLE.fail)(task, code, message.as_ptr()) }
}

/// The callbacks that have run, in order.
#[derive(Clone, Default)]
pub struct Log(Arc<Mutex<Vec<String>>>);

/// On the heap and freed by `on_release`, so that valgrind sees a late callback, a second release or none.
struct UserData {
    log: Log,
    in_on_cancel: Box<dyn Fn() + Send + Sync>,
}

impl Log {
    pub fn events(&self) -> Vec<String> {
        self.0.lock().unwrap().clone()
    }

    pub fn register(&self, task: Handle) -> Status {
        self.register_with(task, VERSION, || ())
    }

    pub fn register_with(&self, task: Handle, version: u32, action: impl Fn() + Send + Sync + 'static) -> Status {
        let data = Box::into_raw(Box::new(UserData { log: self.clone(), in_on_cancel: Box::new(action) }));
        // SAFETY: the callbacks take the data for what it is.
        let status = unsafe { (TABLE.register_task)(task, version, Some(on_cancel), Some(on_release), data.cast()) };
        if status != Status::Ok {
            // SAFETY: it was not registered, so it is still ours.
            drop(unsafe { Box::from_raw(data) });
        }
        status
    }
}

unsafe extern "C" fn on_cancel(data: *mut c_void, cause: *const c_char) {
    // SAFETY: the header promises both for the length of this call.
    let (data, cause) = unsafe { (&*data.cast::<UserData>(), CStr::from_ptr(cause)) };
    (data.in_on_cancel)();
    data.log.0.lock().unwrap().push(format!("cancel: {}", cause.to_str().unwrap()));
}

unsafe extern "C" fn on_release(data: *mut c_void) {
    // SAFETY: the header promises that this is the last use.
    unsafe { Box::from_raw(data.cast::<UserData>()) }.log.0.lock().unwrap().push("release".into());
}

/// A task that is registered.
pub fn working() -> (Handle, Log) {
    let (task, log) = (host::open(), Log::default());
    assert_eq!(log.register(task), Status::Ok);
    (task, log)
}
