//! The model is a list of nodes that never shrinks. After each operation it applies the rules of the
//! lifecycle to all of them until none applies; the tree must have got to the same place by its shortcuts.

use ironscope::engine::clock::Nanos;
use ironscope::engine::tree::{Applicant, Change, NodeId, State, Tree};
use proptest::prelude::*;
use proptest::sample::{Index, select};

#[derive(Clone, Copy, Debug)]
enum Op {
    AddRoot,
    AddScope {
        owns_pool: bool,
    },
    AddTask(Applicant),
    BeginCall(Applicant),
    Hold,
    /// Ends a call, a hold or a task's body.
    EndWork,
    Cancel(u8),
    Close(u8),
    Shutdown,
}

fn op() -> impl Strategy<Value = Op> {
    let applicant = || select(&[Applicant::New, Applicant::Accepted, Applicant::Running][..]);
    prop_oneof![
        1 => Just(Op::AddRoot),
        8 => any::<bool>().prop_map(|owns_pool| Op::AddScope { owns_pool }),
        3 => applicant().prop_map(Op::AddTask),
        3 => applicant().prop_map(Op::BeginCall),
        2 => Just(Op::Hold),
        5 => Just(Op::EndWork),
        1 => (1..=u8::MAX).prop_map(Op::Cancel),
        1 => (1..=u8::MAX).prop_map(Op::Close),
        2 => Just(Op::Shutdown),
    ]
}

#[derive(Default)]
struct Node {
    parent: Option<usize>,
    is_task: bool,
    owns_pool: bool,
    work: usize,
    cause: Option<u8>,
    closed: bool,
    draining: bool,
    /// Its own work has been seen done while it drained.
    drained: bool,
    gone: bool,
}

#[derive(Default)]
struct Model(Vec<Node>);

impl Model {
    fn state(&self, node: usize) -> State {
        match self.0[node] {
            Node { gone: true, .. } => State::Gone,
            Node { closed: true, .. } => State::Closed,
            Node { cause: Some(_), .. } => State::Cancelled,
            Node { draining: true, .. } => State::Draining,
            _ => State::Open,
        }
    }

    fn admits(&self, node: usize, applicant: Applicant) -> bool {
        match self.state(node) {
            State::Open => true,
            State::Draining => applicant != Applicant::New,
            State::Cancelled | State::Closed => applicant == Applicant::Running,
            State::Gone => false,
        }
    }

    fn children(&self, node: usize) -> Vec<usize> {
        (0..self.0.len()).filter(|&child| self.0[child].parent == Some(node) && !self.0[child].gone).collect()
    }

    fn stop(&mut self, node: usize, cause: u8, close: bool) {
        self.0[node].cause.get_or_insert(cause);
        self.0[node].closed |= close;
        self.children(node).into_iter().for_each(|child| self.stop(child, cause, close));
    }

    fn add(&mut self, node: Node) {
        let above = node.parent.map(|parent| &self.0[parent]);
        let closed = above.is_some_and(|above| above.closed || above.gone || (above.drained && !node.is_task));
        let cause = above.filter(|above| !above.gone).and_then(|above| above.cause).or(closed.then_some(0));
        self.0.push(Node { cause, closed, ..node });
    }

    /// Returns whether a rule applied.
    fn step(&mut self, index: usize) -> bool {
        let children = self.children(index);
        let has_tasks = children.iter().any(|&child| self.0[child].is_task);
        let node = &mut self.0[index];
        if node.gone || node.work > 0 || has_tasks {
            false
        } else if node.closed || node.is_task {
            node.gone = children.is_empty();
            node.gone
        } else if node.draining {
            node.drained = true;
            match children.last() {
                Some(&newest) => !std::mem::replace(&mut self.0[newest].draining, true),
                None => {
                    self.stop(index, 0, true);
                    true
                }
            }
        } else {
            false
        }
    }
}

#[derive(Default)]
struct World {
    tree: Tree<usize, u8>,
    model: Model,
    ids: Vec<NodeId>,
    heard: Vec<Vec<Change>>,
    /// Each with its node, and whether it is a call.
    work: Vec<(usize, bool)>,
}

