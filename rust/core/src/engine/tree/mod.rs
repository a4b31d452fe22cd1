//! The scope tree: who owns what, what is cancelled and why, and when it has all ended.
//!
//! [`Tree`] is plain data. Its host locks it, makes a change, takes the [`Notice`]s that the change
//! produced, unlocks it, and only then acts on them.
//!
//! ```text
//!          shutdown           own work done          child scopes done, or deadline
//!   Open ──────────► Draining ─────────────► Draining ───────────┐
//!    │               own work                children            ▼      holds and children gone
//!    ├───────────────────────── close ───────────────────────► Closed ──► (pool ends) ──► gone
//!    └── cancel ──► Cancelled ───────── close, shutdown ─────────┘
//! ```
//!
//! # Invariants
//!
//! 1. Every descendant of a cancelled node is cancelled, and of a closed node closed. A walk may
//!    therefore skip a subtree whose root has the mark, which makes all cancelling linear in total.
//!    The exception is a *shielded* task: no mark passes from its parent to it.
//! 2. A node's cause is set once.
//! 3. A node's *holds* count its unfinished own work: calls, tasks, and whatever the host registers.
//! 4. Each notice that asks for action carries a hold, which the host releases when it has acted.
//!    The host can thus register its work lazily, on hearing that someone waits for it.
//! 5. A node leaves only when it has no holds and no children. A scope must also be closed, so an id
//!    that no longer resolves stands for a closed scope whose work and threads have ended.
//! 6. Nothing recurses: a tree may be as deep as it is large.

mod drain;
mod node;
#[cfg(test)]
mod tests;

use super::arena::Arena;
pub use node::{Applicant, Change, Kind, NodeId, Notice, Refusal, State};
use node::{Drain, Node};

/// The most nodes that a tree holds at once.
pub const MAX_NODES: usize = 1 << NodeId::INDEX_BITS;

/// A forest of scopes and tasks, each with a host's payload `P`, cancelled with causes of type `C`.
///
/// `C::default()` is the cause of a scope that closes because it has drained.
pub struct Tree<P, C> {
    nodes: Arena<Node<P, C>>,
    serial: u32,
    notices: Vec<Notice<P>>,
}

impl<P, C> Default for Tree<P, C> {
    fn default() -> Self {
        // Serials wrap round early, so that every test and every program crosses that point.
        Self { nodes: Arena::new(), serial: u32::MAX - 8, notices: Vec::new() }
    }
}

impl<P: Clone, C: Clone + Default> Tree<P, C> {
    /// Adds a scope. It starts cancelled or closed if `parent` is, and closed if `parent` is gone or
    /// has already turned to draining its child scopes. At most `max_calls` calls are admitted at once.
    pub fn add_scope(
        &mut self,
        parent: Option<NodeId>,
        payload: P,
        owns_pool: bool,
        max_calls: u32,
    ) -> Result<NodeId, Refusal> {
        let above = parent.and_then(|id| self.find(id));
        let index = self.insert(above, Node { owns_pool, max_calls, ..Node::new(Kind::Scope, payload) })?;
        match above.map(|above| &self.nodes[above]) {
            Some(above) if above.closed || above.drain == Drain::Children => {
                self.stop(index, above.cause.clone().unwrap_or_default(), true);
            }
            Some(Node { cause: Some(cause), .. }) => self.stop(index, cause.clone(), false),
            None if parent.is_some() => self.stop(index, C::default(), true),
            _ => {}
        }
        Ok(self.id(index))
    }

    /// Adds a task, which counts as its parent's own work. It starts with one hold, for its body.
    pub fn add_task(&mut self, parent: NodeId, payload: P, applicant: Applicant) -> Result<NodeId, Refusal> {
        let above = self.admitting(parent, applicant)?;
        let Node { cause, closed, .. } = &self.nodes[above];
        let task = Node { holds: 1, cause: cause.clone(), closed: *closed, ..Node::new(Kind::Task, payload) };
        self.insert_task(above, task)
    }

    /// Adds a task with no parent. It starts with one hold, for its body.
    pub fn add_root_task(&mut self, payload: P) -> Result<NodeId, Refusal> {
        self.insert(None, Node { holds: 1, ..Node::new(Kind::Task, payload) }).map(|index| self.id(index))
    }

