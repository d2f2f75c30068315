//! The Log tab: what the tools said about the selected variant, and the exact commands.

mod state;
mod update;
mod view;

pub use state::{LogPane, diagnostics, place_under_cursor};
pub use update::{click, jump_to_source, settle, step};
pub use view::draw;
