//! The handle of a task.

use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use tokio::task::JoinHandle;

use super::error::{BoxError, Error};
use super::node::{Node, Role, Site};
use super::run::{Claim, Run};
use crate::engine::tree::Refusal;

/// A task in a [`Scope`](crate::Scope). Awaiting it gives its result, once all that it started has ended.
///
/// The scope owns the task, so dropping this handle neither cancels it nor loses its failure.
///
/// ```
/// # #[tokio::main(flavor = "current_thread")] async fn main() -> Result<(), ironscope::Error> {
/// ironscope::scope(async |scope| {
///     let ticker = scope.launch(std::future::pending());
///     ticker.cancel_with("enough");
///     assert_eq!(ticker.await.unwrap_err().to_string(), "cancelled: enough");
///     Ok(())
/// })
/// .await
/// # }
/// ```
pub struct Task<T>(Result<Started<T>, Error>);

struct Started<T> {
    value: JoinHandle<Option<T>>,
    claim: Claim,
}

impl<T: Send + 'static> Task<T> {
    pub(super) fn start<F>(scope: &Node, role: Role, site: Site, body: F) -> Self
    where
        F: Future<Output = Result<T, BoxError>> + Send + 'static,
    {
        let family = &scope.family;
        let node = scope.new_task(role, site);
        let attached = scope.change(|tree| {
            node.attach(tree, scope, false)?;
            scope.retiring.iter().for_each(|retiring| retiring.start(tree));
            Ok(())
        });
        Self(match attached {
            Ok(()) => {
                let claim = Claim(Arc::clone(&node));
                Ok(Started { value: family.runtime.spawn(Run::new(node, body)), claim })
            }
            // A lexical scope's code is itself being cancelled, which must not turn into a failure.
            Err(Refusal::Closed) if scope.role.is_lexical() => {
                Err(scope.cause().unwrap_or_else(|| scope.refused(Refusal::Closed)))
            }
            Err(refusal) => Err(scope.refused(refusal)),
        })
    }
}

impl<T> Task<T> {
    /// Cancels the task and all that it started. Its scope carries on.
    pub fn cancel(&self) {
        self.cancel_with("the task was told to stop");
    }

    /// Like [`Task::cancel`], with a cause. The first cause stays.
    pub fn cancel_with(&self, cause: impl Into<BoxError>) {
        if let Ok(started) = &self.0 {
            started.claim.0.cancel(&Error::cancelled(cause));
        }
    }

    /// Whether the result is ready. It is at once for a task that its scope refused.
    pub fn is_finished(&self) -> bool {
        self.0.as_ref().map_or(true, |started| started.value.is_finished())
    }
}

impl<T> Future for Task<T> {
    type Output = Result<T, Error>;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let Started { value, claim } = self.get_mut().0.as_mut().map_err(|refusal| refusal.clone())?;
        Pin::new(value).poll(cx).map(|value| claim.0.outcome(value.ok().flatten()))
    }
}

impl<T> fmt::Debug for Task<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Task").field("finished", &self.is_finished()).finish_non_exhaustive()
    }
}
