//! One worker's side of the scheduler: where its next task comes from.

mod resting;

use std::sync::Arc;

use crossbeam_deque::Steal;

use super::lanes::Lane;
use super::pace::PROOF;
use super::patience::Patience;
use super::{Ended, Pool, Signal};
use crate::engine::clock::{self, Nanos};
use crate::engine::sync::{Deque, Ordering::Relaxed};

/// A brisk worker looks beyond its lane after this many tasks.
const CHECKPOINT: u64 = 32;

/// What a worker's thread does next. After anything but `Exit` it calls [`Worker::next`] again.
#[derive(Debug, PartialEq, Eq)]
#[must_use]
pub enum Step<T> {
    /// Run this task.
    Run(T),
    /// Carry out this signal.
    Signal(Signal),
    /// Park, for at most this long. Waking early is harmless.
    Sleep(Option<Nanos>),
    /// End the thread. `last` is true for the one worker that ends the pool.
    Exit {
        /// Whether the pool has now ended.
        last: bool,
    },
}

enum Activity<T> {
    /// It is running a task.
    Running,
    /// It took this task, and is passing on a signal first.
    Holding(T),
    /// It is working, between two tasks.
    Between,
    /// It is the lookout, or idle since this time. Only the roster knows which.
    Resting(Nanos),
    Retired {
        last: bool,
    },
}

/// The scheduler's state for one thread of a pool.
pub struct Worker<T> {
    pool: Arc<Pool<T>>,
    slot: u32,
    lane: Arc<Lane<T>>,
    own: Deque<T>,
    lane_in_use: bool,
    activity: Activity<T>,
    finished: u64,
    /// Quick tasks in a row, how many it last knew to be needed, and when it last asked for a task.
    streak: u32,
    proof: u32,
    asked_at: Nanos,
    patience: Patience,
}

impl<T> Pool<T> {
    /// The worker for a [`Signal::Start`]. Returns `None` if the slot has one.
    pub fn worker(self: &Arc<Self>, slot: u32) -> Option<Worker<T>> {
        let lane = Arc::clone(self.lanes.get(slot));
        let own = lane.unclaimed.lock().take()?;
        Some(Worker {
            pool: Arc::clone(self),
            slot,
            finished: lane.finished.load(Relaxed),
            lane,
            own,
            lane_in_use: false,
            activity: Activity::Resting(0),
            streak: 0,
            proof: PROOF,
            asked_at: 0,
            patience: Patience::default(),
        })
    }
}

impl<T> Worker<T> {
    /// Queues a task that this worker's current task made.
    #[inline]
    pub fn submit(&self, task: T) -> Result<Option<Signal>, Ended<T>> {
        if self.pool.is_ending() { Err(Ended(task)) } else { Ok(self.enqueue(task)) }
    }

    /// As [`Worker::next`], but first queues again the task that has just run, even if the pool is ending.
    #[inline]
    pub fn next_after_yield(&mut self, task: T) -> Step<T> {
        if !self.is_brisk() && !self.pool.has_tasks() {
            // There is nothing to yield to, and queueing the task would wake a worker to take it.
            self.count_finished();
            return Step::Run(task);
        }
        self.enqueue(task).map_or_else(|| self.next(), Step::Signal)
    }

    /// Decides what the thread does next. It may spin for up to 50 µs, and never blocks.
    #[inline(always)]
    #[expect(clippy::should_implement_trait, reason = "steps never run out, so this is no iterator")]
    pub fn next(&mut self) -> Step<T> {
        if let Activity::Running = self.activity {
            self.count_finished();
            if !self.finished.is_multiple_of(CHECKPOINT)
                && self.is_brisk()
                && let Some(task) = self.own.pop()
            {
                return Step::Run(task);
            }
        }
        let step = self.decide();
        if let Step::Run(_) = step {
            self.activity = Activity::Running;
        }
        step
    }

    #[inline(always)]
    fn enqueue(&self, task: T) -> Option<Signal> {
        let pool = &*self.pool;
        // A lone worker keeps strict order: its lane is always older than the shared queue.
        if self.is_brisk() && (pool.config.threads > 1 || pool.shared.is_empty()) {
            self.own.push(task);
        } else {
            pool.shared.push(task);
        }
        pool.announce()
    }

    fn count_finished(&mut self) {
        self.finished += 1;
        self.lane.finished.store(self.finished, Relaxed);
    }

    fn is_brisk(&self) -> bool {
        self.lane_in_use && self.lane.brisk.load(Relaxed)
    }

    #[inline(never)]
    fn decide(&mut self) -> Step<T> {
        match std::mem::replace(&mut self.activity, Activity::Between) {
            Activity::Running if self.is_brisk() => self.checkpoint().map_or_else(|| self.work(), Step::Signal),
            Activity::Running => self.prove().unwrap_or_else(|| self.work()),
            Activity::Between => self.work(),
            Activity::Holding(task) => Step::Run(task),
            Activity::Resting(since) => self.rest(Some(since), true),
            Activity::Retired { last } => {
                self.activity = Activity::Retired { last };
                Step::Exit { last }
            }
        }
    }

