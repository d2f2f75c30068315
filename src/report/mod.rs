//! Results as text and as JSON.

pub mod benchmark;
pub mod check;
pub mod diff;
pub mod effects;
pub mod kernels;
pub mod sweep;
pub mod table;
pub mod timing;
pub mod toolchain;
