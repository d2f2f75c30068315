//! The variants as the user is editing them, and the table that shows them side by side.

mod action;
mod history;
pub mod moved_loops;
pub mod past;
mod state;
mod update;
mod view;

pub use action::{Action, BINDINGS, HINTS};
pub use state::{Variants, VariantsPane};
pub use update::{act, click, redo, save, settle, step, take_command, undo};
pub use view::draw;
#[cfg(test)]
pub use view::visible_rows;