    /// Every so often, a brisk worker reviews the pool and lets tasks from elsewhere into its lane.
    fn checkpoint(&mut self) -> Option<Signal> {
        if !self.finished.is_multiple_of(CHECKPOINT) {
            return None;
        }
        let (pool, now) = (&*self.pool, clock::now());
        if !self.own.is_empty() {
            self.refill();
        }
        pool.review_in_passing(now)
    }

    /// Times a worker that is not brisk, and promotes it, or rests it if enough others are.
    fn prove(&mut self) -> Option<Step<T>> {
        let (pool, now) = (&*self.pool, clock::now());
        let quick = now.saturating_sub(std::mem::replace(&mut self.asked_at, now)) < pool.config.brisk_pace;
        self.streak = if quick { self.streak.saturating_add(1) } else { 0 };
        if self.streak < self.proof {
            return pool.review_in_passing(now).map(Step::Signal);
        }
        let mut roster = pool.roster.lock();
        self.proof = roster.proof();
        if self.streak < self.proof {
            return None;
        }
        self.streak = 0;
        pool.review(&mut roster, now);
        let promoted = pool.promote(&mut roster, self.slot, now);
        self.lane_in_use |= promoted;
        let signal = pool.publish(&mut roster);
        drop(roster);
        signal.map(Step::Signal).or_else(|| (!promoted && self.own.is_empty()).then(|| self.rest(None, false)))
    }

    fn work(&mut self) -> Step<T> {
        let task = match self.find() {
            Some(task) => task,
            None if !self.is_brisk() => return self.rest(None, true),
            None => match self.spin() {
                Some(task) => task,
                None => return self.rest(None, false),
            },
        };
        // A batch is in no queue while it moves to the lane, so its arrival counts as a push.
        let signal = if self.own.is_empty() { None } else { self.pool.announce() };
        self.run_after(signal, task)
    }

    fn run_after(&mut self, signal: Option<Signal>, task: T) -> Step<T> {
        let Some(signal) = signal else { return Step::Run(task) };
        self.activity = Activity::Holding(task);
        Step::Signal(signal)
    }

    /// Takes a task: its own first, then one that waits behind a stalled worker, then the oldest
    /// shared one, then one from a brisk worker that has plenty.
    fn find(&mut self) -> Option<T> {
        if let Some(task) = self.own.pop() {
            return Some(task);
        }
        let brisk = self.is_brisk();
        if self.lane_in_use && !brisk {
            self.leave_lane();
        }
        let pool = &*self.pool;
        let mut plentiful = pool.lanes.in_use().filter(|lane| lane.is_worth_stealing());
        if brisk {
            self.patience.gather(pool);
            let found = self.refill() || plentiful.any(|lane| retry(|| lane.tasks.steal_batch(&self.own)).is_some());
            self.patience.took(self.own.len());
            return found.then(|| self.own.pop()).flatten();
        }
        let steal = |lane: &Lane<T>| retry(|| lane.tasks.steal());
        pool.lanes
            .stalled()
            .find_map(steal)
            .or_else(|| retry(|| pool.shared.steal()))
            .or_else(|| plentiful.find_map(steal))
    }

    fn refill(&self) -> bool {
        let mut stalled = self.pool.lanes.stalled().filter(|lane| !std::ptr::eq(*lane, &*self.lane));
        stalled.any(|lane| retry(|| lane.tasks.steal_batch(&self.own)).is_some())
            || retry(|| self.pool.shared.steal_batch(&self.own)).is_some()
    }

    fn leave_lane(&mut self) {
        self.lane_in_use = false;
        self.pool.lanes.set_in_use(self.slot, false);
    }

    fn spin(&mut self) -> Option<T> {
        let mut spin = self.patience.begin_spin(&self.pool)?;
        let mut task = None;
        while task.is_none() && spin.pause(&self.pool) {
            task = self.find();
        }
        self.patience.end_spin(&self.pool, spin, task.is_some());
        task
    }
}

fn retry<T>(mut steal: impl FnMut() -> Steal<T>) -> Option<T> {
    loop {
        match steal() {
            Steal::Success(task) => return Some(task),
            Steal::Empty => return None,
            Steal::Retry => std::hint::spin_loop(),
        }
    }
}

#[cfg(all(test, not(loom)))]
impl<T> Worker<T> {
    /// Turns the lookout into a worker that is running a task.
    pub(super) fn running(self) -> Self {
        self.pool.roster.lock().lookout = super::roster::Lookout::None;
        Self { activity: Activity::Running, ..self }
    }
}
