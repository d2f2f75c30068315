//! Profiling the two sides, and the levers that can be pulled from the code tabs. It has no tab of its own: the code
//! tabs show its results.

mod levers;
mod state;
mod update;

pub use levers::{step_unrolling, try_lever};
pub use state::ProfilePane;
pub use update::{go_to_next_finding, say_none, settle, start, take_profiles, take_stalls};
