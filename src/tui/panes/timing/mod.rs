//! The Timing tab: a row for each variant, what they have to say, and speed against error.

mod distribution;
mod scatter;
mod state;
mod summary;
mod table;
#[cfg(test)]
mod tests;
mod update;
mod view;

pub use state::{LaunchQuery, TimedVariant, TimingPane, Timings};
pub use summary::summary_of_selected;
pub use update::{
    has_old_results, launch_mismatch, prepare_to_launch, settle, start, switch_mode, take_timings, unplanned_launches,
};
pub use view::draw;
