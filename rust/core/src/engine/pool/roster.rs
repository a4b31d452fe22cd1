//! Who has which role in a pool. All of it sits behind one lock, which a brisk worker seldom takes.

use super::Signal;
use super::crew::Crew;
use super::pace::Stint;
use super::watch::Waiting;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Lookout {
    None,
    /// Awake, or signalled to wake or start.
    Searching(u32),
    Napping(u32),
}

pub(super) struct Roster {
    pub lookout: Lookout,
    /// Sleeping workers. The last to arrive is woken first, so that the others can retire.
    pub idle: Vec<u32>,
    pub brisk: Vec<Stint>,
    pub crew: Crew,
    /// How many times the proof of briskness has been doubled.
    pub distrust: u32,
    /// Workers that are running or signalled to start.
    pub threads: u32,
    max_threads: u32,
    /// Slots below `threads + vacant.len()` that have no worker.
    vacant: Vec<u32>,
    /// Whether a call of `watch` is due.
    pub watched: bool,
    /// Whether a signal failed since the last `watch`. No other is tried until the next.
    pub refused: bool,
    pub waiting: Waiting,
    end_announced: bool,
}

impl Roster {
    pub(super) fn new(max_threads: u32) -> Self {
        Self {
            lookout: Lookout::None,
            idle: Vec::new(),
            brisk: Vec::new(),
            crew: Crew::new(),
            distrust: 0,
            threads: 0,
            max_threads,
            vacant: Vec::new(),
            watched: false,
            refused: false,
            waiting: Waiting::default(),
            end_announced: false,
        }
    }

    pub(super) fn busy(&self) -> u32 {
        self.threads - self.idle.len() as u32 - u32::from(self.lookout != Lookout::None)
    }

    /// Whether a new task needs no signal.
    pub(super) fn is_covered(&self) -> bool {
        match self.lookout {
            Lookout::Searching(_) => true,
            Lookout::Napping(_) => !self.brisk.is_empty(),
            Lookout::None => self.watched && self.idle.is_empty() && !self.can_start(),
        }
    }

    /// Sets a lookout searching or, if every thread is busy, sets the watch.
    pub(super) fn summon(&mut self) -> Option<Signal> {
        let sleeper = match self.lookout {
            Lookout::Searching(_) => return None,
            Lookout::Napping(slot) => Some(slot),
            Lookout::None => self.idle.pop(),
        };
        if let Some(slot) = sleeper {
            self.lookout = Lookout::Searching(slot);
            return Some(Signal::Wake(slot));
        }
        if !self.can_start() {
            return self.set_watch();
        }
        let slot = self.vacant.pop().unwrap_or(self.threads);
        self.threads += 1;
        self.lookout = Lookout::Searching(slot);
        Some(Signal::Start(slot))
    }

    /// Takes an idle worker off the roster.
    pub(super) fn retire(&mut self, slot: u32) {
        self.idle.retain(|&idle| idle != slot);
        self.vacate(slot);
    }

    /// For a pool that is ending: returns true once, when no worker and no task is left.
    pub(super) fn announce_end(&mut self, has_tasks: bool) -> bool {
        self.threads == 0 && !has_tasks && !std::mem::replace(&mut self.end_announced, true)
    }

    pub(super) fn is_deserted(&self) -> bool {
        self.threads == 0 && !self.end_announced
    }

    pub(super) fn undo(&mut self, signal: Signal) -> Option<Signal> {
        match signal {
            Signal::Start(slot) if self.lookout == Lookout::Searching(slot) => {
                self.lookout = Lookout::None;
                self.vacate(slot);
                self.refused = true;
                // A worker may have gone idle meanwhile.
                return self.summon();
            }
            // It may have woken for another reason, so it keeps its role. Only the signal is owed again.
            Signal::Wake(slot) if self.lookout == Lookout::Searching(slot) => self.lookout = Lookout::Napping(slot),
            Signal::Watch => {
                (self.watched, self.refused) = (false, false);
                return None;
            }
            Signal::Start(_) | Signal::Wake(_) => {}
        }
        self.set_watch()
    }

    fn can_start(&self) -> bool {
        self.threads < self.max_threads && !self.refused
    }

    fn set_watch(&mut self) -> Option<Signal> {
        (!std::mem::replace(&mut self.watched, true)).then_some(Signal::Watch)
    }

    fn vacate(&mut self, slot: u32) {
        self.threads -= 1;
        self.vacant.push(slot);
    }
}
