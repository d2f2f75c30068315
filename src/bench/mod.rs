//! Launching compiled kernels, checking their output and timing them. docs/timing.md has the method.
//!
//! A [`Candidate`] is a cubin with its [`Plan`]. A [`Session`] keeps a GPU process warm, and checks and samples
//! candidates one by one; [`compare`] builds a whole interleaved comparison on that.

mod candidate;
mod channel;
mod comparison;
mod conditions;
mod judge;
mod outcome;
mod protocol;
mod session;
#[cfg(test)]
pub mod simulated;
pub mod stats;
mod worker;

pub use candidate::Candidate;
pub use comparison::{Comparison, Method, compare};
pub use conditions::Conditions;
pub use outcome::{Status, Trial, VariantResult};
pub use session::Session;
pub use worker::{ROLE, launch_once, serve};

// SHIM: use VariantResult
pub type Outcome = VariantResult;
// SHIM: use support::progress::Progress
pub type Progress = crate::support::progress::Progress;

pub use crate::gpu::Mode;
