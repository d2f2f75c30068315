//! The GPU: which ones there are, the driver's calls, and what the sensors say.

mod devices;
pub mod driver;
mod mode;
mod telemetry;

pub use devices::{Device, LIST_ROLE, attached_arch, choose, devices, serve_list};
pub use mode::Mode;
pub use telemetry::{Reading, Sensor, Throttle};
