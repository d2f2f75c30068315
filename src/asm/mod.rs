//! Parsers for what NVIDIA's tools produce: cubins, logs, PTX and SASS.

pub mod cubin;
pub mod kernel;
pub mod log;
pub mod names;

pub use kernel::Kernel;
