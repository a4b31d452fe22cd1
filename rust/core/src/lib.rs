//! The scope tree, scheduler and timers.
