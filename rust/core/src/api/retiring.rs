//! Takes a scope's finished tasks out of the tree in batches.
//!
//! A task that had no children and did not fail has nothing to wait for, and nothing to pass on. It
//! only leaves its id here, which spares it a lock and several cache lines that all the scope's tasks
//! share. The tree must catch up before anyone can miss the scope's end: so from the moment that the
//! scope is *awaited*, the last task to finish empties the batch.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crossbeam_utils::CachePadded;

use super::node::{Node, Tree};
use crate::engine::sync::Mutex;
use crate::engine::tree::NodeId;

/// Whoever starts tasks empties the batch this often, as it has the tree in its cache.
const SWEEP_EVERY: u64 = 32;
/// A finishing task empties a batch of this size.
const MAX_BATCH: usize = 256;

/// How soon the tree must hear of finished tasks. It only ever rises.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Urgency {
    #[default]
    None,
    /// When all have finished: the scope is awaited.
    AtTheLast,
    /// At once: one of the tasks is waiting for the others.
    AtOnce,
}

#[derive(Default)]
pub(super) struct Retiring {
    /// Changes only under the tree's lock, and before the task can run.
    started: CachePadded<AtomicU64>,
    batch: CachePadded<Mutex<Batch>>,
}

#[derive(Default)]
struct Batch {
    ids: Vec<NodeId>,
    finished: u64,
    urgency: Urgency,
}

impl Retiring {
    /// Counts a task that the scope has admitted.
    pub(super) fn start(&self, tree: &mut Tree) {
        let started = self.started.load(Relaxed) + 1;
        self.started.store(started, Relaxed);
        if started.is_multiple_of(SWEEP_EVERY) {
            self.sweep(tree, Urgency::None);
        }
    }

    /// Empties the batch, and raises the urgency.
    fn sweep(&self, tree: &mut Tree, urgency: Urgency) {
        let mut batch = self.batch.lock();
        batch.urgency = batch.urgency.max(urgency);
        let ids = batch.take();
        drop(batch);
        ids.into_iter().for_each(|id| tree.release(id));
    }

    /// Gives back the hold of a task's body, now or later. Returns true if the task has thereby ended.
    pub(super) fn finish(&self, task: &Node) -> bool {
        let ended = task.end_if_plain();
        let mut batch = self.batch.lock();
        batch.ids.push(task.id());
        batch.finished += 1;
        // The lock orders this after the start of every finished task, so `started` is at least
        // `finished`. A stale reading only empties the batch early.
        let due = match batch.urgency {
            Urgency::None => false,
            Urgency::AtTheLast => batch.finished == self.started.load(Relaxed),
            Urgency::AtOnce => true,
        };
        if due || !ended || batch.ids.len() >= MAX_BATCH {
            let ids = batch.take();
            drop(batch);
            task.change(|tree| ids.into_iter().for_each(|id| tree.release(id)));
        }
        ended
    }
}

impl Batch {
    fn take(&mut self) -> Vec<NodeId> {
        let room = if self.ids.len() > 1 { self.ids.len() } else { 0 };
        std::mem::replace(&mut self.ids, Vec::with_capacity(room))
    }
}

impl Node {
    /// If this is a scope, brings the tree up to date with its tasks.
    pub(super) fn sweep(&self, tree: &mut Tree, urgency: Urgency) {
        if let Some(retiring) = self.retiring.as_ref().filter(|_| !self.role.is_task()) {
            retiring.sweep(tree, urgency);
        }
    }

    fn end_if_plain(&self) -> bool {
        let mut state = self.state.lock();
        state.gone = state.failures.is_none() && !self.has_children.load(Relaxed);
        // The task's own waker, which would keep its memory for as long as the batch waits.
        let (ended, _waker) = (state.gone, state.waker.take());
        drop(state);
        ended
    }
}
