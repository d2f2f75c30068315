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
mod telemetry;
mod worker;

#[cfg(test)]
pub use channel::Channel;
pub use context::{Abort, Context};
pub use device::Device;
pub use host::Host;
pub use mode::Mode;
pub use telemetry::{Reading, Sensors, Throttle};
#[cfg(test)]
pub use worker::stand_in;
pub use worker::{ROLE, launch_in_this_process, serve};

// SHIM: use machine.host
pub fn shim_host() -> crate::support::diagnostic::Result<Host> {
    #[cfg(test)]
    return Ok(Host::local(crate::support::cache::Cache::for_tests().into()));
    #[cfg(not(test))]
    Ok(Host::local(crate::support::cache::Cache::open()?.into()))
}

// SHIM: use machine.host.choose
pub fn choose(wanted: Option<&str>) -> crate::support::diagnostic::Result<Device> {
    shim_host()?.choose(wanted)
}

// SHIM: use machine.host.sensors
pub struct Sensor(std::cell::RefCell<Sensors>);

impl Sensor {
    pub fn open(device: &Device) -> Option<Self> {
        Some(Self(shim_host().ok()?.sensors(device)?.into()))
    }

    pub fn read(&self) -> Reading {
        self.0.borrow_mut().read().unwrap_or_default()
    }
}
