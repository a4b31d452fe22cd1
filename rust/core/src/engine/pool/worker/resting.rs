//! What a worker does without a task: it serves as the lookout, sleeps, or retires.

use std::sync::Arc;

use super::{Activity, Step, Worker};
use crate::engine::clock::{self, Nanos};
use crate::engine::pool::pace::{NAP, PROOF};
use crate::engine::pool::roster::{Lookout, Roster};
use crate::engine::sync::Deque;

impl<T> Worker<T> {
    /// The way of a worker with no task. `idle_since` is `None` if it comes from working, with its lane empty.
    pub(super) fn rest(&mut self, idle_since: Option<Nanos>, mut may_spin: bool) -> Step<T> {
        let (pool, me) = (Arc::clone(&self.pool), self.slot);
        let mut roster = pool.roster.lock();
        let mut now = clock::now();
        let mut idle_since = idle_since.unwrap_or_else(|| {
            pool.end_stint(&mut roster, me);
            if self.lane_in_use {
                self.leave_lane();
            }
            match roster.lookout {
                Lookout::None => roster.lookout = Lookout::Searching(me),
                _ => roster.idle.push(me),
            }
            now
        });
        self.proof = roster.proof();
        while roster.lookout == Lookout::Searching(me) || roster.lookout == Lookout::Napping(me) {
            roster.lookout = Lookout::Searching(me);
            pool.review(&mut roster, now);
            let alone = roster.brisk.is_empty();
            if alone || pool.needs_help(&roster) {
                pool.set_covered(true);
                drop(roster);
                let task = self.find().or_else(|| (alone && std::mem::take(&mut may_spin)).then(|| self.spin())?);
                roster = pool.roster.lock();
                if let Some(task) = task {
                    return self.resume_work(&mut roster, task, idle_since < now);
                }
                now = clock::now();
            }
            idle_since = now;
            if !roster.brisk.is_empty() {
                roster.lookout = Lookout::Napping(me);
                pool.set_covered(true);
                self.activity = Activity::Resting(idle_since);
                return Step::Sleep(Some(NAP));
            }
            roster.lookout = Lookout::None;
            roster.idle.push(me);
            // If a task slipped in, this summons the newest idle worker: this one.
            let _ = pool.publish(&mut roster);
        }
        self.activity = Activity::Resting(idle_since);
        self.sleep_or_retire(&mut roster, now.saturating_sub(idle_since))
    }

    /// Gives up the lookout's role for `task`.
    fn resume_work(&mut self, roster: &mut Roster, task: T, slept: bool) -> Step<T> {
        if slept {
            // A streak outlasts a sleep, but each burst must show itself quick again.
            self.streak = self.streak.min(self.proof - PROOF);
            self.asked_at = clock::now();
        }
        roster.lookout = Lookout::None;
        self.run_after(self.pool.publish(roster), task)
    }

    fn sleep_or_retire(&mut self, roster: &mut Roster, idle_for: Nanos) -> Step<T> {
        let pool = &*self.pool;
        if let Some(signal) = pool.publish(roster) {
            return Step::Signal(signal);
        }
        let time_left = pool.config.keep_alive.map(|keep_alive| keep_alive.saturating_sub(idle_for));
        if time_left != Some(0) && !pool.is_ending() {
            return Step::Sleep(time_left);
        }
        *self.lane.unclaimed.lock() = Some(std::mem::replace(&mut self.own, Deque::new_fifo()));
        roster.retire(self.slot);
        let last = pool.is_ending() && roster.announce_end(pool.has_tasks());
        self.activity = Activity::Retired { last };
        pool.publish(roster).map_or(Step::Exit { last }, Step::Signal)
    }
}
