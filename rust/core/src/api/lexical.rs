//! Scopes that are futures.

use std::panic::Location;
use std::sync::Arc;

use tokio::runtime::Handle;

use super::current::checkpoint;
use super::error::{BoxError, Error};
use super::failure::Handler;
use super::node::{Family, Node, Role, Site};
use super::run::{Claim, Run};
use super::scope::Scope;
use crate::engine::tree::Refusal;

/// Runs `body`, and then waits for every task started in the scope.
///
/// The first failure, of the body or of a task, cancels all the rest. The scope is a child of the
/// task that first polls it, if there is one. The body runs in place, so it may borrow.
///
/// Dropping the future cancels the scope. The enclosing task then waits for it to end, and fails if it fails.
///
/// # Errors
/// The first failure, with later ones in [`Error::suppressed`]; or else the scope's cancellation.
///
/// # Panics
/// If polled outside a tokio runtime.
///
/// ```
/// # #[tokio::main(flavor = "current_thread")] async fn main() -> Result<(), ironscope::Error> {
/// let sum = ironscope::scope(async |scope| {
///     let left = scope.spawn(async { Ok(20) });
///     let right = scope.spawn(async { Ok(22) });
///     Ok(left.await? + right.await?)
/// })
/// .await?;
/// assert_eq!(sum, 42);
/// # Ok(()) }
/// ```
#[track_caller]
pub fn scope<F, T>(body: impl FnOnce(Scope) -> F) -> impl Future<Output = Result<T, Error>>
where
    F: Future<Output = Result<T, BoxError>>,
{
    run_scope(Role::Scope, Location::caller(), None, body)
}

/// Like [`scope`], but a task's failure cancels nothing else.
///
/// The failure of a [spawned](Scope::spawn) task goes to whoever awaits it. That of a
/// [launched](Scope::launch) one goes to the nearest handler, or to standard error if there is none.
///
/// # Errors
/// The failure of the body itself, which does cancel the tasks; or the scope's cancellation.
///
/// ```
/// # #[tokio::main(flavor = "current_thread")] async fn main() -> Result<(), ironscope::Error> {
/// let page = ironscope::supervisor_scope(async |scope| {
///     let title = scope.spawn(async { Ok("Inbox") });
///     let unread = scope.spawn(async { Err("the counter is down".into()) });
///     Ok((title.await?, unread.await.unwrap_or(0)))
/// })
/// .await?;
/// assert_eq!(page, ("Inbox", 0));
/// # Ok(()) }
/// ```
#[track_caller]
pub fn supervisor_scope<F, T>(body: impl FnOnce(Scope) -> F) -> impl Future<Output = Result<T, Error>>
where
    F: Future<Output = Result<T, BoxError>>,
{
    run_scope(Role::Supervisor, Location::caller(), None, body)
}

/// A [`supervisor_scope`] with a handler, which hears once of each failure below it that nobody receives.
///
/// ```
/// # #[tokio::main(flavor = "current_thread")] async fn main() -> Result<(), ironscope::Error> {
/// let (log, logged) = std::sync::mpsc::channel();
/// let on_failure = move |error: ironscope::Error| log.send(error.to_string()).unwrap();
/// ironscope::supervisor_scope_with(on_failure, async |scope| {
///     scope.launch(async { Err("disk full".into()) });
///     Ok(())
/// })
/// .await?;
/// assert_eq!(logged.try_recv().unwrap(), "disk full");
/// # Ok(()) }
/// ```
#[track_caller]
pub fn supervisor_scope_with<F, T>(
    on_failure: impl Fn(Error) + Send + Sync + 'static,
    body: impl FnOnce(Scope) -> F,
) -> impl Future<Output = Result<T, Error>>
where
    F: Future<Output = Result<T, BoxError>>,
{
    run_scope(Role::Supervisor, Location::caller(), Some(Arc::new(on_failure)), body)
}

/// Runs `body` to its end even if the calling task is, or gets, cancelled.
///
/// The task meets its cancellation at its first suspension afterwards. Scopes and timeouts inside
/// work as usual. Code that drops this future, such as `tokio::select!`, still stops it; for work that
/// must run however a task ends, use [`defer`](crate::defer).
///
/// # Errors
/// The body's failure.
///
/// ```
/// # #[tokio::main(flavor = "current_thread")] async fn main() {
/// let mut written = Vec::new();
/// let _ = ironscope::scope(async |scope| {
///     scope.cancel();
///     ironscope::non_cancellable(async {
///         written.push("header");
///         tokio::task::yield_now().await;
///         written.push("body");
///         Ok(())
///     })
///     .await?;
///     Ok(())
/// })
/// .await;
/// assert_eq!(written, ["header", "body"]);
/// # }
/// ```
#[track_caller]
pub fn non_cancellable<T>(body: impl Future<Output = Result<T, BoxError>>) -> impl Future<Output = Result<T, Error>> {
    let site = Location::caller();
    async move {
        let _shield = Shield::around_current();
        let claim = open(Role::NonCancellable, site, None).await?;
        claim.0.outcome(Run::new(Arc::clone(&claim.0), body).await)
    }
}

async fn run_scope<F, T>(
    role: Role,
    site: Site,
    handler: Option<Handler>,
    body: impl FnOnce(Scope) -> F,
) -> Result<T, Error>
where
    F: Future<Output = Result<T, BoxError>>,
{
    let claim = open(role, site, handler).await?;
    let scope = Scope(Arc::clone(&claim.0));
    claim.0.outcome(Run::new(Arc::clone(&claim.0), async move { body(scope).await }).await)
}

/// Adds a node below the current one, or else as the root of a new tree.
pub(super) async fn open(role: Role, site: Site, handler: Option<Handler>) -> Result<Claim, Error> {
    let Some(parent) = Node::current() else {
        let root = Node::new(Family::new(Handle::current()).with_handler(handler), role, site, None);
        root.plant();
        return Ok(Claim(root));
    };
    let shielded = matches!(role, Role::NonCancellable);
    let family = Arc::clone(&parent.family).with_handler(handler);
    let node = Node::new(family, role, site, (!shielded).then(|| Arc::clone(&parent)));
    let attached = node.attach(&mut parent.family.tree.lock(), &parent, shielded);
    let Err(refusal) = attached else { return Ok(Claim(node)) };
    if refusal == Refusal::Closed {
        checkpoint(Some(&parent)).await?;
    }
    Err(parent.refused(refusal))
}

/// While this lives, cancellation does not drop the futures that were running when it was made.
pub(super) struct Shield(Option<Arc<Node>>);

impl Shield {
    pub(super) fn around_current() -> Self {
        Self(Node::current().inspect(|current| _ = current.shield()))
    }
}

impl Drop for Shield {
    fn drop(&mut self) {
        if let Some(node) = &self.0 {
            node.unshield(false);
        }
    }
}
