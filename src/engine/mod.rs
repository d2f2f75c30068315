//! What the commands and the TUI both stand on: an open project, and the work that can be done on it.

mod as_opened;
pub mod benchmark;
mod block;
mod build;
pub mod check;
mod departures;
pub mod diff;
mod draft;
pub mod effects;
pub mod export;
mod figures;
mod fragment;
pub mod frozen;
mod history;
mod idle_settings;
mod imports;
mod machine;
pub mod measure;
mod module;
mod other_source;
mod pairing;
mod pin;
pub mod profile;
pub mod record;
mod reproduction;
pub mod scan;
mod signature;
pub mod stack;
pub mod swap;
pub mod sweep;
mod templates;
#[cfg(test)]
mod tests;
mod triton;
mod variant;
pub mod watch;
mod workspace;

pub use block::Block;
pub use build::{Compiled, HAS_ORIGINAL};
pub use figures::Figures;
pub use imports::{BuildFlags, CODE as IMPORTED};
pub use machine::Machine;
pub use templates::TEMPLATE;
pub use variant::ArchOrigin;
pub use workspace::{Opening, Workspace};
