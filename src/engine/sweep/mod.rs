//! Sweeps: going through the combinations of some settings to find the best. docs/tune.md has the method.
//!
//! Start at run/mod.rs. A [`Tuner`] has a `Stream` compile the combinations of its `Scope`, and a `Scoresheet` give each a
//! row. With `Gpus`, a `Race` times them and holds a final. Last, a `Reducer` finds the settings that mattered.
//! Without a GPU, a `CostEstimate` orders the rows, and there is no winner.
//! The result is a [`Sweep`], which needs neither a GPU nor a toolchain to be shown again. [`TuneCommand`] adds what the
//! command needs around that. A sweep can be divided into shards, which [`merge`] joins and [`slurm`] submits.

mod automatic;
mod axis;
mod caveats;
mod checkpoint;
mod command;
mod estimate;
mod fingerprint;
mod fleet;
mod gaussian_process;
mod gpus;
mod ledger;
pub mod merge;
mod probe;
mod race;
mod record;
mod reduce;
mod require;
mod run;
pub mod saved;
mod schedule;
mod scope;
mod scoresheet;
mod screener;
mod screening;
mod search;
mod shard;
mod shared_ptx;
pub mod slurm;
mod space;
mod standings;
mod stream;
#[cfg(test)]
mod tests;
mod tuner;
mod value_list;

pub use axis::{SweepAxis, labels};
pub use command::TuneCommand;
pub use fleet::{ALL_GPUS, Fleet, Machines};
pub use record::{Contribution, DiffText, Reduced, Row, Sweep};
pub use shard::{MOST_SHARDS, Shard};
pub use standings::Spread;
pub use tuner::{Event, Options, Share, Tuner};
