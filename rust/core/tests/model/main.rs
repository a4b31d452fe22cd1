//! Random operations on the tree and the timers, each compared with a model that is too simple to be wrong.
//!
//! `PROPTEST_CASES` sets how many sequences run. A failure prints the shortest one that shows it.

#![cfg(not(loom))]

mod limits;
mod timers;
mod tree;

fn config() -> proptest::test_runner::Config {
    proptest::test_runner::Config { failure_persistence: None, ..Default::default() }
}
