//! Launching compiled kernels, checking their output and timing them. docs/timing.md has the method.
//!
//! A [`Candidate`] is a cubin with its `Plan`. A [`Session`] keeps a GPU process warm, and the one [`Sampler`] takes
//! interleaved rounds on it until the [`StoppingRule`] is met. The [`TrialSet`] turns those samples into a
//! [`VariantResult`] for each candidate. [`compare`] does all of that for one list of candidates.

mod candidate;
mod comparison;
mod conditions;
mod judge;
mod outcome;
mod sampler;
mod session;
#[cfg(test)]
pub mod simulated;
pub mod stats;
mod stopping;
mod trial_set;

pub use candidate::Candidate;
pub use comparison::{Comparison, compare};
pub use conditions::Conditions;
pub use outcome::{OutputError, Status, Trial, VariantResult};
pub use sampler::{Method, Sampler};
pub use session::Session;
pub use stopping::StoppingRule;
pub use trial_set::{Pairs, TrialSet};

pub use crate::gpu::Mode;
