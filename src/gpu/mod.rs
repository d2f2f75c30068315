//! All that touches a GPU, behind [`Host`].
//!
//! NVIDIA's driver and NVML are loaded only by `worker`, which runs in a child process, here or at the far end
//! of a command (`via`). The one exception is [`launch_in_this_process`], for a profiler to watch.
//!
//! The other files are this process's side: a [`Context`] to load, check and time kernels, and [`Sensors`] to read.
//! `protocol` has all that the two sides say to each other.

mod channel;
mod context;
mod device;
mod host;
mod memo;
mod mode;
pub mod protocol;
mod site;
mod stubs;
mod telemetry;
pub mod via;
mod worker;

#[cfg(test)]
pub use channel::{Channel, Disconnect};
pub use context::{Abort, Context};
pub use device::Device;
pub use host::{GpuUse, Host};
pub use mode::Mode;
pub use stubs::restart_without_stubs;
pub use telemetry::{Reading, Sensors, Throttle};
#[cfg(test)]
pub use worker::stand_in;
pub use worker::{FAR_ROLE, ROLE, launch_in_this_process, serve};
