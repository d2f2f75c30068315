//! The terminal UI. `app` holds the state, answers messages and does the work; `panes` are the parts of the screen,
//! and `widgets` what they are drawn with. `scan` is the screen before that one, for a project, a binary or a recording.

mod action;
mod app;
mod config;
mod highlight;
mod keymap;
mod panes;
pub mod scan;
mod terminal;
mod theme;
mod widgets;

pub use app::{RecordRequest, Start, run};
