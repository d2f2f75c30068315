//! Clocks, temperature, power and throttling, from NVML. It only reads, and any figure can be missing.

use std::fmt;
use std::sync::OnceLock;

use nvml_wrapper::Nvml;
use nvml_wrapper::bitmasks::device::ThrottleReasons;
use nvml_wrapper::enum_wrappers::device::{Clock, TemperatureSensor};
use serde::{Deserialize, Serialize};

use super::Device;
use crate::support::arch::Arch;

/// Why the GPU runs under its clock. Idling and clocks that the user has set do not count.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Throttle {
    Power,
    Heat,
    Hardware,
}

impl fmt::Display for Throttle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Power => "power cap",
            Self::Heat => "heat",
            Self::Hardware => "hardware slowdown",
        })
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Reading {
    pub clock_mhz: Option<u32>,
    pub memory_clock_mhz: Option<u32>,
    pub temperature_c: Option<u32>,
    pub power_w: Option<f64>,
    pub throttles: Vec<Throttle>,
    /// Compute processes on this GPU, warpdial's own included.
    pub processes: Option<u32>,
}

/// `1980 MHz  41 °C  312 W`, leaving out what is unknown.
impl fmt::Display for Reading {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let figures = [
            self.clock_mhz.map(|clock| format!("{clock} MHz")),
            self.temperature_c.map(|temperature| format!("{temperature} °C")),
            self.power_w.map(|power| format!("{power:.0} W")),
        ];
        f.pad(&figures.into_iter().flatten().collect::<Vec<_>>().join("  "))
    }
}

/// One GPU's sensors. Opening and reading take milliseconds, so keep both off a thread that draws.
pub struct Sensor(nvml_wrapper::Device<'static>);

fn nvml() -> Option<&'static Nvml> {
    static NVML: OnceLock<Option<Nvml>> = OnceLock::new();
    NVML.get_or_init(|| Nvml::init().ok()).as_ref()
}

pub(super) fn driver_version() -> Option<String> {
    nvml()?.sys_driver_version().ok()
}

/// The target of every GPU in this machine, and how many there are, if they all have the same one.
pub(super) fn uniform_arch() -> Option<(Arch, u32)> {
    let (nvml, count) = (nvml()?, nvml()?.device_count().ok()?);
    let arch = |index| {
        let capability = nvml.device_by_index(index).ok()?.cuda_compute_capability().ok()?;
        Some(Arch::sm((capability.major * 10 + capability.minor).try_into().ok()?))
    };
    arch(0).filter(|first| (1..count).all(|index| arch(index) == Some(*first))).map(|arch| (arch, count))
}

impl Sensor {
    pub fn open(device: &Device) -> Option<Self> {
        nvml()?.device_by_uuid(device.uuid.as_str()).ok().map(Self)
    }

    pub fn read(&self) -> Reading {
        let reasons = self.0.current_throttle_reasons().unwrap_or(ThrottleReasons::NONE);
        let kinds = [
            (ThrottleReasons::SW_POWER_CAP | ThrottleReasons::HW_POWER_BRAKE_SLOWDOWN, Throttle::Power),
            (ThrottleReasons::SW_THERMAL_SLOWDOWN | ThrottleReasons::HW_THERMAL_SLOWDOWN, Throttle::Heat),
            (ThrottleReasons::HW_SLOWDOWN, Throttle::Hardware),
        ];
        Reading {
            clock_mhz: self.0.clock_info(Clock::SM).ok(),
            memory_clock_mhz: self.0.clock_info(Clock::Memory).ok(),
            temperature_c: self.0.temperature(TemperatureSensor::Gpu).ok(),
            power_w: self.0.power_usage().ok().map(|milliwatts| f64::from(milliwatts) / 1e3),
            throttles: kinds.into_iter().filter(|(bits, _)| reasons.intersects(*bits)).map(|(_, kind)| kind).collect(),
            processes: self.0.running_compute_processes_count().ok(),
        }
    }

    /// The board's energy counter, which moves about ten times a second.
    pub fn millijoules(&self) -> Option<u64> {
        self.0.total_energy_consumption().ok()
    }
}
