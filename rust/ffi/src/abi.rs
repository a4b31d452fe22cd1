//! What crosses between libraries. `include/ironscope.h` is generated from this file, comments included.

use std::ffi::{c_char, c_void};

/// The version of the interface that this declares. Later versions only add to the end of the table.
pub const VERSION: u32 = 1;

/// Names one task: the `task` that Kotlin's `awaitNative` hands out. It is checked on every call and never
/// used again, so any value is safe to pass at any time. It needs no freeing.
#[repr(transparent)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Handle(pub u64);

/// The answer to a call.
#[repr(i32)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    /// The call has done its job.
    Ok = 0,
    /// The task has been cancelled.
    Cancelled = 1,
    /// The handle is zero.
    NullHandle = 2,
    /// The task has ended already, or the handle did not come with this table.
    StaleHandle = 3,
    /// The table does not offer the version asked for.
    WrongVersion = 4,
    /// The task was registered before.
    AlreadyRegistered = 5,
    /// The task must be registered first.
    NotRegistered = 6,
    /// A pointer is null, or a result is too large to hand over. The task has ended, with a failure that says so.
    BadArgument = 7,
}

/// Asks the work to stop. It runs at most once, on whichever JVM thread cancels the task, possibly before
/// `register_task` has returned. No lock of Ironscope's is held, so it may call any function of the table.
/// It must not block, throw or leave a Java exception pending.
///
/// `cause` is NUL-terminated UTF-8. It belongs to Ironscope, and is valid until the callback returns.
pub type OnCancel = Option<unsafe extern "C" fn(user_data: *mut c_void, cause: *const c_char)>;

/// Gives `user_data` back: THIS IS THE ONE SAFE PLACE TO FREE IT, since `on_cancel` can still be running when
/// the call that ends the task returns.
///
/// It runs exactly once for each successful `register_task`: inside the call that ends the task or, if
/// `on_cancel` is running just then, on that callback's thread when it returns. So neither use `user_data`
/// nor hold a lock in it once you begin to end the task. Kotlin sees the end only after this has returned.
/// It must not block, throw or leave a Java exception pending.
pub type OnRelease = Option<unsafe extern "C" fn(user_data: *mut c_void)>;

/// The function table: the `api` that Kotlin's `awaitNative` hands out is its address. It belongs to Ironscope,
/// and is valid until the process ends. Each class loader has its own, so keep it together with its task.
///
/// Register the task before `awaitNative`'s block returns. Then end it exactly once, with `complete`, `fail` or
/// `stop`, even if it is cancelled: its Kotlin caller and its scope's shutdown wait for that.
///
/// Any thread may call any function, attached to the JVM or not. None of them enters the JVM or waits for a
/// callback on another thread. Each copies what it is given before it returns.
#[repr(C)]
#[derive(Debug)]
pub struct Table {
    /// The newest version that this table offers. It offers the older ones too.
    pub version: u32,

    /// Takes the task on. `version` is the one that you compile against. Either callback may be null.
    /// `user_data` must be ready for `on_cancel` before this call.
    ///
    /// On any answer but OK, which includes CANCELLED, nothing is registered and no callback runs: do not start
    /// the work, and free `user_data` yourself.
    pub register_task: unsafe extern "C" fn(
        task: Handle,
        version: u32,
        on_cancel: OnCancel,
        on_release: OnRelease,
        user_data: *mut c_void,
    ) -> Status,

    /// Answers CANCELLED if the work should stop, and OK if it should go on.
    pub check: extern "C" fn(task: Handle) -> Status,

    /// Ends the task with `length` bytes, which Kotlin gets even if the task was cancelled. `data` may be null
    /// if `length` is zero. The limit is 2,147,483,639 bytes.
    pub complete: unsafe extern "C" fn(task: Handle, data: *const c_void, length: usize) -> Status,

    /// Ends the task with a `NativeTaskException` that carries `code`, such as an errno, and `message`, which is
    /// NUL-terminated UTF-8.
    pub fail: unsafe extern "C" fn(task: Handle, code: i32, message: *const c_char) -> Status,

    /// Ends a task that has given up because it was cancelled. If it was not cancelled, this is a failure.
    pub stop: extern "C" fn(task: Handle) -> Status,
}
