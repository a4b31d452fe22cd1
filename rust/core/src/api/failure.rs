//! Where a failure goes.
//!
//! It first *climbs*, at once: from a cleanup to its task, and from a task to its scope unless that
//! supervises. Every node on the way records it, so each has its failures in the order they happened.
//! The topmost is cancelled, and answers for the failure when it has ended:
//!
//! - whoever awaits it takes the failure as an `Err`;
//! - if nobody will, as with a launched task or a dropped future, the failure is an *orphan*. That of
//!   a lexical scope fails the task around it, and any other goes to the handler.
//!
//! The topmost node has a hold on its parent until then, so no scope ends before its handler has run.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use super::error::{BoxError, Error, ErrorKind};
use super::node::{Node, Role, State};
use crate::engine::tree::NodeId;

pub(super) type Handler = Arc<dyn Fn(Error) + Send + Sync>;

#[derive(Default)]
pub(super) struct Failures {
    all: Vec<Error>,
    /// Whether this node answers for them, and has yet to.
    owed: bool,
    pub held: Option<NodeId>,
}

impl Node {
    /// Runs a piece of the node's body with the node current, and records a panic or an error.
    pub(super) fn attempt<T>(self: &Arc<Self>, body: impl FnOnce() -> Result<T, BoxError>) -> Option<T> {
        let error = match self.enter(|| catch_unwind(AssertUnwindSafe(body))) {
            Ok(Ok(value)) => return Some(value),
            Ok(Err(error)) => Error::returned(error),
            Err(payload) => Error::panicked(payload),
        };
        if error.is_cancelled() {
            self.cancel(&error);
        } else {
            self.fail(self.id(), error);
        }
        None
    }

    /// The result of a node that has ended, given its body's value.
    pub(super) fn outcome<T>(&self, value: Option<T>) -> Result<T, Error> {
        let mut state = self.state.lock();
        let failure = state.failures.as_mut().and_then(|failures| failures.take());
        // A scope's value also vouches for its tasks, which a cancellation may have cut short.
        let spoiled = value.is_none() || matches!(self.role, Role::Scope | Role::Supervisor);
        let error = failure.or_else(|| spoiled.then(|| state.cause.clone())?);
        drop(state);
        match (error, value) {
            (None, Some(value)) => Ok(value),
            (error, _) => Err(error.unwrap_or_else(|| Error::cancelled("the runtime has shut down"))),
        }
    }

    /// Declares that nobody will take the outcome from now on.
    pub(super) fn disown(&self) {
        let mut state = self.state.lock();
        state.disowned = true;
        let parent = state.failures.as_ref().and_then(|failures| failures.held);
        let orphan = self.take_orphan(&mut state);
        drop(state);
        if let Some(failure) = orphan {
            self.pass_on(failure, parent);
        }
    }

    pub(super) fn take_orphan(&self, state: &mut State) -> Option<Error> {
        let unwanted = state.gone && (state.disowned || matches!(self.role, Role::Launched | Role::Cleanup));
        state.failures.as_mut().filter(|failures| unwanted && failures.owed)?.take()
    }

    pub(super) fn pass_on(&self, orphan: Error, parent: Option<NodeId>) {
        match parent {
            Some(parent) if self.role.is_lexical() => self.fail(parent, orphan),
            _ => self.report(orphan),
        }
    }

    /// Fails the node `id` of this node's tree. If it is gone, the handler hears instead.
    fn fail(&self, id: NodeId, failure: Error) {
        let cause = failure.as_kind(ErrorKind::Cancelled);
        let recorded = self.change(|tree| {
            let mut id = id;
            while let Some(node) = tree.payload(id).cloned() {
                let parent = tree.path(id).nth(1);
                let climbs = parent.and_then(|parent| tree.payload(parent)).is_some_and(|parent| match node.role {
                    Role::Cleanup => true,
                    Role::Launched | Role::Spawned => !parent.role.supervises(),
                    _ => false,
                });
                tree.cancel(id, Some(cause.clone()));
                let mut state = node.state.lock();
                let failures = state.failures.get_or_insert_default();
                failures.all.push(failure.clone());
                match parent {
                    Some(parent) if climbs => id = parent,
                    _ => {
                        failures.owed = true;
                        if let Some(parent) = parent.filter(|_| failures.held.is_none()) {
                            failures.held = tree.hold(parent).then_some(parent);
                            // This hold lasts until the node ends, so a shutdown that it awaits must not wait for it.
                            if state.shutdowns > 0 {
                                state.excused += 1;
                                tree.excuse(parent);
                            }
                        }
                        return true;
                    }
                }
            }
            false
        });
        if !recorded {
            self.report(failure);
        }
    }

    fn report(&self, failure: Error) {
        let handler = self.family.handler.as_ref();
        if handler.is_none_or(|handler| catch_unwind(AssertUnwindSafe(|| handler(failure.clone()))).is_err()) {
            // A closed stream or the error's own `Display` may panic, and the scope must still end.
            let print = || eprintln!("ironscope: work started at {} failed: {failure:#}", self.site);
            let _ = catch_unwind(AssertUnwindSafe(print));
        }
    }
}

impl Failures {
    fn take(&mut self) -> Option<Error> {
        self.owed = false;
        Error::merge(&self.all)
    }
}
