//! The two short waits of a worker that stays awake. Both are bounded, and happen only while they pay.

use super::Pool;
use crate::engine::clock::{self, MICROSECOND, Nanos};
use crate::engine::sync::{Ordering::Relaxed, yield_now};

/// How long a worker waits for a task before it sleeps: about what a sleep and a wake-up take.
const SPIN: Nanos = 50 * MICROSECOND;
/// For this long it keeps its core, since yielding takes longer than a reply from another core.
const TIGHT_SPIN: Nanos = 4 * MICROSECOND;
/// While only yielding pays, as when it shares a core with the thread it waits for, it tries that one time in so many.
const TIGHT_RETRY: u32 = 16;
/// Each spin in vain doubles the number that are skipped, up to half of this.
const MAX_PENALTY: u32 = 127;

/// A queue this long that has grown since the last batch is being fed by a running thread.
const STREAM: usize = 3;
/// A worker leaves such a queue alone until it has this many tasks, or stops growing.
const GATHERED: usize = 32;
const GATHER_STEP: Nanos = MICROSECOND;

#[derive(Default)]
pub(super) struct Patience {
    spins_to_skip: u32,
    penalty: u32,
    /// Spins in a row that had to yield.
    yielding: u32,
    /// About how many tasks the shared queue had after this worker's last batch.
    backlog: usize,
}

pub(super) struct Spin {
    began: Nanos,
    tight: Nanos,
    yielded: bool,
}

impl Patience {
    /// Starts to wait for a task, if that has lately paid and no other worker is doing so.
    pub(super) fn begin_spin<T>(&mut self, pool: &Pool<T>) -> Option<Spin> {
        if self.spins_to_skip > 0 {
            self.spins_to_skip -= 1;
            return None;
        }
        let tight = if self.yielding < 2 { TIGHT_SPIN } else { 0 };
        // A model's time stands still.
        (!cfg!(loom) && !pool.spinning.swap(true, Relaxed)).then(|| Spin { began: clock::now(), tight, yielded: false })
    }

    pub(super) fn end_spin<T>(&mut self, pool: &Pool<T>, spin: Spin, paid: bool) {
        pool.spinning.store(false, Relaxed);
        // A yield that gave the core away for a whole time slice kept the task from a worker that could have woken.
        let paid = paid && (!spin.yielded || clock::now() - spin.began < 2 * SPIN);
        self.penalty = if paid { 0 } else { MAX_PENALTY.min(self.penalty * 2 + 1) };
        self.spins_to_skip = self.penalty / 2;
        self.yielding = if paid && spin.yielded { self.yielding % TIGHT_RETRY + 1 } else { 0 };
    }

    /// Drops back from a thread that is streaming tasks in. Right on its heels, the two would pass the
    /// cache lines of the queue and of the tasks back and forth for every task.
    pub(super) fn gather<T>(&mut self, pool: &Pool<T>) {
        let mut before = std::mem::replace(&mut self.backlog, pool.shared.len());
        while !cfg!(loom) && self.backlog > before && (STREAM..GATHERED).contains(&self.backlog) {
            let until = clock::now() + GATHER_STEP;
            while clock::now() < until {
                std::hint::spin_loop();
            }
            before = std::mem::replace(&mut self.backlog, pool.shared.len());
        }
    }

    pub(super) fn took(&mut self, tasks: usize) {
        self.backlog = self.backlog.saturating_sub(tasks);
    }
}

impl Spin {
    /// Waits a moment. Returns false once the time is up.
    pub(super) fn pause<T>(&mut self, pool: &Pool<T>) -> bool {
        let elapsed = clock::now() - self.began;
        if elapsed < self.tight {
            std::hint::spin_loop();
        } else {
            self.yielded = true;
            yield_now();
        }
        elapsed < SPIN && !pool.is_ending()
    }
}
