//! Sweeps: going through the combinations of some settings to find the best. docs/tune.md has the method.
//!
//! A [`Tuner`] streams the variants of its space through the compilers and, if there is a GPU, through a race.
//! What it finds is a [`Sweep`], which needs neither a GPU nor a toolchain to be shown again.

mod automatic;
mod dimension;
mod job;
mod race;
mod record;
mod reduce;
pub mod saved;
mod search;
mod space;
mod standings;
mod stream;
mod tally;
#[cfg(test)]
mod tests;

pub use dimension::{Dimension, labels, word};
pub use job::{Event, Options, Tuner};
pub use record::{Contribution, Difference, Figures, Row, Sweep};
pub use standings::Spread;

// SHIM: use Tuner
pub type Job<'a> = Tuner<'a>;
// SHIM: use support::progress::Progress
pub type Progress = crate::support::progress::Progress;
