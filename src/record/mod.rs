//! Recordings of a running program's launches.

mod index;

pub use index::{Index, RankedKernel, Replay, Tunable};
