//! Results as text and as JSON.

pub mod benchmark;
pub mod check;
pub mod diff;
pub mod export;
pub mod kernels;
pub mod sweep;
pub mod table;
pub mod timing;
