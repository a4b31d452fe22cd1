//! A blocking call, between its caller and a worker.
//!
//! The call's node is a child of the scope that owns it, and is *enclosed* by its caller. Whoever takes
//! the closure ends the call: a worker, which shields the caller for as long as it runs it, or the
//! caller, to withdraw it.

use std::future::poll_fn;
use std::sync::atomic::Ordering::{AcqRel, Release};
use std::sync::{Arc, OnceLock};

use super::current::checkpoint;
use super::error::{BoxError, Error, ErrorKind};
use super::node::{Node, Role, Site, Tree};
use super::run::Claim;
use super::threads::{Job, Threads};
use crate::engine::sync::Mutex;
use crate::engine::tree::{NodeId, Refusal};

/// A withdrawn call frees its place, but stays in the pool's queue as a *husk* until a worker reaches it.
/// A scope that limits its calls takes none while it has this many.
const MAX_HUSKS: usize = 100_000;

struct Call<F, T> {
    node: Arc<Node>,
    owner: NodeId,
    closure: Mutex<Option<F>>,
    value: Mutex<Option<T>>,
    husk: OnceLock<Arc<()>>,
}

pub(super) async fn offload<F, T>(owner: Arc<Node>, site: Site, closure: F) -> Result<T, Error>
where
    F: FnOnce() -> Result<T, BoxError> + Send + 'static,
    T: Send + 'static,
{
    let node = Node::new(Arc::clone(&owner.family), Role::Call, site, Node::current());
    let caller = node.enclosing.as_deref();
    checkpoint(caller).await?;
    let husks = match &owner.role {
        Role::Closeable(scope) => scope.husks.as_ref(),
        _ => None,
    };
    // A cancelled scope's own cleanup is never refused.
    if husks.is_some_and(|husks| Arc::strong_count(husks) > MAX_HUSKS) && !owner.gate.is_cancelled() {
        let name = &owner.owner().name;
        return Err(Error::new(ErrorKind::Full, format!("scope {name:?} is stuck behind {MAX_HUSKS} cancelled calls")));
    }
    let admitted = admit(&mut owner.family.tree.lock(), &owner, &node);
    admitted.map_err(|refusal| owner.refused(refusal))?;

    let (closure, value) = (Mutex::new(Some(closure)), Mutex::new(None));
    let call = Arc::new(Call { node: Arc::clone(&node), owner: owner.id(), closure, value, husk: OnceLock::new() });
    let claim = Claim(Arc::clone(&node));
    let mut waiting = Waiting { call: Some(&*call), husks };
    Threads::of(&owner).submit(Arc::clone(&call) as _, &owner.family.runtime);
    poll_fn(|cx| {
        let polled = node.poll_gone(cx);
        if polled.is_pending() && node.cancellation().is_some() && call.withdraw(husks) {
            return node.poll_gone(cx);
        }
        polled
    })
    .await;
    waiting.call = None;
    node.unshield_caller(false);

    let value = call.value.lock().take();
    claim.0.outcome(value).map_err(|error| match caller.and_then(Node::cancellation) {
        Some(cause) if error.is_cancelled() => cause,
        // The owner's cancellation would end a healthy caller in silence.
        None if error.is_cancelled() && owner.gate.is_cancelled() => owner.refused(Refusal::Closed),
        _ => error,
    })
}

fn admit(tree: &mut Tree, owner: &Node, call: &Arc<Node>) -> Result<(), Refusal> {
    // The owner's cancellation reaches its own work through the caller, or spares it if that is a cleanup.
    let own = call.enclosing.as_ref().is_some_and(|caller| caller.is_within(tree, owner));
    tree.begin_call(owner.id(), tree.applicant(owner.id(), own))?;
    call.attach(tree, owner, own).inspect_err(|_| tree.end_call(owner.id()))
}

impl<F, T> Call<F, T> {
    /// Ends the call if no worker has taken it.
    fn withdraw(&self, husks: Option<&Arc<()>>) -> bool {
        let Some(closure) = self.closure.lock().take() else { return false };
        if let Some(husks) = husks {
            self.husk.get_or_init(|| Arc::clone(husks));
        }
        self.skip(closure);
        true
    }

    fn skip(&self, closure: F) {
        self.node.cancel(&Error::cancelled("the call was withdrawn"));
        self.node.attempt(|| {
            drop(closure);
            Ok(())
        });
        self.end();
    }

    fn end(&self) {
        self.node.change(|tree| {
            tree.end_call(self.owner);
            tree.release(self.node.id());
        });
    }
}

impl<F: FnOnce() -> Result<T, BoxError> + Send, T: Send> Job for Call<F, T> {
    fn run(&self) {
        let mut slot = self.closure.lock();
        let Some(closure) = slot.take() else { return };
        let node = &self.node;
        // Under the closure's lock, so that a caller that finds the closure taken also finds the shield.
        let in_time = node.shield();
        node.shielding.store(true, Release);
        drop(slot);
        if !in_time {
            return self.skip(closure);
        }
        let _runtime = node.family.runtime.enter();
        let value = node.attempt(closure);
        *self.value.lock() = value;
        if node.gate.is_cancelled() && node.state.lock().disowned {
            // Dropped here, a late value's destructor is part of what the scope waits for.
            let late = self.value.lock().take();
            node.attempt(|| {
                drop(late);
                Ok(())
            });
        }
        self.end();
    }
}

impl Node {
    /// Ends a call's shield, if it still has it. The caller does so as it takes the result. The worker
    /// does too, and owes the caller a poll, in case the caller has stopped polling the call.
    pub(super) fn unshield_caller(&self, owe_poll: bool) {
        if self.shielding.swap(false, AcqRel) {
            self.unshield(owe_poll);
        }
    }
}

/// Withdraws the call, or leaves it behind, if its future is dropped.
struct Waiting<'a, F, T> {
    call: Option<&'a Call<F, T>>,
    husks: Option<&'a Arc<()>>,
}

impl<F, T> Drop for Waiting<'_, F, T> {
    fn drop(&mut self) {
        if let Some(call) = self.call.filter(|call| !call.withdraw(self.husks)) {
            call.node.cancel(&Error::cancelled("the call was left behind"));
            call.node.unshield_caller(false);
        }
    }
}
