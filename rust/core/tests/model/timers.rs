//! The model is a list of deadlines. The test plays the keeper, and holds it to its plan.

use ironscope::engine::clock::Nanos;
use ironscope::engine::timers::{Rouse, Timers};
use proptest::prelude::*;
use proptest::sample::Index;

const SHARDS: usize = 2;
/// The most that a timer may be late.
const TICK: Nanos = 1 << 14;

#[derive(Clone, Debug)]
enum Op {
    Add {
        shard: usize,
        delay: Nanos,
        copies: usize,
    },
    Cancel(Index),
    Pass(Nanos),
    /// Time passes until the keeper wakes.
    Sleep,
}

/// As likely to be microseconds as years.
fn length(bits: u32) -> impl Strategy<Value = Nanos> {
    (any::<Nanos>(), Nanos::BITS - bits..Nanos::BITS).prop_map(|(value, shift)| value >> shift)
}

fn op() -> impl Strategy<Value = Op> {
    let delay = prop_oneof![9 => length(64), 1 => Just(Nanos::MAX)];
    let copies = prop_oneof![30 => Just(1), 1 => 2..300usize];
    prop_oneof![
        4 => (0..SHARDS, delay, copies).prop_map(|(shard, delay, copies)| Op::Add { shard, delay, copies }),
        2 => any::<Index>().prop_map(Op::Cancel),
        2 => length(50).prop_map(Op::Pass),
        2 => Just(Op::Sleep),
    ]
}

struct Timer {
    shard: usize,
    key: u32,
    deadline: Nanos,
}

struct World {
    timers: Timers,
    /// In the order in which they were added.
    live: Vec<Timer>,
    now: Nanos,
    /// `None` while there is no keeper.
    wakes_at: Option<Nanos>,
}

impl World {
    fn apply(&mut self, op: Op) {
        match op {
            Op::Add { shard, delay, copies } => (0..copies).for_each(|_| self.add(shard, delay)),
            Op::Cancel(_) if self.live.is_empty() => {}
            Op::Cancel(which) => {
                let timer = self.live.remove(which.index(self.live.len()));
                self.rouse(self.timers.cancel(timer.shard, timer.key));
            }
            Op::Pass(time) => self.now += time,
            Op::Sleep => self.now = self.wakes_at.filter(|&time| time < 1 << 63).unwrap_or(0).max(self.now),
        }
        if self.wakes_at.is_some_and(|time| time <= self.now) {
            self.keep_time();
        }
        assert_eq!(self.timers.live(), self.live.len());
        if let Some(earliest) = self.live.iter().map(|timer| timer.deadline).min() {
            assert!(self.wakes_at.expect("a keeper") <= earliest.saturating_add(TICK), "the keeper oversleeps");
        }
    }

    fn add(&mut self, shard: usize, delay: Nanos) {
        let (key, rouse) = self.timers.add(shard, self.now, delay).unwrap();
        assert!(self.live.iter().all(|timer| (timer.shard, timer.key) != (shard, key)), "a key is in use twice");
        self.live.push(Timer { shard, key, deadline: self.now.saturating_add(delay) });
        self.rouse(rouse);
    }

    fn rouse(&mut self, rouse: Option<Rouse>) {
        if let Some(rouse) = rouse {
            assert_eq!(rouse == Rouse::Wake, self.wakes_at.is_some());
            self.keep_time();
        }
    }

    fn keep_time(&mut self) {
        for shard in 0..SHARDS {
            let mut keys = [0];
            while self.timers.expire(shard, self.now, &mut keys) == 1 {
                let in_shard = self.live.iter().enumerate().filter(|(_, timer)| timer.shard == shard);
                let first = in_shard.min_by_key(|(_, timer)| timer.deadline.div_ceil(TICK).max(1));
                let timer = self.live.remove(first.expect("a timer").0);
                assert_eq!(keys, [timer.key], "timers fire by tick, and then by age");
                assert!(timer.deadline <= self.now, "a timer fired early");
            }
        }
        assert!(self.live.iter().all(|timer| timer.deadline.saturating_add(TICK) > self.now), "a timer was missed");
        self.wakes_at = self.timers.plan(self.now).map(|sleep| self.now + sleep);
        assert_ne!(self.wakes_at, Some(self.now), "the keeper spins");
    }
}

proptest! {
    #![proptest_config(crate::config())]

    #[test]
    fn timers_fire_once_in_order_and_on_time(ops in prop::collection::vec(op(), 0..80)) {
        let mut world = World { timers: Timers::new(SHARDS, 1 << 33), live: Vec::new(), now: 0, wakes_at: None };
        ops.into_iter().for_each(|op| world.apply(op));
    }
}
