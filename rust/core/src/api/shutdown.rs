//! Times the engine's drain, and reports on it.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::timeout;

use super::lexical::Shield;
use super::node::{Node, Role};
use super::retiring::Urgency;
use super::snapshot::Snapshot;
use crate::engine::clock::Nanos;
use crate::engine::tree::NodeId;

/// How a [shutdown](crate::CloseableScope::shutdown) went. `Display` gives an account for a log.
///
/// ```
/// use std::time::Duration;
/// # #[tokio::main(flavor = "current_thread")] async fn main() {
/// let feed = ironscope::CloseableScope::new("feed");
/// feed.launch(std::future::pending());
/// let report = feed.shutdown(Duration::from_millis(1), Duration::from_secs(60)).await;
/// assert!(report.is_terminated());
/// assert_eq!(report.cancelled().unwrap().tasks(), 1);
/// # }
/// ```
#[derive(Clone, Debug)]
#[must_use = "work may still be running"]
pub struct ShutdownReport {
    cancelled: Option<Snapshot>,
    still_running: Option<Snapshot>,
}

impl ShutdownReport {
    /// Whether all work has ended. Unless the caller was part of it, so have the scopes' own threads.
    pub fn is_terminated(&self) -> bool {
        self.still_running.is_none()
    }

    /// What was unfinished when the grace ran out, if anything was.
    pub fn cancelled(&self) -> Option<&Snapshot> {
        self.cancelled.as_ref()
    }

    /// What was left when the time for cleanup ran out, if anything was.
    pub fn still_running(&self) -> Option<&Snapshot> {
        self.still_running.as_ref()
    }
}

impl fmt::Display for ShutdownReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.is_terminated() { "all work has ended" } else { "some work has not ended" })?;
        for (heading, snapshot) in [("cancelled", &self.cancelled), ("still running", &self.still_running)] {
            if let Some(snapshot) = snapshot {
                write!(f, "\n{heading}:\n{snapshot}")?;
            }
        }
        Ok(())
    }
}

pub(super) async fn shutdown(scope: &Node, grace: Duration, cleanup: Duration) -> ShutdownReport {
    let owner = scope.owner();
    let excuses = Excuse::for_callers(scope);
    let _closer = Closer(scope);
    let done = if excuses.is_empty() { &owner.ended } else { &owner.settled };
    // The deadline is kept here, on tokio's clock, which tests can pause.
    scope.change(|tree| tree.shutdown(scope.id(), Nanos::MAX));
    let mut still_running = None;
    if timeout(grace, done.wait()).await.is_err() {
        if let Some(overdue) = Some(Snapshot::of(scope)).filter(Snapshot::has_work) {
            let _first_stays = owner.overdue.set(overdue);
        }
        scope.close("did not finish within its shutdown's grace");
        if timeout(cleanup, done.wait()).await.is_err() {
            still_running = Some(Snapshot::of(scope)).filter(|_| !done.initialized());
        }
    }
    ShutdownReport { cancelled: owner.overdue.get().cloned(), still_running }
}

struct Closer<'a>(&'a Node);

impl Drop for Closer<'_> {
    fn drop(&mut self) {
        self.0.close("was closed by a shutdown that was dropped");
    }
}

/// Keeps a shutdown from waiting for, or dropping, the task that called it.
struct Excuse {
    /// The closeable scope nearest above the caller, and its child on the way there.
    scope: NodeId,
    task: Arc<Node>,
    _shield: Shield,
}

impl Excuse {
    /// A shutdown in an offloaded call keeps both the call and its caller waiting.
    fn for_callers(closing: &Node) -> Vec<Self> {
        let current = Node::current();
        let calls = current.iter().flat_map(|it| it.nest()).filter(|it| matches!(it.role, Role::Call));
        let callers = current.as_deref().into_iter().chain(calls.filter_map(|call| call.enclosing.as_deref()));
        callers.filter_map(|caller| Self::for_caller(caller, closing)).collect()
    }

    fn for_caller(caller: &Node, closing: &Node) -> Option<Self> {
        let (scope, task) = closing.change(|tree| {
            let path = caller.is_within(tree, closing).then(|| tree.path(caller.id()))?;
            let below = path.filter_map(|id| tree.payload(id)).take_while(|it| !matches!(it.role, Role::Closeable(_)));
            let task = Arc::clone(below.last()?);
            let scope = tree.path(task.id()).nth(1)?;
            Arc::clone(tree.payload(scope)?).sweep(tree, Urgency::AtOnce);
            // The task has one hold on its scope, one more as a running call, and one more once it has failed.
            let mut state = task.state.lock();
            state.shutdowns += 1;
            if state.shutdowns == 1 {
                let calling = matches!(task.role, Role::Call) && caller.nest().any(|it| std::ptr::eq(it, &*task));
                let failed = state.failures.as_ref().is_some_and(|failures| failures.held.is_some());
                state.excused = 1 + u8::from(calling) + u8::from(failed);
                (0..state.excused).for_each(|_| tree.excuse(scope));
            }
            drop(state);
            Some((scope, task))
        })?;
        Some(Self { scope, task, _shield: Shield::around_current() })
    }
}

impl Drop for Excuse {
    fn drop(&mut self) {
        self.task.change(|tree| {
            let mut state = self.task.state.lock();
            state.shutdowns -= 1;
            if state.shutdowns == 0 {
                for _ in 0..std::mem::take(&mut state.excused) {
                    // The task keeps the hold itself, until it ends.
                    tree.hold(self.scope);
                    tree.release_excused(self.scope);
                }
            }
        });
    }
}
