//! Figures for operators, and the watch on a pool whose tasks are waiting for a thread.
//!
//! Tasks carry no timestamp, which would cost a clock reading each. While tasks wait, the watch notes
//! how many the pool had accepted at each tick; the oldest waiting task came before the first such
//! note that the workers have not caught up with.

use std::collections::VecDeque;

use super::roster::{Lookout, Roster};
use super::{Pool, Signal};
use crate::engine::clock::{MICROSECOND, Nanos};

/// How long after [`Signal::Watch`] the host calls [`Pool::watch`].
pub const WATCH_PERIOD: Nanos = 100_000 * MICROSECOND;
/// The most notes kept. Past it, every other one is dropped.
const MAX_NOTES: usize = 1024;

/// A pool's figures at about one moment.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stats {
    /// Workers that have started and not ended.
    pub threads: u32,
    /// Workers that are running tasks.
    pub busy: u32,
    /// Tasks waiting for a worker.
    pub queued: u64,
    /// Tasks that have run.
    pub finished: u64,
    /// How long the oldest of the queued tasks has waited at least, to within [`WATCH_PERIOD`].
    pub queue_wait: Nanos,
}

impl Stats {
    fn started(&self) -> u64 {
        self.finished + u64::from(self.busy)
    }
}

#[derive(Default)]
pub(super) struct Waiting {
    /// Tasks accepted in all, and when.
    notes: VecDeque<(u64, Nanos)>,
    /// Tasks started in all, and since when that number has stood.
    progress: Option<(u64, Nanos)>,
    stall_reported: bool,
}

impl Waiting {
    /// Returns for how long no task has started.
    fn note(&mut self, stats: &Stats, now: Nanos) -> Nanos {
        let (started, accepted) = (stats.started(), stats.started() + stats.queued);
        self.notes.retain(|&(accepted, _)| accepted > started);
        if self.notes.len() == MAX_NOTES {
            self.notes = self.notes.iter().step_by(2).copied().collect();
        }
        if self.notes.back().is_none_or(|&(noted, _)| noted < accepted) {
            self.notes.push_back((accepted, now));
        }
        if let Some((_, since)) = self.progress.filter(|&(before, _)| before == started) {
            return now.saturating_sub(since);
        }
        (self.progress, self.stall_reported) = (Some((started, now)), false);
        0
    }
}

impl<T> Pool<T> {
    /// The pool's figures.
    pub fn stats(&self, now: Nanos) -> Stats {
        self.stats_of(&self.roster.lock(), now)
    }

    /// Answers [`Signal::Watch`]. The flag is true once per stall: when tasks have waited for
    /// `stall_after` and none has started.
    pub fn watch(&self, now: Nanos, stall_after: Nanos) -> (Option<Signal>, bool) {
        let mut roster = self.roster.lock();
        (roster.watched, roster.refused) = (false, false);
        self.review(&mut roster, now);
        let stats = self.stats_of(&roster, now);
        let mut stalled = false;
        if stats.queued == 0 {
            roster.waiting = Waiting::default();
        } else if roster.waiting.note(&stats, now) >= stall_after {
            stalled = !std::mem::replace(&mut roster.waiting.stall_reported, true);
        }
        // A napping lookout may be one whose wake-up failed, and has no timeout.
        let owed = stats.queued > 0 && matches!(roster.lookout, Lookout::Napping(_));
        // If the pool's last thread was refused, no worker is left to announce its end.
        let signal = if owed || (self.is_ending() && roster.is_deserted()) { roster.summon() } else { None };
        (signal.or(self.publish(&mut roster)), stalled)
    }

    fn stats_of(&self, roster: &Roster, now: Nanos) -> Stats {
        let queued = self.shared.len() + self.lanes.in_use().map(|lane| lane.tasks.len()).sum::<usize>();
        let (threads, busy, finished) = (roster.threads, roster.busy(), self.lanes.finished());
        let stats = Stats { threads, busy, queued: queued as u64, finished, queue_wait: 0 };
        let oldest = roster.waiting.notes.iter().find(|&&(accepted, _)| queued > 0 && accepted > stats.started());
        Stats { queue_wait: oldest.map_or(0, |&(_, at)| now.saturating_sub(at)), ..stats }
    }
}
