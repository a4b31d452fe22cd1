//! The functions in the table. They check and copy what C passes, and nothing in them panics.

use std::ffi::{CStr, c_char, c_void};

use super::{Callbacks, Outcome};
use crate::{Handle, OnCancel, OnRelease, Status, Table, VERSION};

/// The longest array that every JVM can make.
const MAX_RESULT: usize = i32::MAX as usize - 8;

/// The table whose address Kotlin hands out.
pub static TABLE: Table = Table { version: VERSION, register_task, check, complete, fail, stop };

fn status(result: Result<(), Status>) -> Status {
    result.err().unwrap_or(Status::Ok)
}

/// A bad argument ends the task too. Its caller would otherwise wait for ever on code that ignores the answer.
fn refuse(task: Handle, code: i32, problem: String) -> Status {
    super::end(task, Outcome::Failure(code, problem)).err().unwrap_or(Status::BadArgument)
}

unsafe extern "C" fn register_task(
    task: Handle,
    version: u32,
    on_cancel: OnCancel,
    on_release: OnRelease,
    user_data: *mut c_void,
) -> Status {
    status(super::register(task, version, Callbacks { on_cancel, on_release, user_data }))
}

extern "C" fn check(task: Handle) -> Status {
    status(super::check(task))
}

unsafe extern "C" fn complete(task: Handle, data: *const c_void, length: usize) -> Status {
    let mut bytes = Vec::new();
    if length > 0 {
        if data.is_null() {
            return refuse(task, 0, format!("its result of {length} bytes is a null pointer"));
        }
        if length > MAX_RESULT {
            return refuse(task, 0, format!("its result of {length} bytes is over the limit of {MAX_RESULT}"));
        }
        if bytes.try_reserve_exact(length).is_err() {
            return refuse(task, 0, format!("there is no memory for its result of {length} bytes"));
        }
        // SAFETY: the caller passes `length` readable bytes.
        bytes.extend_from_slice(unsafe { std::slice::from_raw_parts(data.cast(), length) });
    }
    status(super::end(task, Outcome::Value(bytes)))
}

unsafe extern "C" fn fail(task: Handle, code: i32, message: *const c_char) -> Status {
    if message.is_null() {
        return refuse(task, code, "its message is a null pointer".into());
    }
    // SAFETY: the caller passes a string that ends in a NUL.
    let message = unsafe { CStr::from_ptr(message) }.to_string_lossy().into_owned();
    status(super::end(task, Outcome::Failure(code, message)))
}

extern "C" fn stop(task: Handle) -> Status {
    status(super::end(task, Outcome::Stopped))
}
