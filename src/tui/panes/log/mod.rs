//! The Log tab: what the tools said about the selected variant, and the exact commands.

mod state;
mod update;
mod view;

pub use state::{LogPane, MacroCheck, diagnostics, place_under_cursor, wanted_macro_check};
pub use update::{click, jump_to_source, settle, step};
pub use view::draw;
