//! Monotonic time, as nanoseconds since its first reading.

/// A point in time or a length of time, in nanoseconds.
pub type Nanos = u64;

pub(crate) const MICROSECOND: Nanos = 1_000;

/// The time now.
#[cfg(not(loom))]
pub fn now() -> Nanos {
    static ORIGIN: std::sync::LazyLock<std::time::Instant> = std::sync::LazyLock::new(std::time::Instant::now);
    let elapsed = ORIGIN.elapsed();
    elapsed.as_secs() * 1_000_000_000 + Nanos::from(elapsed.subsec_nanos())
}

#[cfg(loom)]
loom::lazy_static! {
    static ref MODEL_TIME: std::sync::atomic::AtomicU64 = std::sync::atomic::AtomicU64::new(0);
}

/// The time now. In a model it stands still unless a thread calls [`pass`].
#[cfg(loom)]
pub fn now() -> Nanos {
    MODEL_TIME.load(std::sync::atomic::Ordering::Relaxed)
}

/// Moves a model's time on.
#[cfg(loom)]
pub fn pass(time: Nanos) {
    MODEL_TIME.fetch_add(time, std::sync::atomic::Ordering::Relaxed);
}
