//! Our side of the function table: the tasks behind the handles. Only the library in the jar uses it.
//!
//! ```text
//!   open ──► New ── register ──► Working ── complete, fail, stop ──► Ending ──► Ended ── take
//!             └───────────── watch: it was never registered ─────────────────────┘
//! ```
//!
//! # Invariants
//!
//! 1. No callback runs under the lock.
//! 2. The first cause wins, and only it can call `on_cancel`.
//! 3. In `Ending`, the last thread to leave, be it the one that ends the task or the one in `on_cancel`, calls
//!    `on_release`. Neither waits for the other, so a user's own locks cannot deadlock with ours.
//! 4. The host hears of the end exactly once, after `on_release`: from [`watch`], or else through its listener.
//! 5. Handles are odd, so that none is zero or a table's address. They count up from a random start, so that none
//!    comes twice, and one from another class loader's table is stale here.

mod table;

use std::collections::HashMap;
use std::ffi::c_void;
use std::hash::BuildHasher;
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

use crate::{Handle, OnCancel, OnRelease, Status, VERSION, c_text, stay_loaded};
pub use table::TABLE;

/// How a task ended.
#[derive(Debug, PartialEq, Eq)]
pub enum Outcome {
    /// With these bytes.
    Value(Vec<u8>),
    /// With a code and a message.
    Failure(i32, String),
    /// Because it was cancelled.
    Stopped,
    /// Nobody took it on. If someone asked for a version that is not on offer, this is it.
    Unregistered(Option<u32>),
}

#[derive(Clone, Copy)]
struct Callbacks {
    on_cancel: OnCancel,
    on_release: OnRelease,
    user_data: *mut c_void,
}

// SAFETY: the header tells whoever registers that the callbacks run on other threads.
unsafe impl Send for Callbacks {}

enum Stage {
    New { wrong_version: Option<u32> },
    Working(Callbacks),
    Ending(Callbacks),
    Ended,
}

struct Task {
    stage: Stage,
    cancelled: bool,
    in_on_cancel: bool,
    outcome: Option<Outcome>,
    listener: Option<fn(Handle)>,
}

struct Tasks {
    by_handle: HashMap<Handle, Task>,
    last: u64,
}

fn tasks() -> MutexGuard<'static, Tasks> {
    static TASKS: LazyLock<Mutex<Tasks>> = LazyLock::new(|| {
        stay_loaded();
        let by_handle = HashMap::new();
        Mutex::new(Tasks { last: by_handle.hasher().hash_one(0) | 1, by_handle })
    });
    TASKS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Runs one step under the lock.
fn with<T>(handle: Handle, step: impl FnOnce(&mut Task) -> Result<T, Status>) -> Result<T, Status> {
    if handle.0 == 0 {
        return Err(Status::NullHandle);
    }
    step(tasks().by_handle.get_mut(&handle).ok_or(Status::StaleHandle)?)
}

/// Makes a task, which stays until [`take`].
pub fn open() -> Handle {
    let mut tasks = tasks();
    tasks.last = tasks.last.wrapping_add(2);
    let handle = Handle(tasks.last);
    let stage = Stage::New { wrong_version: None };
    tasks
        .by_handle
        .insert(handle, Task { stage, cancelled: false, in_on_cancel: false, outcome: None, listener: None });
    handle
}

/// Cancels a task, and runs its callback on this thread. The caller must hold no lock.
pub fn cancel(handle: Handle, cause: &str) {
    let callbacks = with(handle, |task| match (std::mem::replace(&mut task.cancelled, true), &task.stage) {
        (false, &Stage::Working(callbacks)) => {
            task.in_on_cancel = true;
            Ok(callbacks)
        }
        _ => Err(Status::Cancelled),
    });
    let Ok(callbacks) = callbacks else { return };
    if let Some(on_cancel) = callbacks.on_cancel {
        // SAFETY: whoever registered vouches for the callback, and `in_on_cancel` holds `on_release` back.
        unsafe { on_cancel(callbacks.user_data, c_text(cause).as_ptr()) };
    }
    let ending = with(handle, |task| {
        task.in_on_cancel = false;
        Ok(if let Stage::Ending(callbacks) = task.stage { Some(callbacks) } else { None })
    });
    if let Ok(Some(callbacks)) = ending {
        release(handle, callbacks);
    }
}

