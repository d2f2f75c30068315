//! The Tune tab: a sweep's results as they arrive, in a table that sorts and filters, and in charts.

mod action;
mod charts;
mod filter;
mod headline;
mod layout;
mod state;
mod table;
#[cfg(test)]
mod tests;
mod update;
mod view;

use action::Request;
pub use action::{Action, BINDINGS, OLD_MOVES};
pub use state::SweepPane;
pub use update::{act, start, take_ended, take_saved};
