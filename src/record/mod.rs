//! Watching a running program through a library that its driver loads: to rank its kernels, to record their launches,
//! and to swap one for a variant.
//!
//! The library is the crate in `injected/`. It only reports and obeys, and all decisions are made on this side.

mod capture;
mod folder;
mod index;
mod kernels;
mod process;
mod reach;
mod recorder;
mod watch;
pub mod wire;

pub use capture::Capture;
pub use folder::Folder;
pub use index::{Index, NOT_CHOSEN, RankedKernel, Replay, Tunable};
pub use kernels::{LoadedModule, SeenKernel};
pub use reach::{Pointer, Root};
pub use recorder::{Footprint, Recorder};
pub use watch::{Purpose, Watched, watch};
