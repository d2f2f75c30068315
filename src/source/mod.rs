//! The user's source files: reading them, following their includes, and changing definitions in memory.

pub mod cxx;
pub mod dependency;
pub mod overrides;
pub mod stand_ins;
mod text;
pub mod tree;

pub use text::{ascii, prepare, read, read_ptx};
