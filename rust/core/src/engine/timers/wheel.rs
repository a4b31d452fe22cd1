//! A hierarchical timing wheel: constant-time add and cancel, with no upper bound on a deadline.
//!
//! Time is counted in ticks of 16 µs, written as base-64 digits. A timer sits at the level of the
//! highest digit in which its tick differs from the wheel's `cursor`, in the bucket for its own digit.
//! The lowest bucket in use therefore holds the earliest timer. When time reaches a bucket above
//! level 0, its timers move down. Buckets keep their order, so equal deadlines fire as they were added.

use std::num::NonZeroU64;

use crate::engine::arena::Arena;
use crate::engine::clock::Nanos;

const TICK_BITS: u32 = 14;
const DIGIT_BITS: u32 = 6;
const WIDTH: usize = 1 << DIGIT_BITS;
const LEVELS: usize = (Nanos::BITS - TICK_BITS) as usize / DIGIT_BITS as usize + 1;
/// Marks a link as naming a bucket, which closes its ring of timers.
const BUCKET: u32 = 1 << 31;

#[derive(Clone, Copy)]
struct Links {
    previous: u32,
    next: u32,
}

struct Timer {
    /// Non-zero so that a vacant entry needs no tag, and a timer takes 16 bytes.
    tick: NonZeroU64,
    links: Links,
}

struct Bucket {
    links: Links,
    /// No timer here is due before this tick. Cancelling leaves it as it is.
    earliest: u64,
}

pub(super) struct Wheel {
    timers: Arena<Timer>,
    buckets: Vec<Bucket>,
    in_use: [u64; LEVELS],
    cursor: u64,
}

impl Wheel {
    pub(super) fn new() -> Self {
        let empty = |number| Bucket { links: Links { previous: BUCKET | number, next: BUCKET | number }, earliest: 0 };
        let buckets = (0..(LEVELS * WIDTH) as u32).map(empty).collect();
        Self { timers: Arena::new(), buckets, in_use: [0; LEVELS], cursor: 0 }
    }

    pub(super) fn len(&self) -> usize {
        self.timers.len()
    }

    /// Adds a timer. Returns its key, and the time from which it is due.
    pub(super) fn add(&mut self, now: Nanos, deadline: Nanos) -> (u32, Nanos) {
        if self.len() == 0 {
            self.cursor = now >> TICK_BITS;
        }
        let tick = NonZeroU64::new(deadline.div_ceil(1 << TICK_BITS).max(self.cursor)).unwrap_or(NonZeroU64::MIN);
        let key = self.timers.insert(Timer { tick, links: Links { previous: 0, next: 0 } });
        self.link(key);
        (key, time_of(tick.get()))
    }

    /// Frees a timer. Returns false if there is none with this key.
    pub(super) fn remove(&mut self, key: u32) -> bool {
        self.timers.remove(key).map(|timer| self.unlink(timer.links)).is_some()
    }

    /// Frees and returns the earliest timer that is due at `now`.
    pub(super) fn pop_due(&mut self, now: Nanos) -> Option<u32> {
        loop {
            let number = self.first_bucket().filter(|&number| self.buckets[number].earliest <= now >> TICK_BITS)?;
            if number < WIDTH {
                let key = self.buckets[number].links.next;
                self.remove(key);
                return Some(key);
            }
            self.cursor = self.buckets[number].earliest;
            while let key @ ..BUCKET = self.buckets[number].links.next {
                self.unlink(self.timers[key].links);
                self.link(key);
            }
        }
    }

    /// A time before which nothing is due, if there are timers.
    pub(super) fn earliest(&self) -> Option<Nanos> {
        self.first_bucket().map(|number| time_of(self.buckets[number].earliest))
    }

    fn first_bucket(&self) -> Option<usize> {
        let level = self.in_use.iter().position(|&buckets| buckets != 0)?;
        Some(level * WIDTH + self.in_use[level].trailing_zeros() as usize)
    }

    fn link(&mut self, key: u32) {
        let tick = self.timers[key].tick.get();
        let level = ((tick ^ self.cursor) | 1).ilog2() / DIGIT_BITS;
        let digit = (tick >> (level * DIGIT_BITS)) as usize % WIDTH;
        let number = level as usize * WIDTH + digit;
        let bucket = &mut self.buckets[number];
        let previous = std::mem::replace(&mut bucket.links.previous, key);
        bucket.earliest = if previous >= BUCKET { tick } else { bucket.earliest.min(tick) };
        self.in_use[level as usize] |= 1 << digit;
        self.links(previous).next = key;
        self.timers[key].links = Links { previous, next: BUCKET | number as u32 };
    }

    fn unlink(&mut self, Links { previous, next }: Links) {
        self.links(previous).next = next;
        self.links(next).previous = previous;
        if previous == next {
            let number = (next - BUCKET) as usize;
            self.in_use[number / WIDTH] &= !(1 << (number % WIDTH));
        }
    }

    fn links(&mut self, link: u32) -> &mut Links {
        match link.checked_sub(BUCKET) {
            Some(number) => &mut self.buckets[number as usize].links,
            None => &mut self.timers[link].links,
        }
    }
}

/// When a tick begins. `Nanos::MAX` is left free to mean "no timer".
fn time_of(tick: u64) -> Nanos {
    tick.saturating_mul(1 << TICK_BITS).min(Nanos::MAX - 1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_timer_of_any_length_fires_at_its_tick_and_not_before() {
        for bits in 0..62 {
            let mut wheel = Wheel::new();
            let deadline = 12_345 + (3 << bits);
            let (key, due) = wheel.add(12_345, deadline);
            assert!((deadline..deadline + (1 << TICK_BITS)).contains(&due));
            assert_eq!(wheel.earliest(), Some(due));
            assert_eq!(wheel.pop_due(due - 1), None);
            assert_eq!(wheel.pop_due(due), Some(key));
            assert_eq!((wheel.len(), wheel.earliest()), (0, None));
        }
    }

    #[test]
    fn timers_fire_by_deadline_then_by_age_and_cancelled_ones_never() {
        let mut wheel = Wheel::new();
        let keys = [9, 1, 9, Nanos::MAX, 5, 9].map(|n| wheel.add(0, n.saturating_mul(1_000_000_000)).0);
        assert!(wheel.remove(keys[1]) && !wheel.remove(keys[1]));
        let fired: Vec<_> = std::iter::from_fn(|| wheel.pop_due(Nanos::MAX)).collect();
        assert_eq!(fired, [keys[4], keys[0], keys[2], keys[5]]);
    }
}
