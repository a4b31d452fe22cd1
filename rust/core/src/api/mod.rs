//! The API for programs on tokio: a host of the engine, as the Kotlin library is.
//!
//! Every task, scope, cleanup and offloaded call is a [`node::Node`] in an engine tree. Each outermost
//! scope has a tree of its own, so unrelated scopes share no lock.
//!
//! # Invariants
//!
//! 1. A node's body (a future or a closure) has one hold on it, given back after the body has been dropped.
//! 2. A tree's lock is taken before a node's. No user code runs under either, destructors included.
//! 3. Each failure ends in a `Result` or at a handler; `failure.rs` has the rules.

mod cleanup;
mod closeable;
mod current;
mod error;
mod failure;
mod gate;
mod lexical;
mod node;
mod notices;
mod offload;
mod retiring;
mod run;
mod scope;
mod shutdown;
mod snapshot;
mod task;
mod threads;
mod timeout;

pub use cleanup::{Guard, defer};
pub use closeable::{Builder, CloseableScope};
pub use current::{cancel_cause, ensure_active, is_active};
pub use error::{BoxError, Error, ErrorKind};
pub use lexical::{non_cancellable, scope, supervisor_scope, supervisor_scope_with};
pub use scope::Scope;
pub use shutdown::ShutdownReport;
pub use snapshot::Snapshot;
pub use task::Task;
pub use timeout::timeout;
