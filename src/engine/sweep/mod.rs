//! Sweeps: going through the combinations of some settings to find the best. docs/tune.md has the method.
//!
//! Start at tuner.rs. A [`Tuner`] has a `Stream` compile the combinations of its `Scope`, and a `Scoresheet` give each a
//! row. With a GPU, a `Race` times them and holds a final. Last, a `Reducer` finds the settings that mattered.
//! Without a GPU, a `CostEstimate` orders the rows, and there is no winner.
//! The result is a [`Sweep`], which needs neither a GPU nor a toolchain to be shown again. [`TuneCommand`] adds what the
//! command needs around that.

mod automatic;
mod axis;
mod caveats;
mod command;
mod estimate;
mod gaussian_process;
mod probe;
mod race;
mod record;
mod reduce;
mod require;
pub mod saved;
mod schedule;
mod scope;
mod scoresheet;
mod search;
mod space;
mod standings;
mod stream;
#[cfg(test)]
mod tests;
mod tuner;
mod value_list;

pub use axis::{SweepAxis, labels};
pub use command::TuneCommand;
pub use record::{Contribution, DiffText, Reduced, Row, Sweep};
pub use standings::Spread;
pub use tuner::{Event, Options, Tuner};
