//! What the commands and the TUI both stand on: an open project, and the work that can be done on it.

pub mod benchmark;
mod block;
pub mod check;
mod diagnostics;
mod draft;
pub mod effects;
mod fragment;
mod imports;
mod machine;
pub mod measure;
pub mod sweep;
mod templates;
pub mod watch;
mod workspace;

pub use block::{Block, BlockOrigin};
pub use imports::BuildFlags;
pub use machine::Machine;
pub use templates::TEMPLATE;
pub use workspace::{ArchOrigin, Compiled, Opening, Workspace};
