//! Results as text and as JSON.

pub mod diff;
pub mod kernels;
pub mod sweep;
pub mod table;
pub mod timing;
