#![cfg_attr(feature = "tokio", doc = include_str!("../README.md"))]
#![cfg_attr(not(feature = "tokio"), doc = "Ironscope's engine. The API needs the `tokio` feature.")]
#![forbid(unsafe_code)]

// For Ironscope's JNI library. It may change in any release.
#[doc(hidden)]
pub mod engine;

#[cfg(all(feature = "tokio", not(loom)))]
mod api;
#[cfg(all(feature = "tokio", not(loom)))]
pub use api::*;
