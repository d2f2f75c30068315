//! What the commands and the TUI both stand on: an open project, and the work that can be done on it.

mod block;
pub mod check;
pub mod effects;
pub mod measure;
pub mod parallel;
pub mod sweep;
mod workspace;

pub use block::{Block, BlockOrigin};
pub use workspace::{ArchOrigin, Compiled, Machine, Opening, Workspace};
