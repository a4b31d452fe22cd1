//! The node whose code is running on this thread.

use std::sync::Arc;

use super::error::Error;
use super::node::{Node, Role};

scoped_tls::scoped_thread_local!(static CURRENT: Arc<Node>);

impl Node {
    pub(super) fn enter<R>(self: &Arc<Self>, run: impl FnOnce() -> R) -> R {
        CURRENT.set(self, run)
    }

    pub(super) fn current() -> Option<Arc<Self>> {
        CURRENT.is_set().then(|| CURRENT.with(Arc::clone))
    }

    /// The cancellation that code in this node should obey. For a call it may be its caller's.
    pub(super) fn cancellation(&self) -> Option<Error> {
        self.nest().find_map(Node::cause)
    }
}

/// Whether the calling task, scope or offloaded call should carry on. True outside any scope.
///
/// Cancellation drops a future at its next suspension. Code that runs for long without one checks
/// this, or [`ensure_active`].
///
/// ```
/// # #[tokio::main(flavor = "current_thread")] async fn main() {
/// let _ = ironscope::scope(async |scope| {
///     assert!(ironscope::is_active());
///     scope.cancel();
///     assert!(!ironscope::is_active());
///     Ok(())
/// })
/// .await;
/// # }
/// ```
pub fn is_active() -> bool {
    ensure_active().is_ok()
}

/// Like [`is_active`], but for `?`.
///
/// # Errors
/// [`Cancelled`](crate::ErrorKind::Cancelled), with the cause.
///
/// ```
/// use std::time::Duration;
/// # #[tokio::main(flavor = "current_thread")] async fn main() {
/// let search = ironscope::timeout(Duration::from_millis(10), async {
///     for _candidate in 0..u64::MAX {
///         ironscope::ensure_active()?;
///     }
///     Ok(())
/// });
/// assert_eq!(search.await.unwrap_err().kind(), ironscope::ErrorKind::TimedOut);
/// # }
/// ```
pub fn ensure_active() -> Result<(), Error> {
    if !CURRENT.is_set() {
        return Ok(());
    }
    CURRENT.with(|current| {
        // The timers of these share a tokio task with the caller, which may be keeping them from firing.
        for node in current.nest().take_while(|node| node.role.is_lexical()) {
            if let Role::Timeout(deadline) = &node.role {
                deadline.check(node);
            }
        }
        current.cancellation().map_or(Ok(()), Err)
    })
}

/// Why the calling task was cancelled, if it was. Unlike [`ensure_active`], this sees out of a cleanup
/// and out of [`non_cancellable`](crate::non_cancellable).
///
/// ```
/// # #[tokio::main(flavor = "current_thread")] async fn main() {
/// let _ = ironscope::scope(async |scope| {
///     scope.cancel_with("the client left");
///     assert_eq!(ironscope::cancel_cause().unwrap().to_string(), "cancelled: the client left");
///     Ok(())
/// })
/// .await;
/// # }
/// ```
pub fn cancel_cause() -> Option<Error> {
    let current = Node::current()?;
    current.cancellation().or_else(|| {
        let tree = current.family.tree.lock();
        tree.path(current.id()).find_map(|id| tree.payload(id)?.cause())
    })
}

/// Fails for a cancelled caller, but suspends first: a loop that ignores errors must not outlive its task.
pub(super) async fn checkpoint(caller: Option<&Node>) -> Result<(), Error> {
    let Some(cause) = caller.and_then(Node::cancellation) else { return Ok(()) };
    tokio::task::yield_now().await;
    Err(cause)
}
