//! Results as text and as JSON.

pub mod kernels;
pub mod table;
pub mod timing;
