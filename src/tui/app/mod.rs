//! The core of the TUI. A `Message` goes into `update`, which changes the [`State`] and gives `Operation`s; `view` draws
//! the state; the `runtime` does the operations and the `tasks` that the state wants, and answers with messages.

mod activity;
mod builds;
mod comparisons;
mod default_kernel;
#[cfg(test)]
mod effect_tests;
mod kernels;
pub mod layout;
mod link;
mod message;
#[cfg(test)]
mod profile_tests;
mod run;
mod runtime;
mod state;
mod tasks;
#[cfg(test)]
mod tests;
mod update;
mod view;

pub use builds::Built;
pub use comparisons::{ComparisonId, PreviousSave};
pub use default_kernel::is_of_library;
pub use kernels::KernelOwner;
pub use message::{GpuWork, Operation, RecordRequest};
pub use run::{Start, run};
pub use state::{Measurement, Pane, State, Tab};
pub use update::act;
