//! The scope tree, the scheduler and the timers, as state machines with no threads of their own.
//!
//! A *host* (the JVM, or this crate's API for tokio) supplies the threads, and carries out what the
//! engine decides: whom to wake, how long to sleep, what to cancel. The engine never calls its host,
//! so it never holds a lock across foreign code.

mod arena;
pub mod clock;
pub mod pool;
pub mod sync;
pub mod timers;
pub mod tree;
