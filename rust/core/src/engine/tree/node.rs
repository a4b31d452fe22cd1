//! A node of the tree, and the words in which the tree talks to its host.

use crate::engine::clock::Nanos;

/// Names a node. An id outlives its node safely: it then matches nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct NodeId(u64);

impl NodeId {
    pub(super) const INDEX_BITS: u32 = 24;
    /// An id fits in this many bits, and is never zero.
    pub const BITS: u32 = Self::INDEX_BITS + u32::BITS;

    pub(super) fn new(index: u32, serial: u32) -> Self {
        Self(u64::from(serial) << Self::INDEX_BITS | u64::from(index))
    }

    /// The id with these bits. Any value is safe to use.
    pub fn from_bits(bits: u64) -> Self {
        Self(bits)
    }

    /// The id as a number.
    pub fn to_bits(self) -> u64 {
        self.0
    }

    pub(super) fn index(self) -> u32 {
        (self.0 & ((1 << Self::INDEX_BITS) - 1)) as u32
    }

    pub(super) fn serial(self) -> u32 {
        u32::try_from(self.0 >> Self::INDEX_BITS).unwrap_or(0)
    }
}

/// What a node stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Stays until it is closed, and drains after its parent's own work.
    Scope,
    /// Part of its parent's own work. It leaves as soon as it and all below it have ended.
    Task,
}

/// Where a node is in its life.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    /// Takes new work.
    Open,
    /// Takes work only from work that it has accepted.
    Draining,
    /// Cancelled, but not closed.
    Cancelled,
    /// Closed and cancelled, with work or threads left.
    Closed,
    /// Ended, and out of the tree.
    Gone,
}

/// Who asks for admission.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Applicant {
    /// Work from outside.
    New,
    /// Work that accepted work starts.
    Accepted,
    /// Work that is under way whatever the answer, and must be waited for.
    Running,
}

/// Why the tree said no.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    /// The node is cancelled or closed.
    Closed,
    /// The scope is draining.
    ShuttingDown,
    /// The scope has as many calls as it allows.
    QueueFull,
    /// The tree has [`MAX_NODES`](super::MAX_NODES) nodes.
    TreeFull,
}

/// What happened to a node. The first five ask for action, and carry a hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Change {
    /// Refuse new work from now on, and register the work in hand.
    Drain,
    /// Cancel the node's own work, and register it.
    Cancel,
    /// Close a scope that was cancelled earlier.
    Close,
    /// Both at once.
    CancelAndClose,
    /// Nothing needs the scope's pool any more. Release the hold when its threads have ended.
    EndPool,
    /// The scope is closed, and all that is left in and below it is [excused](super::Tree::excuse).
    Settled,
    /// The node has left the tree.
    Gone,
}

/// A change for the host to act on.
#[derive(Debug)]
pub struct Notice<P> {
    /// The node that changed.
    pub node: NodeId,
    /// What happened to it.
    pub change: Change,
    /// The host's data for it.
    pub payload: P,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Drain {
    No,
    OwnWork,
    Children,
}

pub(super) struct Node<P, C> {
    pub serial: u32,
    pub parent: Option<u32>,
    /// The newest child, from which `older` leads to the others.
    pub newest: Option<u32>,
    pub older: Option<u32>,
    pub newer: Option<u32>,
    pub kind: Kind,
    pub cause: Option<C>,
    pub closed: bool,
    pub shielded: bool,
    pub settled: bool,
    pub owns_pool: bool,
    pub drain: Drain,
    pub deadline: Nanos,
    pub holds: u32,
    /// How many of the holds belong to callers of `shutdown`.
    pub excused: u32,
    /// How many of the holds are calls.
    pub calls: u32,
    pub max_calls: u32,
    pub payload: P,
}

impl<P, C> Node<P, C> {
    pub(super) fn new(kind: Kind, payload: P) -> Self {
        Self {
            serial: 0,
            parent: None,
            newest: None,
            older: None,
            newer: None,
            kind,
            cause: None,
            closed: false,
            shielded: false,
            settled: false,
            owns_pool: false,
            drain: Drain::No,
            deadline: Nanos::MAX,
            holds: 0,
            excused: 0,
            calls: 0,
            max_calls: u32::MAX,
            payload,
        }
    }

    pub(super) fn state(&self) -> State {
        if self.closed {
            State::Closed
        } else if self.cause.is_some() {
            State::Cancelled
        } else if self.drain == Drain::No {
            State::Open
        } else {
            State::Draining
        }
    }
}
