//! Destructors that may suspend.

use std::fmt;
use std::ops::{Deref, DerefMut};
use std::panic::Location;
use std::pin::Pin;
use std::sync::Arc;

use tokio::runtime::Handle;
use tokio::sync::oneshot::{self, error::TryRecvError};

use super::error::BoxError;
use super::node::{Family, Node, Role, Site};
use super::run::Run;

type Cleanup<T> = Box<dyn FnOnce(T) -> Pin<Box<dyn Future<Output = Result<(), BoxError>> + Send>> + Send + Sync>;

/// Wraps `value` in a guard that, when dropped, hands it to an asynchronous `cleanup`.
///
/// This is the `finally` of a task. The cleanup starts whether the task returns, fails, panics or is
/// cancelled, and cancellation cannot reach it. It belongs to the task or scope that drops the guard,
/// which ends only after it, and fails if it fails. Code after the drop does not wait for it.
///
/// A task's cleanups run one at a time, in the order of their drops, and after any scope that the task
/// dropped earlier has ended. A guard dropped outside any scope runs its cleanup as a plain tokio task.
///
/// # Panics
/// Outside a tokio runtime.
///
/// ```
/// # #[tokio::main(flavor = "current_thread")] async fn main() {
/// let (peer, mut heard) = tokio::sync::mpsc::channel(2);
/// let _ = ironscope::scope(async |scope| {
///     let peer = ironscope::defer(peer, async |peer| Ok(peer.send("goodbye").await?));
///     peer.send("hello").await?;
///     scope.cancel();
///     std::future::pending::<()>().await;
///     Ok(())
/// })
/// .await;
/// assert_eq!([heard.try_recv(), heard.try_recv()], [Ok("hello"), Ok("goodbye")]);
/// # }
/// ```
#[track_caller]
pub fn defer<T, F>(value: T, cleanup: impl FnOnce(T) -> F + Send + Sync + 'static) -> Guard<T>
where
    T: Send + 'static,
    F: Future<Output = Result<(), BoxError>> + Send + 'static,
{
    let home = Node::current().map_or_else(|| Family::new(Handle::current()), |node| Arc::clone(&node.family));
    Guard { armed: Some((value, Box::new(|value| Box::pin(cleanup(value))))), home, site: Location::caller() }
}

/// A value with an asynchronous cleanup, made by [`defer`].
#[must_use = "dropping the guard starts the cleanup"]
pub struct Guard<T: Send + 'static> {
    armed: Option<(T, Cleanup<T>)>,
    /// The runtime and handler for a drop outside any scope.
    home: Arc<Family>,
    site: Site,
}

const ARMED: &str = "a guard has its value until it is consumed";

impl<T: Send + 'static> Guard<T> {
    /// Takes the value back. The cleanup never runs.
    ///
    /// ```
    /// # #[tokio::main(flavor = "current_thread")] async fn main() {
    /// let transaction = ironscope::defer("begun", async |_| Err("rolled back".into()));
    /// assert_eq!(ironscope::Guard::into_inner(transaction), "begun");
    /// # }
    /// ```
    pub fn into_inner(mut guard: Self) -> T {
        guard.armed.take().expect(ARMED).0
    }

    /// Returns the cleanup's node, and what must end before it starts.
    fn place(&self) -> (Arc<Node>, Vec<oneshot::Receiver<()>>) {
        if let Some(task) = Node::current() {
            let node = Node::new(Arc::clone(&task.family), Role::Cleanup, self.site, None);
            if node.attach(&mut task.family.tree.lock(), &task, true).is_ok() {
                let earlier = task.state.lock().unwinding.as_mut().map(|it| std::mem::take(&mut it.earlier));
                task.unwind_after(&node);
                return (node, earlier.unwrap_or_default());
            }
        }
        let family = Family::new(self.home.runtime.clone()).with_handler(self.home.handler.clone());
        let root = Node::new(family, Role::Cleanup, self.site, None);
        root.plant();
        (root, Vec::new())
    }
}

impl<T: Send + 'static> Drop for Guard<T> {
    fn drop(&mut self) {
        let Some((value, cleanup)) = self.armed.take() else { return };
        let (node, earlier) = self.place();
        node.family.runtime.spawn(Run::new(Arc::clone(&node), async move {
            for ended in earlier {
                let _ = ended.await;
            }
            cleanup(value).await
        }));
    }
}

impl<T: Send + 'static> Deref for Guard<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.armed.as_ref().expect(ARMED).0
    }
}

impl<T: Send + 'static> DerefMut for Guard<T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.armed.as_mut().expect(ARMED).0
    }
}

impl<T: Send + fmt::Debug + 'static> fmt::Debug for Guard<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Guard").field(&**self).finish()
    }
}

/// A node's part in the order of cleanups.
#[derive(Default)]
pub(super) struct Unwinding {
    /// The cleanups and dropped scopes that this node's next cleanup waits for.
    earlier: Vec<oneshot::Receiver<()>>,
    /// Dropped when this node is gone.
    ended: Option<oneshot::Sender<()>>,
}

impl Node {
    /// Makes this node's next cleanup wait for `other` to end.
    pub(super) fn unwind_after(&self, other: &Node) {
        let (sender, receiver) = oneshot::channel();
        match &mut *other.state.lock() {
            state if state.gone => return,
            state => state.unwinding.get_or_insert_default().ended = Some(sender),
        }
        let mut state = self.state.lock();
        let earlier = &mut state.unwinding.get_or_insert_default().earlier;
        if earlier.len() == earlier.capacity() {
            earlier.retain_mut(|ended| ended.try_recv() == Err(TryRecvError::Empty));
            earlier.reserve(earlier.len());
        }
        earlier.push(receiver);
    }
}
