//! Ironscope beside tokio-util's `CancellationToken` with `TaskTracker`, `JoinSet` and `spawn_blocking`.

#[cfg(not(loom))]
mod workloads;

fn main() {
    #[cfg(not(loom))]
    workloads::run();
}
