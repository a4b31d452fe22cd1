//! This host's side of a node in the engine's tree.

use std::panic::Location;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::task::{Context, Poll, Waker};

use tokio::runtime::Handle;

use super::cleanup::Unwinding;
use super::closeable::Owner;
use super::error::{Error, ErrorKind};
use super::failure::{Failures, Handler};
use super::gate::Gate;
use super::retiring::Retiring;
use super::timeout::Deadline;
use crate::engine::sync::Mutex;
use crate::engine::tree::{self, Applicant, MAX_NODES, NodeId, Refusal};

/// A cause of `None` is that of a scope that closed because it had drained.
pub(super) type Tree = tree::Tree<Arc<Node>, Option<Error>>;
pub(super) type Site = &'static Location<'static>;

/// What a node shares with those below it, down to the next scope that has a handler.
#[derive(Clone)]
pub(super) struct Family {
    pub tree: Arc<Mutex<Tree>>,
    pub runtime: Handle,
    pub handler: Option<Handler>,
}

impl Family {
    pub(super) fn new(runtime: Handle) -> Arc<Self> {
        Arc::new(Self { tree: Arc::default(), runtime, handler: None })
    }

    pub(super) fn with_handler(self: Arc<Self>, handler: Option<Handler>) -> Arc<Self> {
        if handler.is_some() { Arc::new(Self { handler, ..Self::clone(&self) }) } else { self }
    }
}

pub(super) enum Role {
    Launched,
    Spawned,
    Cleanup,
    Call,
    Scope,
    Supervisor,
    NonCancellable,
    Timeout(Box<Deadline>),
    Closeable(Box<Owner>),
}

impl Role {
    /// Whether the body runs inside the future that made it, and not as a tokio task of its own.
    pub(super) fn is_lexical(&self) -> bool {
        matches!(self, Self::Scope | Self::Supervisor | Self::NonCancellable | Self::Timeout(_))
    }

    /// Whether it is one of the tasks that a [`Scope`](crate::Scope) starts.
    pub(super) fn is_task(&self) -> bool {
        matches!(self, Self::Launched | Self::Spawned)
    }

    pub(super) fn supervises(&self) -> bool {
        matches!(self, Self::Supervisor | Self::Closeable(_))
    }
}

pub(super) struct Node {
    pub family: Arc<Family>,
    pub role: Role,
    pub site: Site,
    /// The node whose future awaits this one and drops it when cancelled.
    pub enclosing: Option<Arc<Node>>,
    /// A scope's, which its tasks share.
    pub retiring: Option<Arc<Retiring>>,
    pub gate: Gate,
    /// Whether it has ever had any. For a task, only its own body sets this.
    pub has_children: AtomicBool,
    /// For a call: whether it holds a shield on its [`Node::nest`].
    pub shielding: AtomicBool,
    pub state: Mutex<State>,
    id: AtomicU64,
}

#[derive(Default)]
pub(super) struct State {
    /// Woken when the node is cancelled, and when it is gone.
    pub waker: Option<Waker>,
    pub cause: Option<Error>,
    pub gone: bool,
    /// Whether nobody is left to take the outcome.
    pub disowned: bool,
    /// How many calls of `shutdown` are under way in or below the node.
    pub shutdowns: u32,
    /// How many holds on its parent are excused for their sake.
    pub excused: u8,
    pub failures: Option<Box<Failures>>,
    pub unwinding: Option<Box<Unwinding>>,
}

impl Node {
    /// A node that is in no tree yet.
    pub(super) fn new(family: Arc<Family>, role: Role, site: Site, enclosing: Option<Arc<Node>>) -> Arc<Self> {
        let retiring = matches!(role, Role::Scope | Role::Supervisor | Role::Closeable(_)).then(Arc::default);
        let (gate, has_children, shielding, state, id) = Default::default();
        Arc::new(Self { family, role, site, enclosing, retiring, gate, has_children, shielding, state, id })
    }