impl World {
    fn apply(&mut self, op: Op, which: Index) {
        let (node, next) = (which.index(self.ids.len().max(1)), self.ids.len());
        let id = self.ids.get(node).copied();
        match (op, id) {
            (Op::AddRoot, _) | (_, None) => self.add_scope(None, false),
            (Op::AddScope { owns_pool }, _) => self.add_scope(Some(node), owns_pool),
            (Op::AddTask(applicant), Some(id)) => {
                let task = self.tree.add_task(id, next, applicant);
                assert_eq!(task.is_ok(), self.model.admits(node, applicant));
                if let Ok(task) = task {
                    self.added(task, Node { parent: Some(node), is_task: true, ..Node::default() });
                    self.begin(next, false, true);
                }
            }
            (Op::BeginCall(applicant), Some(id)) => {
                let admitted = self.tree.begin_call(id, applicant).is_ok();
                assert_eq!(admitted, self.model.admits(node, applicant));
                self.begin(node, true, admitted);
            }
            (Op::Hold, Some(id)) => {
                let held = self.tree.hold(id);
                assert_eq!(held, !self.model.0[node].gone);
                self.begin(node, false, held);
            }
            (Op::EndWork, _) if self.work.is_empty() => {}
            (Op::EndWork, _) => self.end_work(which.index(self.work.len())),
            (Op::Cancel(cause), Some(id)) => {
                self.tree.cancel(id, cause);
                self.model.stop(node, cause, false);
            }
            (Op::Close(cause), Some(id)) => self.close(node, id, cause),
            (Op::Shutdown, Some(id)) => {
                self.tree.shutdown(id, Nanos::MAX);
                self.model.0[node].draining |= !self.model.0[node].is_task;
            }
        }
        self.compare();
    }

    fn add_scope(&mut self, parent: Option<usize>, owns_pool: bool) {
        let id = self.tree.add_scope(parent.map(|parent| self.ids[parent]), self.ids.len(), owns_pool, u32::MAX);
        self.added(id.unwrap(), Node { parent, owns_pool, ..Node::default() });
    }

    fn added(&mut self, id: NodeId, node: Node) {
        self.ids.push(id);
        self.heard.push(Vec::new());
        self.model.add(node);
    }

    fn begin(&mut self, node: usize, is_call: bool, admitted: bool) {
        self.work.extend(admitted.then_some((node, is_call)));
        self.model.0[node].work += usize::from(admitted);
    }

    fn end_work(&mut self, which: usize) {
        let (node, is_call) = self.work.swap_remove(which);
        (if is_call { Tree::end_call } else { Tree::release })(&mut self.tree, self.ids[node]);
        self.model.0[node].work -= 1;
    }

    fn close(&mut self, node: usize, id: NodeId, cause: u8) {
        self.tree.close(id, cause);
        self.model.stop(node, cause, true);
    }

    fn compare(&mut self) {
        let mut notices: Vec<_> = self.tree.notices().collect();
        while let Some(notice) = notices.pop() {
            self.heard[notice.payload].push(notice.change);
            self.tree.release(notice.node);
            notices.extend(self.tree.notices());
        }
        while (0..self.ids.len()).any(|node| self.model.step(node)) {}
        for (index, (&id, node)) in self.ids.iter().zip(&self.model.0).enumerate() {
            assert_eq!(self.tree.state(id), self.model.state(index), "node {index}");
            assert_eq!(self.tree.cause(id).copied(), node.cause.filter(|_| !node.gone), "node {index}");
            let heard = |any: &[Change]| self.heard[index].iter().filter(|change| any.contains(change)).count();
            assert_eq!(heard(&[Change::Gone]), usize::from(node.gone));
            assert_eq!(heard(&[Change::EndPool]), usize::from(node.gone && node.owns_pool));
            if !node.is_task {
                assert_eq!(heard(&[Change::Close, Change::CancelAndClose]), usize::from(node.closed));
                assert_eq!(heard(&[Change::Cancel, Change::CancelAndClose]), usize::from(node.cause.is_some()));
            }
        }
    }
}

proptest! {
    #![proptest_config(crate::config())]

    #[test]
    fn the_tree_follows_the_lifecycle_and_ends_empty(ops in prop::collection::vec((op(), any::<Index>()), 0..60)) {
        let mut world = World::default();
        ops.into_iter().for_each(|(op, which)| world.apply(op, which));
        (0..world.ids.len()).for_each(|node| world.close(node, world.ids[node], 1));
        (0..world.work.len()).for_each(|_| world.end_work(0));
        world.compare();
        prop_assert_eq!(world.tree.live_nodes(), 0);
    }
}
