//! Checks the engine's races under every schedule and every reordering that loom can produce.
//!
//! `scripts/mutate.sh` shows that each model fails when the fence or check that it guards is removed.

#![cfg(loom)]

mod host;
mod pool;
mod timers;
mod tree;

/// `LOOM_MAX_PREEMPTIONS` overrides the bound.
fn check(model: impl Fn() + Send + Sync + 'static) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound.get_or_insert(3);
    builder.max_branches = 10_000;
    builder.check(model);
}
