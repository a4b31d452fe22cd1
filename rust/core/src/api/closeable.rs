//! Scopes that last as long as their owner.

use std::fmt;
use std::ops::Deref;
use std::panic::Location;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use tokio::runtime::Handle;
use tokio::sync::SetOnce;

use super::error::{Error, ErrorKind};
use super::failure::Handler;
use super::node::{Family, Node, Role};
use super::scope::Scope;
use super::shutdown::{ShutdownReport, shutdown};
use super::snapshot::Snapshot;
use super::threads::Threads;
use crate::engine::pool::MAX_THREADS;
use crate::engine::tree::State;

/// A supervising scope that lasts until it is closed or dropped: a field of a service, say.
///
/// It dereferences to a [`Scope`], through which work starts.
///
/// ```
/// use std::time::Duration;
/// # #[tokio::main(flavor = "current_thread")] async fn main() {
/// let mail = ironscope::CloseableScope::new("mail");
/// let sending = mail.spawn(async { Ok("sent") });
/// let report = mail.shutdown(Duration::from_secs(30), Duration::from_secs(5)).await;
/// assert!(report.is_terminated());
/// assert_eq!(sending.await.unwrap(), "sent");
/// # }
/// ```
#[must_use = "dropping the scope closes it"]
pub struct CloseableScope(Scope);

impl CloseableScope {
    /// A scope on the current runtime, with no parent, no handler and no threads of its own.
    ///
    /// # Panics
    /// Outside a tokio runtime.
    #[track_caller]
    pub fn new(name: impl Into<String>) -> Self {
        match Self::builder(name).build() {
            Ok(scope) => scope,
            Err(error) => panic!("{error}"),
        }
    }

    /// Sets up a scope. Its name appears in dumps, in errors and in the names of its threads.
    pub fn builder(name: impl Into<String>) -> Builder {
        Builder { name: name.into(), parent: None, threads: None, max_calls: usize::MAX, handler: None }
    }

    /// A handle for a task or thread that starts work in this scope.
    pub fn handle(&self) -> Scope {
        self.0.clone()
    }

    /// Closes this scope and those below it, and cancels their work. It never waits: cleanups carry
    /// on, and the scope's threads end after them.
    ///
    /// ```
    /// # #[tokio::main(flavor = "current_thread")] async fn main() {
    /// let feed = ironscope::CloseableScope::new("feed");
    /// let poller = feed.launch(std::future::pending());
    /// feed.close();
    /// assert!(feed.is_closed() && poller.await.unwrap_err().is_cancelled());
    /// # }
    /// ```
    pub fn close(&self) {
        self.node().close("was closed");
    }

    /// Whether this scope, or one above it, has been closed or has finished draining.
    pub fn is_closed(&self) -> bool {
        matches!(self.node().family.tree.lock().state(self.node().id()), State::Closed | State::Gone)
    }

    /// Refuses new work, lets accepted work finish for `grace`, then closes, and waits up to `cleanup`
    /// for what that cancelled. It returns as soon as all is done.
    ///
    /// Accepted work may still open scopes of its own and offload. The scope's own work drains first,
    /// then its child scopes from the newest, all within the one `grace`.
    ///
    /// Any number of callers may shut a scope down. One of its own tasks or calls may too: that one is
    /// not waited for, gets the report, and is then cancelled. Dropping the future after its first poll
    /// closes the scope.
    ///
    /// # Panics
    /// If polled outside a tokio runtime with timers.
    pub async fn shutdown(&self, grace: Duration, cleanup: Duration) -> ShutdownReport {
        shutdown(self.node(), grace, cleanup).await
    }

    fn node(&self) -> &Node {
        &self.0.0
    }
}

impl Deref for CloseableScope {
    type Target = Scope;

    fn deref(&self) -> &Scope {
        &self.0
    }
}

impl Drop for CloseableScope {
    fn drop(&mut self) {
        self.node().close("was dropped");
    }
}

impl fmt::Debug for CloseableScope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (name, closed) = (&self.node().owner().name, self.is_closed());
        f.debug_struct("CloseableScope").field("name", name).field("closed", &closed).finish_non_exhaustive()
    }
}

/// Sets up a [`CloseableScope`].
///
/// ```
/// use ironscope::CloseableScope;
/// # #[tokio::main(flavor = "current_thread")] async fn main() -> Result<(), ironscope::Error> {
/// let app = CloseableScope::builder("app").on_failure(|error| eprintln!("{error:#}")).build()?;
/// let db = CloseableScope::builder("db").parent(&app).threads(8).max_calls(1000).build()?;
/// app.close();
/// assert!(db.is_closed());
/// # Ok(()) }
/// ```
#[must_use]
pub struct Builder {
    name: String,
    parent: Option<Arc<Node>>,
    threads: Option<usize>,
    max_calls: usize,
    handler: Option<Handler>,
}

