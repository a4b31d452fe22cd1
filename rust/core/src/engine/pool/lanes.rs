//! What each worker shows to the others: its own queue, and how it is getting on.

use std::sync::{Arc, OnceLock};

use crossbeam_utils::CachePadded;

use crate::engine::sync::{AtomicBool, AtomicU64, Deque, Mutex, Ordering, Stealer};

pub(super) struct Lane<T> {
    pub tasks: Stealer<T>,
    /// Nanoseconds per task at the last review.
    pub pace: AtomicU64,
    /// Changes only under the roster's lock.
    pub brisk: AtomicBool,
    /// Tasks finished in this slot. Only its worker writes it.
    pub finished: CachePadded<AtomicU64>,
    /// The owner's end of `tasks`, while the slot has no worker.
    pub unclaimed: Mutex<Option<Deque<T>>>,
}

/// A pool's lanes by slot, each made when its first worker starts.
pub(super) struct Lanes<T> {
    slots: Box<[OnceLock<Arc<Lane<T>>>]>,
    /// One bit for each lane that may hold tasks, so that a search does not grow with the pool.
    /// The owner sets it before its first push, and clears it when the lane is empty.
    in_use: Box<[AtomicU64]>,
}

impl<T> Lanes<T> {
    pub(super) fn new(slots: u32) -> Self {
        Self {
            slots: (0..slots).map(|_| OnceLock::new()).collect(),
            in_use: (0..slots.div_ceil(u64::BITS)).map(|_| AtomicU64::new(0)).collect(),
        }
    }

    pub(super) fn get(&self, slot: u32) -> &Arc<Lane<T>> {
        self.slots[slot as usize].get_or_init(|| {
            let deque = Deque::new_fifo();
            Arc::new(Lane {
                tasks: deque.stealer(),
                pace: AtomicU64::new(0),
                brisk: AtomicBool::new(false),
                finished: CachePadded::new(AtomicU64::new(0)),
                unclaimed: Mutex::new(Some(deque)),
            })
        })
    }

    pub(super) fn set_in_use(&self, slot: u32, in_use: bool) {
        let (word, bit) = (&self.in_use[(slot / u64::BITS) as usize], 1 << (slot % u64::BITS));
        if in_use {
            word.fetch_or(bit, Ordering::Release);
        } else {
            word.fetch_and(!bit, Ordering::Release);
        }
    }

    pub(super) fn in_use(&self) -> impl Iterator<Item = &Lane<T>> {
        self.in_use.iter().zip((0..).step_by(u64::BITS as usize)).flat_map(move |(word, first): (_, u32)| {
            let mut bits = word.load(Ordering::Acquire);
            std::iter::from_fn(move || {
                let bit = (bits != 0).then(|| bits.trailing_zeros())?;
                bits &= bits - 1;
                Some(&**self.get(first + bit))
            })
        })
    }

    /// The lanes whose workers were demoted, and may be blocked with tasks behind them.
    pub(super) fn stalled(&self) -> impl Iterator<Item = &Lane<T>> {
        self.in_use().filter(|lane| !lane.brisk.load(Ordering::Relaxed))
    }

    pub(super) fn finished(&self) -> u64 {
        self.slots.iter().filter_map(OnceLock::get).map(|lane| lane.finished.load(Ordering::Relaxed)).sum()
    }
}