    /// Adds a task that its parent waits for, but whose parent's cancellation does not reach it.
    /// Only a parent that is gone refuses it.
    pub fn add_shielded_task(&mut self, parent: NodeId, payload: P) -> Result<NodeId, Refusal> {
        let above = self.admitting(parent, Applicant::Running)?;
        self.insert_task(above, Node { holds: 1, shielded: true, ..Node::new(Kind::Task, payload) })
    }

    /// What work counts as in `scope`, given whether the scope's `own` work asks for it.
    pub fn applicant(&self, scope: NodeId, own: bool) -> Applicant {
        match own.then(|| self.state(scope)) {
            None => Applicant::New,
            Some(State::Open | State::Draining) => Applicant::Accepted,
            // The cleanup of cancelled work.
            Some(_) => Applicant::Running,
        }
    }

    /// Admits a blocking call, which holds the scope until [`Tree::end_call`].
    pub fn begin_call(&mut self, scope: NodeId, applicant: Applicant) -> Result<(), Refusal> {
        let index = self.admitting(scope, applicant)?;
        let node = &mut self.nodes[index];
        if applicant != Applicant::Running && node.calls >= node.max_calls {
            return Err(Refusal::QueueFull);
        }
        node.calls += 1;
        node.holds += 1;
        Ok(())
    }

    /// Ends a call that [`Tree::begin_call`] admitted.
    pub fn end_call(&mut self, scope: NodeId) {
        if let Some(index) = self.find(scope).filter(|&index| self.nodes[index].calls > 0) {
            self.nodes[index].calls -= 1;
            self.release(scope);
        }
    }

    /// Registers unfinished work. Returns false if the node is gone.
    pub fn hold(&mut self, id: NodeId) -> bool {
        self.find(id).map(|index| self.nodes[index].holds += 1).is_some()
    }

    /// Gives back a hold.
    pub fn release(&mut self, id: NodeId) {
        if let Some(index) = self.find(id).filter(|&index| self.nodes[index].holds > 0) {
            self.nodes[index].holds -= 1;
            self.advance(index);
        }
    }

    /// Cancels a node and all below it. Those already cancelled keep their cause.
    pub fn cancel(&mut self, id: NodeId, cause: C) {
        if let Some(index) = self.find(id) {
            self.stop(index, cause, false);
        }
    }

    /// Closes and cancels a node and all below it.
    pub fn close(&mut self, id: NodeId, cause: C) {
        if let Some(index) = self.find(id) {
            self.stop(index, cause, true);
        }
    }

    /// Removes, without notices, a whole tree that its host can no longer reach.
    pub fn abandon(&mut self, root: NodeId) {
        if self.find(root).is_some_and(|index| self.nodes[index].parent.is_none()) {
            for (id, _) in self.subtree(root) {
                self.nodes.remove(id.index());
            }
        }
    }

