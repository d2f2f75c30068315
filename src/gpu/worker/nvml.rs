//! The worker's use of NVML, which only reads.

use std::sync::OnceLock;
use std::time::{Duration, Instant};

use nvml_wrapper::Nvml;
use nvml_wrapper::bitmasks::device::ThrottleReasons;
use nvml_wrapper::enum_wrappers::device::{Clock, TemperatureSensor};

use crate::gpu::{Device, Reading, Throttle};
use crate::support::arch::Arch;

fn nvml() -> Option<&'static Nvml> {
    static NVML: OnceLock<Option<Nvml>> = OnceLock::new();
    NVML.get_or_init(|| Nvml::init().ok()).as_ref()
}

pub fn driver_version() -> Option<String> {
    nvml()?.sys_driver_version().ok()
}

/// The target of CUDA's first GPU. NVML numbers the GPUs in its own way, so it can tell only if they are all alike.
pub fn first_target() -> Option<Arch> {
    let count = nvml()?.device_count().ok()?;
    let visible = std::env::var("CUDA_VISIBLE_DEVICES").unwrap_or("0".into());
    let first_visible: u32 = visible.split(',').next()?.parse().ok()?;
    let arch = target_of(0)?;
    if first_visible >= count || (1..count).any(|index| target_of(index) != Some(arch)) {
        return None;
    }
    Some(arch)
}

fn target_of(index: u32) -> Option<Arch> {
    let capability = nvml()?.device_by_index(index).ok()?.cuda_compute_capability().ok()?;
    Some(Arch::sm((capability.major * 10 + capability.minor).try_into().ok()?))
}

/// One GPU, as NVML sees it.
pub struct Board {
    /// It has the sensors.
    whole: nvml_wrapper::Device<'static>,
    /// This is the part of it that is in use under MIG, which has processes of its own.
    slice: Option<nvml_wrapper::Device<'static>>,
}

impl Board {
    pub fn open(device: &Device) -> Option<Self> {
        let found = nvml()?.device_by_uuid(device.uuid.as_str()).ok()?;
        if device.is_mig_slice() {
            return Some(Self { whole: found.mig_parent_device().ok()?, slice: Some(found) });
        }
        Some(Self { whole: found, slice: None })
    }

    pub fn read(&self) -> Reading {
        let reasons = self.whole.current_throttle_reasons().unwrap_or(ThrottleReasons::NONE);
        let kinds = [
            (ThrottleReasons::SW_POWER_CAP | ThrottleReasons::HW_POWER_BRAKE_SLOWDOWN, Throttle::Power),
            (ThrottleReasons::SW_THERMAL_SLOWDOWN | ThrottleReasons::HW_THERMAL_SLOWDOWN, Throttle::Heat),
            (ThrottleReasons::HW_SLOWDOWN, Throttle::Hardware),
        ];
        Reading {
            clock_mhz: self.whole.clock_info(Clock::SM).ok(),
            memory_clock_mhz: self.whole.clock_info(Clock::Memory).ok(),
            temperature_c: self.whole.temperature(TemperatureSensor::Gpu).ok(),
            power_w: self.whole.power_usage().ok().map(|milliwatts| f64::from(milliwatts) / 1e3),
            throttles: kinds.into_iter().filter(|(bits, _)| reasons.intersects(*bits)).map(|(_, kind)| kind).collect(),
            processes: self.slice.as_ref().unwrap_or(&self.whole).running_compute_processes_count().ok(),
        }
    }

    /// The mean power over the next `span`. It is taken between two moves of the energy counter, which moves about ten
    /// times a second.
    pub fn mean_watts(&self, span: Duration) -> Option<f64> {
        // The counter holds the work of the other slices too.
        if self.slice.is_some() {
            return None;
        }
        let started = Instant::now();
        let mut last_millijoules = self.whole.total_energy_consumption().ok()?;
        let mut moves = Vec::new();
        while started.elapsed() < span {
            std::thread::sleep(Duration::from_millis(1));
            let millijoules = self.whole.total_energy_consumption().ok()?;
            if millijoules != last_millijoules {
                moves.push((Instant::now(), millijoules));
                last_millijoules = millijoules;
            }
        }
        // The first moves still hold some of the idle time before.
        let [_, _, (from, before), .., (to, after)] = moves[..] else { return None };
        Some(after.checked_sub(before)? as f64 / 1e3 / (to - from).as_secs_f64())
    }
}
