//! What every layer stands on.

pub mod arch;
pub mod cache;
pub mod diagnostic;
pub mod expr;
pub mod files;
pub mod filter;
pub mod hash;
pub mod log;
pub mod mapping;
pub mod own_program;
pub mod pool;
pub mod process;
pub mod progress;
pub mod ranges;
pub mod release;
pub mod sealed;
pub mod sync;
pub mod text;
