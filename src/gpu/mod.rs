//! All that touches a GPU, behind [`Host`].
//!
//! NVIDIA's driver and NVML are loaded only by `worker`, which runs in a child process. The other files are this
//! process's side: a [`Context`] to load, check and time kernels, and [`Sensors`] to read. `protocol` has all that the
//! two sides say to each other. The one exception is [`launch_in_this_process`], for a profiler to watch.

mod channel;
mod context;
mod device;
mod host;
mod mode;
pub mod protocol;
mod stubs;
mod telemetry;
mod worker;

#[cfg(test)]
pub use channel::Channel;
pub use context::{Abort, Context};
pub use device::Device;
pub use host::Host;
pub use mode::Mode;
pub use stubs::restart_without_stubs;
pub use telemetry::{Reading, Sensors, Throttle};
#[cfg(test)]
pub use worker::stand_in;
pub use worker::{ROLE, launch_in_this_process, serve};
