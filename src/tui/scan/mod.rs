//! The list of every kernel of a project, a binary or a folder of recordings, to sort, filter and open.
//!
//! A kernel opens in a warpdial of its own, which has the terminal until it quits. The scan goes on meanwhile.

mod action;
mod kernels;
mod recorded;
mod run;
mod scanned;
mod state;
mod update;
mod view;

pub use action::{Action, BINDINGS};
pub use recorded::Recorded;
pub use run::{Start, run, run_recorded};
