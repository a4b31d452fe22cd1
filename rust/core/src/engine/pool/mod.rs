//! The scheduler: a pool's queues, and which of its workers run, search, sleep, start and end.
//!
//! The host gives each worker a thread that loops over [`Worker::next`], and carries out the
//! [`Signal`]s that come back from there and from [`Pool::submit`].
//!
//! # Roles
//!
//! - A *working* worker takes one task at a time from the shared queue, oldest first.
//! - A *brisk* worker has shown that it turns tasks over faster than a sleeper could wake. It takes
//!   tasks in batches and keeps those it makes in its own *lane*. At most one per core is brisk.
//! - The *lookout*, of which there is at most one, answers for queued tasks. With no brisk worker it
//!   searches, takes a task, and passes the role on if more are queued. Otherwise it naps, and in
//!   between *reviews* the brisk workers: it demotes one that has stalled, and joins in if their
//!   backlog is worth another thread. Brisk workers review each other too, since there may be no lookout.
//! - An *idle* worker sleeps until it is made lookout, or retires.
//!
//! # Why no wake-up is lost
//!
//! Roles change under the roster's lock, which publishes one flag, `covered`: a new task needs no
//! signal, since a lookout will see it or since every thread is busy and the watch is set.
//!
//! - A submitter pushes, **fences**, and reads `covered`. If it is false, it summons a lookout. So does
//!   a worker that has moved a batch to its lane, since nobody could see those tasks on their way.
//! - Whoever makes `covered` false stores that, **fences**, and reads the queues. If they hold a task,
//!   it summons a lookout.
//!
//! The two fences are totally ordered, so at least one side sees the other's write. A busy worker
//! reaches the second case before it sleeps or ends, so a task that was queued while every thread was
//! busy is seen too. A napping lookout wakes by its own timeout, which bounds how long a task waits
//! behind a brisk worker that blocks: two naps.
//!
//! # Ending
//!
//! 1. [`Pool::end`] makes `submit` refuse, and the host unparks every worker.
//! 2. Workers run what is queued, and end where they would have slept. The last one says so.
//! 3. A submitter that passed the check just before step 1 finds the pool uncovered like any other,
//!    and starts a worker if none is left. An accepted task therefore always runs.

mod crew;
mod lanes;
mod pace;
mod patience;
mod roster;
#[cfg(all(test, not(loom)))]
mod tests;
mod watch;
mod worker;

use std::sync::Arc;

use crossbeam_utils::CachePadded;

use super::clock::{MICROSECOND, Nanos};
use super::sync::{AtomicBool, AtomicU64, Injector, Mutex, Ordering, fence};
use lanes::Lanes;
use roster::Roster;
pub use watch::{Stats, WATCH_PERIOD};
pub use worker::{Step, Worker};

/// The most threads that a pool may have.
pub const MAX_THREADS: u32 = 4096;

/// How a pool is set up.
#[derive(Clone, Copy, Debug)]
pub struct Config {
    /// The most threads, from 1 to [`MAX_THREADS`].
    pub threads: u32,
    /// How many threads can compute at once.
    pub cores: u32,
    /// How long an idle thread stays. `None` keeps it until the pool ends.
    pub keep_alive: Option<Nanos>,
    /// A worker that averages less than this per task is brisk.
    pub brisk_pace: Nanos,
}

impl Config {
    /// A pool that keeps its threads.
    pub fn new(threads: u32, cores: u32) -> Self {
        Self { threads, cores, keep_alive: None, brisk_pace: 10 * MICROSECOND }
    }
}

/// What the host must do next, without delay. If it cannot, it calls [`Pool::signal_failed`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub enum Signal {
    /// Unpark the thread of this slot.
    Wake(u32),
    /// Start a thread, which calls [`Pool::worker`] with this slot.
    Start(u32),
    /// Tasks are waiting for a thread: call [`Pool::watch`] after [`WATCH_PERIOD`].
    Watch,
}

/// The pool has ended, and gives the task back.
#[derive(Debug)]
pub struct Ended<T>(pub T);

/// A pool of workers for tasks of type `T`.
pub struct Pool<T> {
    config: Config,
    shared: Injector<T>,
    lanes: Lanes<T>,
    // These three are read for every task or batch, and seldom written.
    covered: AtomicBool,
    ending: AtomicBool,
    next_review: AtomicU64,
    /// Whether a worker is spinning for a task. One at a time may.
    spinning: CachePadded<AtomicBool>,
    roster: CachePadded<Mutex<Roster>>,
}

impl<T> Pool<T> {
    /// Makes a pool with no threads yet.
    ///
    /// # Panics
    /// If `config.threads` is out of range.
    pub fn new(config: Config) -> Arc<Self> {
        assert!((1..=MAX_THREADS).contains(&config.threads), "a pool cannot have {} threads", config.threads);
        Arc::new(Self {
            config,
            shared: Injector::new(),
            lanes: Lanes::new(config.threads),
            covered: AtomicBool::new(false),
            ending: AtomicBool::new(false),
            next_review: AtomicU64::new(0),
            spinning: CachePadded::new(AtomicBool::new(false)),
            roster: CachePadded::new(Mutex::new(Roster::new(config.threads))),
        })
    }

    /// Queues a task, from any thread. A worker of this pool does better to use [`Worker::submit`].
    #[inline]
    pub fn submit(&self, task: T) -> Result<Option<Signal>, Ended<T>> {
        if self.is_ending() {
            return Err(Ended(task));
        }
        self.shared.push(task);
        Ok(self.announce())
    }

    /// Refuses tasks from now on. The host then unparks every worker. Returns true if there is none,
    /// so that no [`Step::Exit`] will announce the end.
    pub fn end(&self) -> bool {
        let mut roster = self.roster.lock();
        self.ending.store(true, Ordering::Relaxed);
        roster.announce_end(self.has_tasks())
    }

    /// Whether [`Pool::end`] has been called.
    pub fn is_ending(&self) -> bool {
        self.ending.load(Ordering::Relaxed)
    }

    /// Undoes a signal that the host could not carry out, as when the system refuses a thread.
    /// The tasks stay queued. A returned [`Signal::Watch`] leads to another try; so does any later task.
    pub fn signal_failed(&self, signal: Signal) -> Option<Signal> {
        let mut roster = self.roster.lock();
        let retry = roster.undo(signal);
        self.covered.store(roster.is_covered(), Ordering::Relaxed);
        retry
    }

    /// Follows every push.
    #[inline]
    fn announce(&self) -> Option<Signal> {
        fence(Ordering::SeqCst);
        if self.covered.load(Ordering::Relaxed) { None } else { self.cover() }
    }

    #[cold]
    fn cover(&self) -> Option<Signal> {
        self.publish(&mut self.roster.lock())
    }

    /// Follows every change of the roster: publishes `covered`, and summons a lookout if tasks need one.
    fn publish(&self, roster: &mut Roster) -> Option<Signal> {
        let mut signal = None;
        if !roster.is_covered() {
            self.set_covered(false);
            fence(Ordering::SeqCst);
            if self.has_tasks() {
                signal = roster.summon();
            }
        }
        self.set_covered(roster.is_covered());
        signal
    }

    fn set_covered(&self, covered: bool) {
        // An idle store would still take the cache line from every submitter.
        if self.covered.load(Ordering::Relaxed) != covered {
            self.covered.store(covered, Ordering::Relaxed);
        }
    }

    fn has_tasks(&self) -> bool {
        !self.shared.is_empty() || self.lanes.in_use().any(|lane| !lane.tasks.is_empty())
    }
}
