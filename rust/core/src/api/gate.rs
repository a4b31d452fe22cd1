//! Whether a cancelled future may be dropped yet.
//!
//! A *shield* puts the drop off. Once a gate is cancelled and unshielded only the future's own poll
//! can shield it again, since [`Gate::shield`] tells any other thread that it came too late.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{AcqRel, Acquire};

const CANCELLED: usize = 1;
/// A result is waiting for the future, which gets one more poll to take it.
const POLL_OWED: usize = 2;
/// The remaining bits count shields.
const SHIELD: usize = 4;

#[derive(Default)]
pub(super) struct Gate(AtomicUsize);

impl Gate {
    pub(super) fn cancel(&self) {
        self.0.fetch_or(CANCELLED, AcqRel);
    }

    pub(super) fn is_cancelled(&self) -> bool {
        self.0.load(Acquire) & CANCELLED != 0
    }

    pub(super) fn must_stop(&self) -> bool {
        self.0.load(Acquire) == CANCELLED
    }

    /// Whether the future may be polled, which pays any poll that is owed.
    pub(super) fn begin_poll(&self) -> bool {
        let bits = self.0.load(Acquire);
        if bits & POLL_OWED != 0 {
            self.0.fetch_and(!POLL_OWED, AcqRel);
        }
        bits != CANCELLED
    }

    /// Adds a shield, and returns whether it came before any cancellation.
    pub(super) fn shield(&self) -> bool {
        self.0.fetch_add(SHIELD, AcqRel) & CANCELLED == 0
    }

    /// Takes a shield away. Returns true if that was all that held up a cancellation.
    pub(super) fn unshield(&self, owe_poll: bool) -> bool {
        if owe_poll {
            self.0.fetch_or(POLL_OWED, AcqRel);
        }
        self.0.fetch_sub(SHIELD, AcqRel) & !POLL_OWED == SHIELD | CANCELLED
    }
}
