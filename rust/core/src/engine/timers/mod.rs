//! Timers: sharded wheels, and the schedule of the one thread that keeps time.
//!
//! The keeper loops over [`Timers::expire`] for each shard, then [`Timers::plan`], and sleeps as told.
//!
//! # Why no timer is missed
//!
//! `plan` first resets `planned` to "never", then reads each wheel under its lock, and lowers
//! `planned` to the earliest deadline. `add` inserts under a wheel's lock and then reads `planned`.
//! If `plan` takes that lock second, it sees the timer. If it takes it first, `add` sees the reset or
//! a later value, and wakes the keeper unless it already plans to wake in time.
//!
//! The system may refuse the keeper's thread, so nobody relies on one that has yet to call `plan`.
//! Until then `planned` stays at "never", and every `add` tells its own caller to see to the start.
//!
//! # Why the keeper is quiet
//!
//! Cancelling does not wake it, so a stream of timeouts that never fire costs one wake-up per timeout
//! length. It sleeps past `keep_alive` only after one undisturbed sleep of that length. Only then is
//! it woken when a shard empties, so that a cancelled long timer does not keep its thread.

mod wheel;

use crossbeam_utils::CachePadded;

use super::clock::Nanos;
use super::sync::{AtomicBool, AtomicU64, Mutex, Ordering::Relaxed};
use wheel::Wheel;

/// The most timers that one shard holds at once.
pub const MAX_TIMERS_PER_SHARD: usize = 1 << 25;
const NEVER: Nanos = Nanos::MAX;

/// What the host must do to the keeper's thread.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rouse {
    /// Unpark it.
    Wake,
    /// Start one, unless one has started that has not been told to retire. If that fails, cancel the timer.
    Start,
}

/// A shard has [`MAX_TIMERS_PER_SHARD`] timers.
#[derive(Debug)]
pub struct Full;

#[derive(Default)]
struct Keeper {
    running: bool,
    /// When it last had a timer to fire, or was roused.
    active_at: Option<Nanos>,
}

/// Timers, each named by its shard and a small key that is reused once it has fired or been cancelled.
pub struct Timers {
    shards: Box<[CachePadded<Mutex<Wheel>>]>,
    /// The keeper wakes by this time, or is awake. It changes only under the keeper's lock.
    planned: AtomicU64,
    long_sleep: AtomicBool,
    keeper: CachePadded<Mutex<Keeper>>,
    keep_alive: Nanos,
}

impl Timers {
    /// The keeper retires after `keep_alive` with nothing to do.
    pub fn new(shards: usize, keep_alive: Nanos) -> Self {
        Self {
            shards: (0..shards).map(|_| CachePadded::new(Mutex::new(Wheel::new()))).collect(),
            planned: AtomicU64::new(NEVER),
            long_sleep: AtomicBool::new(false),
            keeper: CachePadded::default(),
            keep_alive,
        }
    }

    /// Adds a timer that is due `delay` after `now`, and returns its key.
    pub fn add(&self, shard: usize, now: Nanos, delay: Nanos) -> Result<(u32, Option<Rouse>), Full> {
        let mut wheel = self.shards[shard].lock();
        if wheel.len() == MAX_TIMERS_PER_SHARD {
            return Err(Full);
        }
        let (key, due) = wheel.add(now, now.saturating_add(delay));
        drop(wheel);
        Ok((key, (due < self.planned.load(Relaxed)).then(|| self.rouse(due))))
    }

    /// Frees a timer that has not fired.
    pub fn cancel(&self, shard: usize, key: u32) -> Option<Rouse> {
        let mut wheel = self.shards[shard].lock();
        let emptied = wheel.remove(key) && wheel.len() == 0;
        drop(wheel);
        let needless = emptied && self.long_sleep.load(Relaxed) && self.long_sleep.swap(false, Relaxed);
        needless.then(|| self.rouse(NEVER)).filter(|&rouse| rouse == Rouse::Wake)
    }

    /// Frees the shard's timers that are due, up to the size of `keys`, and returns how many it wrote.
    pub fn expire(&self, shard: usize, now: Nanos, keys: &mut [u32]) -> usize {
        let mut wheel = self.shards[shard].lock();
        let count = keys.iter_mut().map_while(|key| wheel.pop_due(now).map(|due| *key = due)).count();
        drop(wheel);
        if count > 0 {
            self.keeper.lock().active_at = None;
        }
        count
    }

    /// How long the keeper sleeps, unless roused. `None` retires it.
    pub fn plan(&self, now: Nanos) -> Option<Nanos> {
        let mut keeper = self.keeper.lock();
        let quiet_at = keeper.active_at.get_or_insert(now).saturating_add(self.keep_alive).min(NEVER - 1);
        let quiet = now >= quiet_at;
        self.long_sleep.store(quiet, Relaxed);
        self.planned.store(NEVER, Relaxed);
        let earliest = self.shards.iter().filter_map(|wheel| wheel.lock().earliest()).min();
        let Some(wake_at) = earliest.into_iter().chain((!quiet).then_some(quiet_at)).min() else {
            self.long_sleep.store(false, Relaxed);
            keeper.running = false;
            return None;
        };
        keeper.running = true;
        self.planned.store(wake_at, Relaxed);
        Some(wake_at.saturating_sub(now))
    }

    /// How many timers there are.
    pub fn live(&self) -> usize {
        self.shards.iter().map(|wheel| wheel.lock().len()).sum()
    }

    fn rouse(&self, by: Nanos) -> Rouse {
        let mut keeper = self.keeper.lock();
        keeper.active_at = None;
        if !keeper.running {
            return Rouse::Start;
        }
        self.planned.fetch_min(by, Relaxed);
        Rouse::Wake
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::*;

    const TICK: Nanos = 1 << 14;

    #[test]
    fn only_a_sooner_timer_rouses_the_keeper_which_retires_when_idle() {
        let timers = Timers::new(2, 100 * TICK);
        let (first, rouse) = timers.add(0, 0, 10 * TICK).unwrap();
        assert_eq!((rouse, timers.plan(0)), (Some(Rouse::Start), Some(10 * TICK)));
        let (later, rouse) = timers.add(1, 0, 20 * TICK).unwrap();
        assert_eq!((rouse, timers.cancel(1, later), timers.cancel(0, first)), (None, None, None));
        assert_eq!(timers.add(1, 0, 5 * TICK).unwrap().1, Some(Rouse::Wake));
        assert_eq!(timers.expire(1, 5 * TICK - 1, &mut [0; 4]), 0);
        assert_eq!(timers.expire(1, 5 * TICK, &mut [0; 4]), 1);
        assert_eq!(timers.plan(5 * TICK), Some(100 * TICK));
        assert_eq!(timers.plan(105 * TICK), None);
        assert_eq!(timers.add(0, 200 * TICK, Nanos::MAX).unwrap().1, Some(Rouse::Start));
    }

    #[test]
    fn a_cancelled_long_timer_does_not_keep_the_thread() {
        let timers = Timers::new(1, 100 * TICK);
        let (key, _) = timers.add(0, 0, 9_000 * TICK).unwrap();
        assert_eq!(timers.plan(0), Some(100 * TICK));
        assert_eq!(timers.plan(100 * TICK), Some(8_900 * TICK));
        assert_eq!(timers.cancel(0, key), Some(Rouse::Wake));
        assert_eq!(timers.plan(200 * TICK), Some(100 * TICK));
        assert_eq!(timers.plan(300 * TICK), None);
    }
}
