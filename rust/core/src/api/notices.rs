//! Changing the tree, and carrying out what it decides.

use std::sync::Arc;
use std::task::Waker;

use super::error::Error;
use super::node::{Node, Role, Tree};
use super::retiring::Urgency;
use crate::engine::tree::{Change, NodeId, Notice};

/// What is left to do once the tree is unlocked.
#[derive(Default)]
struct Afterwards {
    wakers: Vec<Waker>,
    /// The first notice is apart from the others, so that the end of a lone task allocates nothing.
    first: Option<Notice<Arc<Node>>>,
    others: Vec<Notice<Arc<Node>>>,
}

impl Node {
    /// Changes this node's tree, and acts on all that follows from it.
    pub(super) fn change<R>(&self, apply: impl FnOnce(&mut Tree) -> R) -> R {
        let mut tree = self.family.tree.lock();
        let result = apply(&mut tree);
        loop {
            let afterwards = Afterwards::gather(&mut tree);
            drop(tree);
            let holds = afterwards.carry_out();
            if holds.is_empty() {
                return result;
            }
            tree = self.family.tree.lock();
            holds.into_iter().for_each(|id| tree.release(id));
        }
    }

    /// Gives back a hold on the node.
    pub(super) fn release(&self) {
        self.change(|tree| tree.release(self.id()));
    }

    /// Marks the node as gone. Returns the parent, if a failure had put a hold on it.
    fn end(&self) -> Option<NodeId> {
        let mut state = self.state.lock();
        if std::mem::replace(&mut state.gone, true) {
            return None;
        }
        let (waker, unwinding) = (state.waker.take(), state.unwinding.take());
        let held = state.failures.as_ref().and_then(|failures| failures.held);
        let orphan = self.take_orphan(&mut state);
        drop(state);
        if let Some(failure) = orphan {
            self.pass_on(failure, held);
        }
        drop(unwinding);
        waker.into_iter().for_each(Waker::wake);
        match &self.role {
            Role::Call => self.unshield_caller(true),
            Role::Closeable(owner) => owner.end(),
            _ => {}
        }
        held
    }
}

impl Afterwards {
    /// Marks cancelled nodes while the tree is still locked, so that the two never disagree.
    fn gather(tree: &mut Tree) -> Self {
        let mut afterwards = Self::default();
        loop {
            let mut answered = Vec::new();
            let mut notices = tree.notices();
            while let Some(notice) = notices.next() {
                let list = match notice.change {
                    Change::Cancel | Change::CancelAndClose | Change::Close | Change::Drain => &mut answered,
                    _ if afterwards.first.is_some() => &mut afterwards.others,
                    _ => {
                        afterwards.first = Some(notice);
                        continue;
                    }
                };
                list.reserve(1 + notices.len());
                list.push(notice);
            }
            drop(notices);
            if answered.is_empty() {
                return afterwards;
            }
            afterwards.wakers.reserve(answered.len());
            for Notice { node: id, change, payload: node } in answered {
                if matches!(change, Change::Cancel | Change::CancelAndClose) {
                    let cause = tree.cause(id).cloned().flatten();
                    let mut state = node.state.lock();
                    state.cause = Some(cause.unwrap_or_else(|| Error::cancelled("the scope has shut down")));
                    node.gate.cancel();
                    afterwards.wakers.extend(state.waker.take());
                }
                node.sweep(tree, Urgency::AtTheLast);
                tree.release(id);
            }
        }
    }

    /// Returns the holds to give back.
    fn carry_out(self) -> Vec<NodeId> {
        self.wakers.into_iter().for_each(Waker::wake);
        let mut holds = Vec::new();
        for Notice { node: id, change, payload: node } in self.first.into_iter().chain(self.others) {
            holds.extend(match (change, &node.role) {
                (Change::EndPool, Role::Closeable(owner)) => owner.end_pool(&node).then_some(id),
                (Change::Settled, Role::Closeable(owner)) => {
                    owner.settle();
                    None
                }
                _ => node.end(),
            });
        }
        holds
    }
}
