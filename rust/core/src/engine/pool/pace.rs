//! Who counts as brisk, and when a backlog is worth another thread.
//!
//! These rules affect only speed. A wrong guess costs a needless wake-up, or a wait of two naps.

use super::lanes::Lane;
use super::roster::Roster;
use super::{Pool, Signal};
use crate::engine::clock::{MICROSECOND, Nanos};
use crate::engine::sync::Ordering::Relaxed;

/// How long the lookout sleeps between reviews.
pub(super) const NAP: Nanos = 500 * MICROSECOND;
/// The shortest time over which a pace is judged.
const REVIEW_PERIOD: Nanos = 100 * MICROSECOND;
/// A lane is stolen from only if it holds this much work. Less is cheaper to leave in its core's cache.
const WORTH_STEALING: Nanos = MICROSECOND;
/// The shared queue is worth waking a thread for only if it holds this much work.
const WORTH_WAKING: Nanos = 50 * MICROSECOND;
/// With this much work waiting, every core may help, even if one alone has lately been faster.
const OVERRULES_SOLO: Nanos = 200 * MICROSECOND;
/// The quick tasks in a row that prove a worker brisk, in a pool that has not been let down.
pub(super) const PROOF: u32 = if cfg!(loom) { 1 } else { 8 };
/// Each early stall doubles the proof, so that a pool that mixes quick and blocking tasks stops
/// relying on brisk workers. Each stint that ends well halves it.
const MAX_DISTRUST: u32 = 7;

/// One worker's time as a brisk one.
pub(super) struct Stint {
    slot: u32,
    finished_at_start: u64,
    finished_at_review: u64,
    reviewed_at: Nanos,
}

impl Roster {
    /// The quick tasks in a row that now prove a worker brisk.
    pub(super) fn proof(&self) -> u32 {
        PROOF << self.distrust
    }
}

impl<T> Lane<T> {
    pub(super) fn is_worth_stealing(&self) -> bool {
        self.time_for(self.tasks.len()) >= WORTH_STEALING
    }

    fn time_for(&self, tasks: usize) -> Nanos {
        self.pace.load(Relaxed).saturating_mul(tasks as u64)
    }
}

impl<T> Pool<T> {
    /// Makes a worker brisk, unless enough are.
    pub(super) fn promote(&self, roster: &mut Roster, slot: u32, now: Nanos) -> bool {
        if roster.brisk.len() >= self.most_brisk(roster) {
            return false;
        }
        let lane = self.lanes.get(slot);
        let finished = lane.finished.load(Relaxed);
        roster.brisk.push(Stint { slot, finished_at_start: finished, finished_at_review: finished, reviewed_at: now });
        lane.brisk.store(true, Relaxed);
        self.lanes.set_in_use(slot, true);
        true
    }

    /// Ends the stint, if any, of a worker that has run out of tasks.
    pub(super) fn end_stint(&self, roster: &mut Roster, slot: u32) {
        if let Some(position) = roster.brisk.iter().position(|stint| stint.slot == slot) {
            roster.brisk.swap_remove(position);
            roster.distrust = roster.distrust.saturating_sub(1);
            self.lanes.get(slot).brisk.store(false, Relaxed);
        }
    }

    /// A busy worker's review, if one is due. With every worker busy there is no lookout to make it.
    pub(super) fn review_in_passing(&self, now: Nanos) -> Option<Signal> {
        if !self.review_is_due(now) || !self.lanes.in_use().any(|lane| lane.brisk.load(Relaxed)) {
            return None;
        }
        let mut roster = self.roster.lock();
        self.review(&mut roster, now);
        let help = if self.needs_help(&roster) { roster.summon() } else { None };
        help.or(self.publish(&mut roster))
    }

    fn review_is_due(&self, now: Nanos) -> bool {
        now >= self.next_review.load(Relaxed)
    }

    /// Measures each brisk worker's pace, and demotes those that have stalled or slowed.
    pub(super) fn review(&self, roster: &mut Roster, now: Nanos) {
        if roster.brisk.is_empty() || !self.review_is_due(now) {
            return;
        }
        let since_last = (now + REVIEW_PERIOD).saturating_sub(self.next_review.swap(now + REVIEW_PERIOD, Relaxed));
        let mut tasks = 0;
        let Roster { brisk, distrust, .. } = roster;
        brisk.retain_mut(|stint| {
            let elapsed = now.saturating_sub(stint.reviewed_at);
            if elapsed < self.config.brisk_pace.clamp(REVIEW_PERIOD, NAP) {
                return true;
            }
            let lane = self.lanes.get(stint.slot);
            let finished = lane.finished.load(Relaxed);
            tasks += finished - stint.finished_at_review;
            let pace = elapsed.checked_div(finished - stint.finished_at_review);
            (stint.finished_at_review, stint.reviewed_at) = (finished, now);
            if let Some(pace) = pace.filter(|&pace| pace < self.config.brisk_pace) {
                lane.pace.store(pace, Relaxed);
                return true;
            }
            lane.brisk.store(false, Relaxed);
            let early = finished - stint.finished_at_start < u64::from(PROOF << MAX_DISTRUST);
            *distrust = if early { MAX_DISTRUST.min(*distrust + 1) } else { distrust.saturating_sub(1) };
            false
        });
        let choice_matters = roster.busy() > 1 || self.is_swamped(roster);
        // A longer gap was a pause, not a pace.
        if choice_matters && since_last < 2 * NAP && !self.is_overloaded(roster) {
            roster.crew.record(tasks, since_last);
        }
        let most = self.most_brisk(roster).min(roster.brisk.len());
        for stint in roster.brisk.drain(most..) {
            self.lanes.get(stint.slot).brisk.store(false, Relaxed);
        }
    }

    /// Whether there are tasks that should not be left to the brisk workers.
    pub(super) fn needs_help(&self, roster: &Roster) -> bool {
        roster.brisk.len() < self.most_brisk(roster)
            && (self.is_swamped(roster) || self.lanes.stalled().any(|lane| !lane.tasks.is_empty()))
    }

    fn most_brisk(&self, roster: &Roster) -> usize {
        if roster.crew.is_solo() && !self.is_overloaded(roster) { 1 } else { self.config.cores as usize }
    }

    fn is_swamped(&self, roster: &Roster) -> bool {
        let mut lanes = roster.brisk.iter().map(|stint| self.lanes.get(stint.slot));
        lanes.any(|lane| lane.is_worth_stealing() || lane.time_for(self.shared.len()) >= WORTH_WAKING)
    }

    fn is_overloaded(&self, roster: &Roster) -> bool {
        let mut lanes = roster.brisk.iter().map(|stint| self.lanes.get(stint.slot));
        lanes.any(|lane| lane.time_for(lane.tasks.len() + self.shared.len()) >= OVERRULES_SOLO)
    }
}
