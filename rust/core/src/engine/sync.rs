//! The engine's synchronisation, imported through here so that loom checks the code that ships.

#[cfg(loom)]
use loom as base;
#[cfg(not(loom))]
use std as base;

pub use base::sync::MutexGuard;
pub(crate) use base::sync::atomic::{AtomicBool, AtomicU64, Ordering, fence};
pub(crate) use base::thread::yield_now;

#[cfg(loom)]
mod model_queues;
#[cfg(not(loom))]
pub(crate) use crossbeam_deque::{Injector, Stealer, Worker as Deque};
#[cfg(loom)]
pub(crate) use model_queues::{Deque, Injector, Stealer};

/// A mutex that stays usable after a panic, so that one fault does not fail every later call.
#[derive(Debug, Default)]
pub struct Mutex<T>(base::sync::Mutex<T>);

impl<T> Mutex<T> {
    /// Wraps `value`.
    pub fn new(value: T) -> Self {
        Self(base::sync::Mutex::new(value))
    }

    /// Waits for the lock.
    pub fn lock(&self) -> MutexGuard<'_, T> {
        self.0.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
    }
}
