//! Sweeps: going through the combinations of some settings to find the best. docs/tune.md has the method.
//!
//! A [`Job`] streams the variants of its space through the compilers and, if there is a GPU, through a race.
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

pub use crate::support::progress::Progress;
pub use dimension::{Dimension, labels, word};
pub use job::{Event, Job, Options};
pub use record::{Contribution, Difference, Figures, Row, Sweep};
pub use standings::Spread;
