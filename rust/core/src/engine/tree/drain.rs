//! Shutdown and termination.
//!
//! 1. [`Tree::shutdown`] marks the scope as draining. From then on it admits only work that accepted
//!    work starts. Admission and this mark share the tree's lock, so racing work is refused or held.
//! 2. When its holds are gone, its child scopes drain by these same steps, one at a time, newest
//!    first. Each stays open until its turn, so a newer one can use an older one to the end.
//! 3. When they have ended, the scope closes. If the deadline comes first, [`Tree::expire`] closes
//!    all that is left at once.
//! 4. A closed scope with no holds and no children ends its pool, and then leaves the tree.

use super::node::{Drain, Node};
use super::{Change, Kind, NodeId, Tree};
use crate::engine::clock::Nanos;

impl<P: Clone, C: Clone + Default> Tree<P, C> {
    /// Starts to drain a scope. The host calls [`Tree::expire`] at `deadline`; the earliest one counts.
    pub fn shutdown(&mut self, id: NodeId, deadline: Nanos) {
        if let Some(index) = self.find(id) {
            let node = &mut self.nodes[index];
            node.deadline = node.deadline.min(deadline);
            self.begin_drain(index);
        }
    }

    /// Closes the scope if its shutdown's deadline has come.
    pub fn expire(&mut self, id: NodeId, now: Nanos, cause: C) {
        if self.find(id).is_some_and(|index| self.nodes[index].deadline <= now) {
            self.close(id, cause);
        }
    }

    /// Declares that one of the node's holds is itself waiting for a shutdown, which must therefore
    /// not wait for it. Such a caller waits for [`Change::Settled`] instead of [`Change::Gone`].
    pub fn excuse(&mut self, id: NodeId) {
        if let Some(index) = self.find(id) {
            self.nodes[index].excused += 1;
            self.advance(index);
        }
    }

    /// Gives back a hold that was excused.
    pub fn release_excused(&mut self, id: NodeId) {
        if let Some(index) = self.find(id).filter(|&index| self.nodes[index].excused > 0) {
            self.nodes[index].excused -= 1;
            self.release(id);
        }
    }

    fn begin_drain(&mut self, index: u32) {
        let node = &mut self.nodes[index];
        if node.kind == Kind::Scope && node.drain == Drain::No && !node.closed {
            node.drain = Drain::OwnWork;
            self.ask(index, Change::Drain);
        }
    }

    /// Takes the steps that less work in a node allows, in it and then in its ancestors.
    pub(super) fn advance(&mut self, mut index: u32) {
        loop {
            let parent = self.nodes[index].parent;
            match (self.step(index), parent) {
                (true, Some(parent)) => index = parent,
                _ => return,
            }
        }
    }

    /// Returns whether the node's parent has stopped waiting for it.
    fn step(&mut self, index: u32) -> bool {
        let Node { kind, closed, drain, holds, excused, newest, owns_pool, settled, .. } = self.nodes[index];
        if holds > excused {
            return false;
        }
        let empty = holds == 0 && newest.is_none();
        if kind == Kind::Scope && !closed {
            if drain != Drain::No {
                self.nodes[index].drain = Drain::Children;
                match self.awaited_child(index) {
                    Some(child) => self.begin_drain(child),
                    None => self.stop(index, C::default(), true),
                }
            }
        } else if empty && owns_pool {
            self.nodes[index].owns_pool = false;
            self.ask(index, Change::EndPool);
        } else if empty {
            self.remove(index);
            return true;
        } else if kind == Kind::Scope && !settled && self.awaited_child(index).is_none() {
            self.nodes[index].settled = true;
            self.tell(index, Change::Settled);
            return true;
        }
        false
    }

    fn awaited_child(&self, index: u32) -> Option<u32> {
        self.children(index).find(|&child| self.nodes[child].kind == Kind::Scope && !self.nodes[child].settled)
    }
}
