//! The tree is locked for each change, but its notices are acted on later. These models race that gap.

use std::cell::RefCell;
use std::rc::Rc;

use ironscope::engine::clock::Nanos;
use ironscope::engine::sync::Mutex;
use ironscope::engine::tree::{Applicant, Change, NodeId, State, Tree};
use loom::thread;

use crate::check;

type Named = Tree<&'static str, &'static str>;

#[derive(Default)]
struct Host {
    tree: Mutex<Named>,
    heard: RefCell<Vec<(&'static str, Change)>>,
}

impl Host {
    fn change<T>(&self, apply: impl FnOnce(&mut Named) -> T) -> T {
        let mut tree = self.tree.lock();
        let result = apply(&mut tree);
        let notices: Vec<_> = tree.notices().collect();
        drop(tree);
        for notice in notices {
            self.heard.borrow_mut().push((notice.payload, notice.change));
            if !matches!(notice.change, Change::Settled | Change::Gone) {
                assert_ne!(self.state(notice.node), State::Gone, "a node left before its host had acted");
                self.release(notice.node);
            }
        }
        result
    }

    fn release(&self, node: NodeId) {
        self.change(|tree| tree.release(node));
    }

    fn scope(&self, parent: Option<NodeId>, name: &'static str) -> NodeId {
        self.change(|tree| tree.add_scope(parent, name, false, u32::MAX).unwrap())
    }

    fn state(&self, node: NodeId) -> State {
        self.tree.lock().state(node)
    }

    fn heard_by(&self, name: &str) -> Vec<Change> {
        self.heard.borrow().iter().filter(|&&(by, _)| by == name).map(|&(_, change)| change).collect()
    }
}

/// Runs `change` on a root scope, while this thread runs `body`; then `after` judges the outcome.
fn race<T>(change: fn(&mut Named, NodeId), body: fn(&Host, NodeId) -> T, after: fn(&Host, T))
where
    T: 'static,
{
    check(move || {
        let host = Rc::new(Host::default());
        let root = host.scope(None, "root");
        let other = Rc::clone(&host);
        let other = thread::spawn(move || other.change(|tree| change(tree, root)));
        let result = body(&host, root);
        other.join().unwrap();
        after(&host, result);
    });
}

#[test]
fn add_child_against_cancel() {
    race(
        |tree, root| tree.cancel(root, "why"),
        |host, root| host.scope(Some(root), "child"),
        |host, child| {
            assert_eq!(host.heard_by("child"), [Change::Cancel]);
            assert_eq!(host.tree.lock().cause(child), Some(&"why"));
        },
    );
}

#[test]
fn add_child_against_close() {
    race(
        |tree, root| tree.close(root, "why"),
        |host, root| host.scope(Some(root), "child"),
        |host, _| {
            assert_eq!(host.heard_by("child"), [Change::CancelAndClose, Change::Gone]);
            assert_eq!(host.tree.lock().live_nodes(), 0);
        },
    );
}

#[test]
fn drain_against_admission() {
    race(
        |tree, root| tree.shutdown(root, Nanos::MAX),
        |host, root| {
            let (before, admitted) = host.change(|tree| (tree.state(root), tree.begin_call(root, Applicant::New)));
            assert_eq!(admitted.is_ok(), before == State::Open, "the scope was {before:?}");
            if admitted.is_ok() {
                assert!(matches!(host.state(root), State::Open | State::Draining), "the drain left a call behind");
                host.change(|tree| tree.end_call(root));
            }
        },
        |host, ()| assert_eq!(host.heard_by("root"), [Change::Drain, Change::CancelAndClose, Change::Gone]),
    );
}