    /// A task for this scope, which is in no tree yet.
    pub(super) fn new_task(&self, role: Role, site: Site) -> Arc<Self> {
        let (family, retiring) = (Arc::clone(&self.family), self.retiring.clone());
        let (enclosing, gate, has_children, shielding, state, id) = Default::default();
        Arc::new(Self { family, role, site, enclosing, retiring, gate, has_children, shielding, state, id })
    }

    pub(super) fn id(&self) -> NodeId {
        NodeId::from_bits(self.id.load(Ordering::Relaxed))
    }

    pub(super) fn set_id(&self, id: NodeId) {
        self.id.store(id.to_bits(), Ordering::Relaxed);
    }

    /// Enters the tree below `parent`, whose cancellation reaches it unless it is `shielded`.
    pub(super) fn attach(self: &Arc<Self>, tree: &mut Tree, parent: &Node, shielded: bool) -> Result<(), Refusal> {
        if !parent.has_children.load(Ordering::Relaxed) {
            parent.has_children.store(true, Ordering::Relaxed);
        }
        let (node, parent) = (Arc::clone(self), parent.id());
        let id =
            if shielded { tree.add_shielded_task(parent, node) } else { tree.add_task(parent, node, Applicant::New) };
        id.map(|id| self.set_id(id))
    }

    /// Enters a tree that is still empty, as its root.
    pub(super) fn plant(self: &Arc<Self>) {
        self.set_id(self.family.tree.lock().add_root_task(Arc::clone(self)).expect("an empty tree has room"));
    }

    pub(super) fn is_within(&self, tree: &Tree, root: &Node) -> bool {
        Arc::ptr_eq(&self.family.tree, &root.family.tree) && tree.is_within(self.id(), root.id())
    }

    /// This node and those that enclose it, from the inside out.
    pub(super) fn nest(&self) -> impl Iterator<Item = &Node> {
        std::iter::successors(Some(self), |node| node.enclosing.as_deref())
    }

    pub(super) fn cancel(&self, cause: &Error) {
        self.change(|tree| tree.cancel(self.id(), Some(cause.clone())));
    }

    pub(super) fn cause(&self) -> Option<Error> {
        self.gate.is_cancelled().then(|| self.state.lock().cause.clone())?
    }

    /// Keeps the nest's futures from being dropped. Returns whether none of them was cancelled.
    pub(super) fn shield(&self) -> bool {
        self.nest().filter(|node| !node.gate.shield()).count() == 0
    }

    pub(super) fn unshield(&self, owe_poll: bool) {
        for node in self.nest().filter(|node| node.gate.unshield(owe_poll)) {
            let waker = node.state.lock().waker.take();
            waker.into_iter().for_each(Waker::wake);
        }
    }

    /// Waits for the node, and so all below it, to end. A cancellation also wakes the waiter.
    pub(super) fn poll_gone(&self, cx: &Context<'_>) -> Poll<()> {
        let mut state = self.state.lock();
        if state.gone {
            return Poll::Ready(());
        }
        if !state.waker.as_ref().is_some_and(|waker| waker.will_wake(cx.waker())) {
            let _dropped_unlocked = state.waker.replace(cx.waker().clone());
            drop(state);
        }
        Poll::Pending
    }

    /// The error for work that this node refused.
    pub(super) fn refused(&self, refusal: Refusal) -> Error {
        let name = match &self.role {
            Role::Closeable(owner) => format!("scope {:?}", owner.name),
            _ => format!("the scope at {}", self.site),
        };
        match refusal {
            Refusal::Closed => Error::new(ErrorKind::Closed, format!("{name} is closed")),
            Refusal::ShuttingDown => Error::new(ErrorKind::Closed, format!("{name} is shutting down")),
            Refusal::QueueFull => Error::new(ErrorKind::Full, format!("{name} has as many calls as max_calls allows")),
            Refusal::TreeFull => Error::new(ErrorKind::Full, format!("{name} is in a tree of {MAX_NODES} tasks")),
        }
    }
}
