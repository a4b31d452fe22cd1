//! Closeable scopes for structured concurrency.

#![forbid(unsafe_code)]

// For Ironscope's JNI library. It may change in any release.
#[doc(hidden)]
pub mod engine;