/// Ends the time to register. Returns true if the task has ended; otherwise the thread that ends it calls `listener`.
pub fn watch(handle: Handle, listener: fn(Handle)) -> bool {
    let ended = with(handle, |task| {
        if let Stage::New { wrong_version } = task.stage {
            let stopped = task.cancelled && wrong_version.is_none();
            task.outcome = Some(if stopped { Outcome::Stopped } else { Outcome::Unregistered(wrong_version) });
            task.stage = Stage::Ended;
        }
        task.listener = Some(listener);
        Ok(matches!(task.stage, Stage::Ended))
    });
    ended.unwrap_or(true)
}

/// Looks at a task's outcome, under the lock.
pub fn peek<T>(handle: Handle, look: impl FnOnce(Option<&Outcome>) -> T) -> T {
    look(tasks().by_handle.get(&handle).and_then(|task| task.outcome.as_ref()))
}

/// Removes a task that has ended or was never handed out, and returns its outcome.
pub fn take(handle: Handle) -> Option<Outcome> {
    let by_handle = &mut tasks().by_handle;
    let outcome = by_handle.remove(&handle)?.outcome;
    if by_handle.len() < by_handle.capacity() / 8 {
        by_handle.shrink_to(64.max(by_handle.len() * 2));
    }
    outcome
}

fn register(handle: Handle, version: u32, callbacks: Callbacks) -> Result<(), Status> {
    with(handle, |task| {
        let offered = (1..=VERSION).contains(&version);
        match &mut task.stage {
            Stage::New { wrong_version } => *wrong_version = (!offered).then_some(version),
            Stage::Working(_) => return Err(Status::AlreadyRegistered),
            Stage::Ending(_) | Stage::Ended => return Err(Status::StaleHandle),
        }
        if !offered {
            return Err(Status::WrongVersion);
        }
        if task.cancelled {
            return Err(Status::Cancelled);
        }
        task.stage = Stage::Working(callbacks);
        Ok(())
    })
}

fn check(handle: Handle) -> Result<(), Status> {
    with(handle, |task| match task.stage {
        Stage::Ending(_) | Stage::Ended => Err(Status::StaleHandle),
        _ if task.cancelled => Err(Status::Cancelled),
        _ => Ok(()),
    })
}

fn end(handle: Handle, outcome: Outcome) -> Result<(), Status> {
    let last_to_leave = with(handle, |task| {
        let callbacks = match task.stage {
            Stage::New { .. } => return Err(Status::NotRegistered),
            Stage::Working(callbacks) => callbacks,
            Stage::Ending(_) | Stage::Ended => return Err(Status::StaleHandle),
        };
        task.stage = Stage::Ending(callbacks);
        task.outcome = Some(match outcome {
            Outcome::Stopped if !task.cancelled => Outcome::Failure(0, "it stopped, but was not cancelled".into()),
            other => other,
        });
        Ok((!task.in_on_cancel).then_some(callbacks))
    })?;
    if let Some(callbacks) = last_to_leave {
        release(handle, callbacks);
    }
    Ok(())
}

fn release(handle: Handle, callbacks: Callbacks) {
    if let Some(on_release) = callbacks.on_release {
        // SAFETY: whoever registered vouches for the callback, and by invariant 3 this is the last use of the data.
        unsafe { on_release(callbacks.user_data) };
    }
    let listener = with(handle, |task| {
        task.stage = Stage::Ended;
        Ok(task.listener)
    });
    if let Ok(Some(listener)) = listener {
        listener(handle);
    }
}
