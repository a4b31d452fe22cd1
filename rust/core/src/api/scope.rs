//! The handle through which work enters a scope.

use std::fmt;
use std::panic::Location;
use std::sync::Arc;

use super::error::{BoxError, Error};
use super::node::{Node, Role};
use super::offload::offload;
use super::snapshot::Snapshot;
use super::task::Task;

/// Starts work in a scope, from any thread. Clones are cheap, and do not keep the scope open.
///
/// [`scope`](crate::scope) and [`supervisor_scope`](crate::supervisor_scope) pass one to their body,
/// and a [`CloseableScope`](crate::CloseableScope) dereferences to one.
#[derive(Clone)]
pub struct Scope(pub(super) Arc<Node>);

impl Scope {
    /// Starts a task for its effects. A failure fails the scope or, under a supervisor, goes to the handler.
    ///
    /// A scope that is cancelled, closed, shutting down or over drops `task` unpolled, and the
    /// returned handle gives the reason.
    ///
    /// ```
    /// # #[tokio::main(flavor = "current_thread")] async fn main() -> Result<(), ironscope::Error> {
    /// let (done, all_done) = std::sync::mpsc::channel();
    /// ironscope::scope(async |scope| {
    ///     for part in 0..3 {
    ///         let done = done.clone();
    ///         scope.launch(async move { Ok(done.send(part)?) });
    ///     }
    ///     Ok(())
    /// })
    /// .await?;
    /// assert_eq!(all_done.try_iter().count(), 3);
    /// # Ok(()) }
    /// ```
    #[track_caller]
    pub fn launch(&self, task: impl Future<Output = Result<(), BoxError>> + Send + 'static) -> Task<()> {
        Task::start(&self.0, Role::Launched, Location::caller(), task)
    }

    /// Starts a task for its value. It is refused as by [`Scope::launch`].
    ///
    /// A failure goes to whoever awaits the handle, and outside a supervisor fails the scope as well.
    /// Under a supervisor, the handler hears of it only if the handle is dropped without the result.
    ///
    /// ```
    /// # #[tokio::main(flavor = "current_thread")] async fn main() {
    /// let port = ironscope::scope(async |scope| {
    ///     let port = scope.spawn(async { Ok("8080".parse::<u16>()?) });
    ///     Ok(port.await?)
    /// });
    /// assert_eq!(port.await.unwrap(), 8080);
    /// # }
    /// ```
    #[track_caller]
    #[must_use = "use `launch` for a task whose result nobody awaits"]
    pub fn spawn<T: Send + 'static>(
        &self,
        task: impl Future<Output = Result<T, BoxError>> + Send + 'static,
    ) -> Task<T> {
        Task::start(&self.0, Role::Spawned, Location::caller(), task)
    }

    /// Runs a blocking closure on the scope's own [threads](crate::Builder::threads), or else on a
    /// shared pool of up to 512. The call is queued at the first poll, and obeys both its caller and this scope:
    ///
    /// - If either is cancelled while it is queued, it never runs, and the caller does not wait for a thread.
    /// - If either is cancelled while it runs, [`is_active`](crate::is_active) turns false inside it.
    ///   The caller waits, gets the result, and meets its cancellation at a later suspension.
    /// - If the future is dropped while it runs, it is left behind. The scope still waits for it, its
    ///   value is dropped, and its failure goes to the handler.
    ///
    /// # Errors
    /// The closure's error or panic. [`Closed`](crate::ErrorKind::Closed) if the scope is cancelled or
    /// closed, or is shutting down and the caller is not its own work.
    /// [`Full`](crate::ErrorKind::Full) past [`max_calls`](crate::Builder::max_calls).
    ///
    /// ```
    /// # #[tokio::main(flavor = "current_thread")] async fn main() -> Result<(), ironscope::Error> {
    /// let disk = ironscope::CloseableScope::builder("disk").threads(2).build()?;
    /// let here = disk.offload(|| Ok(std::fs::canonicalize(".")?)).await?;
    /// assert!(here.is_absolute());
    /// # Ok(()) }
    /// ```
    #[track_caller]
    pub fn offload<F, T>(&self, call: F) -> impl Future<Output = Result<T, Error>> + Send + use<F, T>
    where
        F: FnOnce() -> Result<T, BoxError> + Send + 'static,
        T: Send + 'static,
    {
        offload(Arc::clone(&self.0), Location::caller(), call)
    }

    /// Cancels the scope and all below it, for good.
    pub fn cancel(&self) {
        self.cancel_with("the scope was told to stop");
    }

    /// Like [`Scope::cancel`], with a cause, which reaches all below it. The first cause stays.
    ///
    /// ```
    /// # #[tokio::main(flavor = "current_thread")] async fn main() {
    /// let ended = ironscope::scope(async |scope| Ok(scope.cancel_with(std::fmt::Error))).await.unwrap_err();
    /// assert!(ended.is_cancelled() && ended.downcast_ref::<std::fmt::Error>().is_some());
    /// # }
    /// ```
    pub fn cancel_with(&self, cause: impl Into<BoxError>) {
        self.0.cancel(&Error::cancelled(cause));
    }

    /// Cancels the tasks launched or spawned so far, and leaves the scope usable.
    ///
    /// ```
    /// # #[tokio::main(flavor = "current_thread")] async fn main() {
    /// let winner = ironscope::scope(async |scope| {
    ///     scope.launch(std::future::pending());
    ///     let winner = scope.spawn(async { Ok("mirror") }).await?;
    ///     scope.cancel_tasks();
    ///     Ok(winner)
    /// });
    /// assert_eq!(winner.await.unwrap(), "mirror");
    /// # }
    /// ```
    pub fn cancel_tasks(&self) {
        let cause = Error::cancelled("the scope's tasks were told to stop");
        self.0.change(|tree| {
            for (id, depth) in tree.subtree(self.0.id()) {
                if depth == 1 && tree.payload(id).is_some_and(|it| it.role.is_task()) {
                    tree.cancel(id, Some(cause.clone()));
                }
            }
        });
    }

    /// Whether the scope has been cancelled, closed or failed.
    pub fn is_cancelled(&self) -> bool {
        self.0.gate.is_cancelled()
    }

    /// What is in and below the scope now. See [`Snapshot`] for an example.
    pub fn dump(&self) -> Snapshot {
        Snapshot::of(&self.0)
    }
}

impl fmt::Debug for Scope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (site, cancelled) = (self.0.site, self.is_cancelled());
        f.debug_struct("Scope").field("site", site).field("cancelled", &cancelled).finish_non_exhaustive()
    }
}