impl Builder {
    /// Puts the scope below `parent`, to be cancelled, closed and shut down with it. It takes the
    /// parent's runtime, and its handler unless it has one. Below a closed parent it starts closed.
    pub fn parent(self, parent: &CloseableScope) -> Self {
        Self { parent: Some(Arc::clone(&parent.0.0)), ..self }
    }

    /// Gives the scope its own threads for [`Scope::offload`], from 1 to 4096. They start on demand,
    /// and end when the scope is closed and its work has ended.
    pub fn threads(self, threads: usize) -> Self {
        Self { threads: Some(threads), ..self }
    }

    /// Refuses an [offload](Scope::offload) while this many, at least 1, are queued or running.
    ///
    /// A call that is cancelled in the queue frees its place at once, but takes some memory until a thread
    /// reaches it. So that a stuck pool stays bounded, the scope also refuses calls while it has 100,000 of those.
    pub fn max_calls(self, max_calls: usize) -> Self {
        Self { max_calls, ..self }
    }

    /// Sets the handler, which hears once of each failure in or below the scope that nobody receives.
    /// It runs on the thread where the work ended, and should not block. Without a handler, or if it
    /// panics, the failure is printed to standard error.
    pub fn on_failure(self, handler: impl Fn(Error) + Send + Sync + 'static) -> Self {
        Self { handler: Some(Arc::new(handler)), ..self }
    }

    /// Makes the scope.
    ///
    /// # Errors
    /// [`ErrorKind::Invalid`] for a number out of range, or with neither a parent nor a current tokio runtime.
    #[track_caller]
    pub fn build(self) -> Result<CloseableScope, Error> {
        let Self { name, parent, threads, max_calls, handler } = self;
        let invalid = |problem: String| Error::new(ErrorKind::Invalid, format!("scope {name:?}: {problem}"));
        if let Some(threads) = threads.filter(|threads| !(1..=MAX_THREADS as usize).contains(threads)) {
            return Err(invalid(format!("threads must be from 1 to {MAX_THREADS}, not {threads}")));
        }
        if max_calls == 0 {
            return Err(invalid("max_calls must be at least 1".into()));
        }
        let family = match &parent {
            Some(parent) => Arc::clone(&parent.family),
            None => Family::new(Handle::try_current().map_err(|error| invalid(error.to_string()))?),
        };
        let threads = threads.map(|threads| Threads::new(&name, threads as u32, None));
        let (owns_pool, max_calls) = (threads.is_some(), u32::try_from(max_calls).unwrap_or(u32::MAX));
        let husks = (max_calls < u32::MAX).then(Arc::default);
        let role = Role::Closeable(Box::new(Owner { name, threads, husks, ..Owner::default() }));
        let node = Node::new(family.with_handler(handler), role, Location::caller(), None);
        let added = node.change(|tree| {
            let added = tree.add_scope(parent.as_ref().map(|it| it.id()), Arc::clone(&node), owns_pool, max_calls);
            added.map(|id| node.set_id(id))
        });
        added.map_err(|refusal| node.refused(refusal))?;
        Ok(CloseableScope(Scope(node)))
    }
}

impl fmt::Debug for Builder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Builder").field("name", &self.name).field("threads", &self.threads).finish_non_exhaustive()
    }
}

/// What the node of a closeable scope has beyond other nodes.
#[derive(Default)]
pub(super) struct Owner {
    pub name: String,
    pub threads: Option<Arc<Threads>>,
    /// If it limits its calls: each one that was withdrawn and is still queued has a clone.
    pub husks: Option<Arc<()>>,
    /// Set when nothing is left but callers of `shutdown`.
    pub settled: SetOnce<()>,
    pub ended: SetOnce<()>,
    /// What was left when a shutdown's grace ran out.
    pub overdue: OnceLock<Snapshot>,
}

impl Owner {
    pub(super) fn settle(&self) {
        let _already = self.settled.set(());
    }

    pub(super) fn end(&self) {
        self.settle();
        let _once = self.ended.set(());
    }

    /// Ends the threads. Returns true if there are none, and otherwise releases `node` after the last.
    pub(super) fn end_pool(&self, node: &Arc<Node>) -> bool {
        let Some(threads) = self.threads.clone().filter(|threads| !threads.end()) else { return true };
        let hold = PoolHold(Arc::clone(node));
        node.family.runtime.spawn_blocking(move || {
            threads.join();
            drop(hold);
        });
        false
    }
}

/// Releases its node even if a runtime that has shut down drops it unrun.
struct PoolHold(Arc<Node>);

impl Drop for PoolHold {
    fn drop(&mut self) {
        self.0.release();
    }
}

impl Node {
    pub(super) fn owner(&self) -> &Owner {
        let Role::Closeable(owner) = &self.role else { unreachable!("only closeable scopes are asked") };
        owner
    }

    pub(super) fn close(&self, why: &str) {
        let cause = Error::cancelled(format!("scope {:?} {why}", self.owner().name));
        self.change(|tree| tree.close(self.id(), Some(cause.clone())));
    }
}
