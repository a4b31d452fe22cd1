//! Stand-ins for crossbeam's queues, whose atomics loom cannot see.
//!
//! Items sit behind a lock that loom does not model, and their number in a release/acquire atomic
//! that it does. A reader may therefore miss a push unless a fence of the protocol rules that out.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use crossbeam_deque::Steal;

use super::{AtomicU64, Ordering};

pub(crate) type Injector<T> = Deque<T>;
pub(crate) type Stealer<T> = Deque<T>;

pub(crate) struct Deque<T>(Arc<(AtomicU64, Mutex<VecDeque<T>>)>);

impl<T> Deque<T> {
    pub(crate) fn new() -> Self {
        Self(Arc::new((AtomicU64::new(0), Mutex::default())))
    }

    pub(crate) fn new_fifo() -> Self {
        Self::new()
    }

    pub(crate) fn stealer(&self) -> Self {
        Self(self.0.clone())
    }

    pub(crate) fn push(&self, item: T) {
        self.0.1.lock().unwrap().push_back(item);
        self.0.0.fetch_add(1, Ordering::Release);
    }

    pub(crate) fn pop(&self) -> Option<T> {
        let taken = self.0.0.fetch_update(Ordering::AcqRel, Ordering::Acquire, |n| n.checked_sub(1));
        taken.ok().and_then(|_| self.0.1.lock().unwrap().pop_front())
    }

    pub(crate) fn steal(&self) -> Steal<T> {
        self.pop().map_or(Steal::Empty, Steal::Success)
    }

    /// As in crossbeam, the batch is in neither queue for a moment.
    pub(crate) fn steal_batch(&self, into: &Self) -> Steal<()> {
        let Some(first) = self.pop() else { return Steal::Empty };
        [Some(first), self.pop()].into_iter().flatten().for_each(|item| into.push(item));
        Steal::Success(())
    }

    pub(crate) fn len(&self) -> usize {
        self.0.0.load(Ordering::Acquire) as usize
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.len() == 0
    }
}
