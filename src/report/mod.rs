//! Results as text and as JSON.

pub mod benchmark;
pub mod check;
pub mod diff;
pub mod effects;
// SHIM: use engine::export
pub use crate::engine::export;
pub mod kernels;
pub mod sweep;
pub mod table;
pub mod timing;
pub mod toolchain;
