//! The user's source files: a snapshot of them, the includes between them, and what is changed in them in memory.

pub mod cxx;
pub mod dependency;
pub mod dialect;
pub mod frozen;
pub mod history;
pub mod lines;
pub mod overrides;
mod snapshot;
pub mod stand_ins;
mod text;
pub mod tree;
pub mod unroll;

pub use snapshot::{Entry, Snapshot};
pub use text::{ascii, for_compiler, moved_lines};