    /// Takes the notices produced so far, in the order in which to act on them.
    pub fn notices(&mut self) -> impl ExactSizeIterator<Item = Notice<P>> + '_ {
        // Keep room for the usual few, but not for the last large subtree.
        self.notices.shrink_to(64);
        self.notices.drain(..)
    }

    /// The node's state.
    pub fn state(&self, id: NodeId) -> State {
        self.find(id).map_or(State::Gone, |index| self.nodes[index].state())
    }

    /// Why the node was cancelled.
    pub fn cause(&self, id: NodeId) -> Option<&C> {
        self.nodes[self.find(id)?].cause.as_ref()
    }

    /// The host's data for the node.
    pub fn payload(&self, id: NodeId) -> Option<&P> {
        self.find(id).map(|index| &self.nodes[index].payload)
    }

    /// Whether `id` is `root` or lies below it.
    pub fn is_within(&self, id: NodeId, root: NodeId) -> bool {
        self.path(id).any(|id| id == root)
    }

    /// The node, its parent, and so on up to its root.
    pub fn path(&self, id: NodeId) -> impl Iterator<Item = NodeId> + '_ {
        std::iter::successors(self.find(id), |&index| self.nodes[index].parent).map(|index| self.id(index))
    }

    /// The node and all below it with their depths, parents first, then children from the oldest.
    pub fn subtree(&self, root: NodeId) -> Vec<(NodeId, u32)> {
        let mut found = Vec::new();
        let mut pending: Vec<_> = self.find(root).map(|index| (index, 0)).into_iter().collect();
        while let Some((index, depth)) = pending.pop() {
            found.push((self.id(index), depth));
            pending.extend(self.children(index).map(|child| (child, depth + 1)));
        }
        found
    }

    /// How many nodes there are.
    pub fn live_nodes(&self) -> usize {
        self.nodes.len()
    }

    fn admitting(&self, id: NodeId, applicant: Applicant) -> Result<u32, Refusal> {
        let index = self.find(id).ok_or(Refusal::Closed)?;
        match (self.nodes[index].state(), applicant) {
            (State::Open, _) | (State::Draining, Applicant::Accepted) | (_, Applicant::Running) => Ok(index),
            (State::Draining, Applicant::New) => Err(Refusal::ShuttingDown),
            _ => Err(Refusal::Closed),
        }
    }

    /// Marks a subtree, parents first and then children from the newest, as a drain would order them.
    fn stop(&mut self, root: u32, cause: C, close: bool) {
        let mut next = Some(root);
        while let Some(index) = next {
            let node = &mut self.nodes[index];
            let reached = index == root || !node.shielded;
            let (cancels, closes) = (reached && node.cause.is_none(), reached && close && !node.closed);
            if cancels {
                node.cause = Some(cause.clone());
            }
            node.closed |= closes;
            // Invariant 1: if this node had the marks already, so has all below it.
            let below = node.newest.filter(|_| cancels || closes);
            match (cancels, closes && node.kind == Kind::Scope) {
                (true, true) => self.ask(index, Change::CancelAndClose),
                (true, false) => self.ask(index, Change::Cancel),
                (false, true) => self.ask(index, Change::Close),
                (false, false) => {}
            }
            next = below.or_else(|| {
                let path = std::iter::successors(Some(index), |&index| self.nodes[index].parent);
                path.take_while(|&index| index != root).find_map(|index| self.nodes[index].older)
            });
        }
    }

    /// Produces a notice with a hold (invariant 4).
    fn ask(&mut self, index: u32, change: Change) {
        self.nodes[index].holds += 1;
        self.tell(index, change);
    }

    fn tell(&mut self, index: u32, change: Change) {
        self.notices.push(Notice { node: self.id(index), change, payload: self.nodes[index].payload.clone() });
    }

    fn find(&self, id: NodeId) -> Option<u32> {
        self.nodes.get(id.index()).filter(|node| node.serial == id.serial()).map(|_| id.index())
    }

    fn id(&self, index: u32) -> NodeId {
        NodeId::new(index, self.nodes[index].serial)
    }

    /// A node's children, from the newest.
    fn children(&self, index: u32) -> impl Iterator<Item = u32> + '_ {
        std::iter::successors(self.nodes[index].newest, |&child| self.nodes[child].older)
    }

    fn insert_task(&mut self, parent: u32, task: Node<P, C>) -> Result<NodeId, Refusal> {
        let index = self.insert(Some(parent), task)?;
        self.nodes[parent].holds += 1;
        Ok(self.id(index))
    }

    fn insert(&mut self, parent: Option<u32>, node: Node<P, C>) -> Result<u32, Refusal> {
        if self.nodes.len() == MAX_NODES {
            return Err(Refusal::TreeFull);
        }
        self.serial = self.serial.checked_add(1).unwrap_or(1);
        let older = parent.and_then(|parent| self.nodes[parent].newest);
        let index = self.nodes.insert(Node { serial: self.serial, parent, older, ..node });
        if let Some(older) = older {
            self.nodes[older].newer = Some(index);
        }
        if let Some(parent) = parent {
            self.nodes[parent].newest = Some(index);
        }
        Ok(index)
    }

    fn remove(&mut self, index: u32) {
        let id = self.id(index);
        let Some(Node { parent, older, newer, kind, payload, .. }) = self.nodes.remove(index) else { return };
        if let Some(older) = older {
            self.nodes[older].newer = newer;
        }
        if let Some(newer) = newer {
            self.nodes[newer].older = older;
        }
        if let Some(parent) = parent.map(|parent| &mut self.nodes[parent]) {
            parent.holds = parent.holds.saturating_sub(u32::from(kind == Kind::Task));
            if newer.is_none() {
                parent.newest = older;
            }
        }
        self.notices.push(Notice { node: id, change: Change::Gone, payload });
    }
}
