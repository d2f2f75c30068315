//! What the commands and the TUI both stand on: an open project, and the work that can be done on it.

mod block;
pub mod effects;
pub mod parallel;
mod workspace;

pub use block::{Block, BlockOrigin};
pub use workspace::{ArchOrigin, Compiled, Machine, Opening, Workspace};
