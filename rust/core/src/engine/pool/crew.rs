//! Whether short tasks go faster on one core or on several.
//!
//! Tasks that share a channel or a lock can run slower on two cores than on one, since every step then
//! moves cache lines between them. Only trying tells. So the pool keeps to one way for a *term*, tries
//! the other briefly, and goes on with whichever finished more tasks. Each win doubles the term.
//! Time counts only while the choice matters.

use crate::engine::clock::{MICROSECOND, Nanos};

const TRIAL: Nanos = 1_000 * MICROSECOND;
const MIN_TERM: Nanos = 2 * TRIAL;
const MAX_TERM: Nanos = 64 * TRIAL;
/// After a change, workers need this long to join or leave.
const SETTLING: Nanos = 200 * MICROSECOND;
/// Several workers must be this much faster than one, to be worth their CPU time.
const MARGIN: f64 = 1.1;

pub(super) struct Crew {
    solo: bool,
    term: Nanos,
    /// During a trial, the tasks per nanosecond to beat.
    rival: Option<f64>,
    /// Since the last change: the time that counted, and after settling, the time and the tasks.
    elapsed: Nanos,
    timed: Nanos,
    tasks: u64,
}

impl Crew {
    pub(super) fn new() -> Self {
        Self { solo: false, term: MIN_TERM, rival: None, elapsed: 0, timed: 0, tasks: 0 }
    }

    /// Whether only one worker should be brisk.
    pub(super) fn is_solo(&self) -> bool {
        self.solo
    }

    /// Records that `tasks` were finished in `time`.
    pub(super) fn record(&mut self, tasks: u64, time: Nanos) {
        if self.elapsed >= SETTLING {
            self.timed += time;
            self.tasks += tasks;
        }
        self.elapsed += time;
        if self.timed < if self.rival.is_some() { TRIAL } else { self.term } {
            return;
        }
        let score = self.tasks as f64 / self.timed as f64 * if self.solo { MARGIN } else { 1.0 };
        *self = match self.rival {
            None => Self { solo: !self.solo, term: self.term, rival: Some(score), ..Self::new() },
            Some(rival) if score > rival => Self { solo: self.solo, ..Self::new() },
            Some(_) => Self { solo: !self.solo, term: MAX_TERM.min(self.term * 2), ..Self::new() },
        };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The share of a second spent solo, if one worker finishes 100 tasks in the time that several finish `together`.
    fn solo_share(crew: &mut Crew, together: u64) -> f64 {
        let solo = (0..10_000).filter(|_| {
            crew.record(if crew.is_solo() { 100 } else { together }, 100 * MICROSECOND);
            crew.is_solo()
        });
        solo.count() as f64 / 10_000.0
    }

    #[test]
    fn it_keeps_to_the_faster_way_and_follows_a_change() {
        let mut crew = Crew::new();
        assert!(solo_share(&mut crew, 190) < 0.03);
        assert!(solo_share(&mut crew, 60) > 0.9);
        assert!(solo_share(&mut crew, 105) > 0.97);
        assert!(solo_share(&mut crew, 190) < 0.1);
    }
}
