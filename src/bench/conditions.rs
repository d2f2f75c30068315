//! The state of the GPU while it was timed, read by a thread that runs beside the sampling.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, Sender, bounded, unbounded};
use serde::{Deserialize, Serialize};

use crate::gpu::{Device, Host, Reading, Throttle};
use crate::support::diagnostic::Diagnostic;
use crate::support::pool::{self, Priority};

const PERIOD: Duration = Duration::from_millis(50);
const PATIENCE: Duration = Duration::from_millis(500);

/// Each figure is unknown without NVML.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Conditions {
    pub lowest_clock_mhz: Option<u32>,
    pub highest_clock_mhz: Option<u32>,
    pub memory_clock_mhz: Option<u32>,
    /// This is the highest seen, as are the power and the processes.
    pub temperature_c: Option<u32>,
    pub power_w: Option<f64>,
    pub other_processes: Option<u32>,
    pub throttles: BTreeSet<Throttle>,
}

impl Conditions {
    fn include(&mut self, reading: &Reading) {
        self.lowest_clock_mhz = self.lowest_clock_mhz.into_iter().chain(reading.clock_mhz).min();
        self.highest_clock_mhz = self.highest_clock_mhz.max(reading.clock_mhz);
        self.memory_clock_mhz = self.memory_clock_mhz.max(reading.memory_clock_mhz);
        self.temperature_c = self.temperature_c.max(reading.temperature_c);
        self.power_w = self.power_w.into_iter().chain(reading.power_w).reduce(f64::max);
        self.other_processes = self.other_processes.max(reading.processes.map(|all| all.saturating_sub(1)));
        self.throttles.extend(&reading.throttles);
    }

    /// `1980 MHz`, or `1410–1980 MHz`.
    pub fn clock(&self) -> Option<String> {
        let (low, high) = self.lowest_clock_mhz.zip(self.highest_clock_mhz)?;
        Some(if low == high { format!("{low} MHz") } else { format!("{low}–{high} MHz") })
    }

    pub fn warnings(&self) -> Vec<Diagnostic> {
        let mut warnings = Vec::new();
        if !self.throttles.is_empty() {
            let reasons: Vec<_> = self.throttles.iter().map(Throttle::to_string).collect();
            let clock = self.clock().map_or(String::new(), |clock| format!(" and ran at {clock}"));
            let reasons = reasons.join(", ");
            let message = format!("the GPU was throttled ({reasons}){clock}; trust the ratios more than the times");
            warnings.push(Diagnostic::warning(message).with_code("throttled"));
        }
        if let Some(others @ 1..) = self.other_processes {
            let who = if others == 1 { "another process has".into() } else { format!("{others} other processes have") };
            let message = format!("{who} this GPU open, and may have slowed some samples; --gpu picks another");
            warnings.push(Diagnostic::warning(message).with_code("shared-gpu"));
        }
        warnings
    }
}

/// A monitor reads the sensors only when it is asked to, so a warm session that is idle costs nothing.
pub struct Monitor {
    requests: Sender<()>,
    readings: Receiver<Reading>,
    last_request: Option<Instant>,
    disturbed: bool,
    conditions: Option<Conditions>,
}

impl Monitor {
    pub fn start(host: Host, device: Device) -> Self {
        let (requests, requested) = bounded(1);
        let (answers, readings) = unbounded();
        pool::spawn(Priority::Interactive, move || {
            let Some(mut sensors) = host.sensors(&device) else { return };
            for () in requested {
                let Some(reading) = sensors.read() else { return };
                if answers.send(reading).is_err() {
                    return;
                }
            }
        });
        Self { requests, readings, last_request: None, disturbed: false, conditions: None }
    }

    pub fn reset(&mut self) {
        while self.readings.try_recv().is_ok() {}
        self.last_request = None;
        self.disturbed = false;
        self.conditions = None;
    }

    fn note(&mut self, reading: &Reading) {
        self.disturbed = !reading.throttles.is_empty() || reading.processes > Some(1);
        self.conditions.get_or_insert_default().include(reading);
    }

    /// Asks for a reading, without waiting for it.
    pub fn request_reading(&mut self) {
        let is_due = self.last_request.is_none_or(|last| last.elapsed() >= PERIOD);
        if is_due && self.requests.try_send(()).is_ok() {
            self.last_request = Some(Instant::now());
        }
    }

    /// Whether the latest reading shows the GPU throttled or shared.
    pub fn is_disturbed(&mut self) -> bool {
        while let Ok(reading) = self.readings.try_recv() {
            self.note(&reading);
        }
        self.disturbed
    }

    /// The conditions since the last reset. Sampling can be over before its first reading is in, so that is waited for.
    pub fn conditions(&mut self) -> Conditions {
        self.is_disturbed();
        if self.conditions.is_none()
            && self.last_request.is_some()
            && let Ok(reading) = self.readings.recv_timeout(PATIENCE)
        {
            self.note(&reading);
        }
        self.conditions.clone().unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn throttling_and_sharing_are_warned_of() {
        let mut conditions = Conditions::default();
        conditions.include(&Reading { clock_mhz: Some(1980), processes: Some(1), ..Reading::default() });
        assert_eq!(conditions.warnings(), []);
        let throttles = vec![Throttle::Power];
        conditions.include(&Reading { clock_mhz: Some(1410), processes: Some(2), throttles, ..Reading::default() });
        let warnings = conditions.warnings();
        assert!(warnings[0].message.contains("(power cap) and ran at 1410–1980 MHz"));
        assert!(warnings[1].message.starts_with("another process"));
        assert_eq!(Vec::from_iter(warnings.into_iter().flat_map(|own| own.code)), ["throttled", "shared-gpu"]);
    }
}
