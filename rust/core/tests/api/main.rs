//! The public API, used as a program would. Tests are named for the promises that they check.
//!
//! Tests with timers run on tokio's paused clock, and tests with threads wait on events.

#![cfg(all(feature = "tokio", not(loom)))]

mod cleanup;
mod closeable;
mod offload;
mod races;
mod shutdown;
mod structure;
mod support;
