//! The list of every kernel of a project or a binary, to sort, filter and open.
//!
//! A kernel opens in a warpdial of its own, which has the terminal until it quits. The scan goes on meanwhile.

mod action;
mod run;
mod state;
mod update;
mod view;

pub use action::{Action, BINDINGS};
pub use run::{Start, run};
