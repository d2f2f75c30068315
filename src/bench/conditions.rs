//! The state of the GPU while it was timed, read by a thread that runs beside the sampling.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, Sender, bounded, unbounded};
use serde::{Deserialize, Serialize};

use crate::gpu::{Device, Reading, Sensor, Throttle};
use crate::support::diagnostic::Diagnostic;

const PERIOD: Duration = Duration::from_millis(50);
const PATIENCE: Duration = Duration::from_millis(500);

/// Each figure is unknown without NVML.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Conditions {
    pub lowest_clock_mhz: Option<u32>,
    pub highest_clock_mhz: Option<u32>,
    pub memory_clock_mhz: Option<u32>,
    /// The highest seen, as are the power and the processes.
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
        let reasons: Vec<_> = self.throttles.iter().map(Throttle::to_string).collect();
        let throttled = (!reasons.is_empty()).then(|| {
            let clock = self.clock().map_or(String::new(), |clock| format!(" and ran at {clock}"));
            format!("the GPU was throttled ({}){clock}; trust the ratios more than the times", reasons.join(", "))
        });
        let shared = self.other_processes.filter(|&others| others > 0).map(|others| {
            let who = if others == 1 { "another process has".into() } else { format!("{others} other processes have") };
            format!("{who} this GPU open, and may have slowed some samples; --gpu picks another")
        });
        throttled.into_iter().chain(shared).map(Diagnostic::warning).collect()
    }
}

/// Reads the sensors only when asked, so a warm session that is idle costs nothing.
pub struct Watch {
    ask: Sender<()>,
    readings: Receiver<Reading>,
    asked: Option<Instant>,
    disturbed: bool,
    conditions: Option<Conditions>,
}

impl Watch {
    pub fn start(device: Device) -> Self {
        let ((ask, asked), (answer, readings)) = (bounded(1), unbounded());
        std::thread::spawn(move || {
            let Some(sensor) = Sensor::open(&device) else { return };
            asked.iter().try_for_each(|()| answer.send(sensor.read())).unwrap_or(());
        });
        Self { ask, readings, asked: None, disturbed: false, conditions: None }
    }

    pub fn reset(&mut self) {
        self.readings.try_iter().for_each(drop);
        (self.asked, self.disturbed, self.conditions) = (None, false, None);
    }

    fn note(&mut self, reading: &Reading) {
        self.disturbed = !reading.throttles.is_empty() || reading.processes > Some(1);
        self.conditions.get_or_insert_default().include(reading);
    }

    /// Asks for a reading, without waiting for it.
    pub fn glance(&mut self) {
        if self.asked.is_none_or(|asked| asked.elapsed() >= PERIOD) && self.ask.try_send(()).is_ok() {
            self.asked = Some(Instant::now());
        }
    }

    /// Whether the latest reading shows the GPU throttled or shared.
    pub fn is_disturbed(&mut self) -> bool {
        while let Ok(reading) = self.readings.try_recv() {
            self.note(&reading);
        }
        self.disturbed
    }

    /// Since the last reset. Sampling can be over before its first reading is in, so that one is waited for.
    pub fn conditions(&mut self) -> Conditions {
        self.is_disturbed();
        if self.conditions.is_none()
            && self.asked.is_some()
            && let Ok(reading) = self.readings.recv_timeout(PATIENCE)
        {
            self.note(&reading);
        }
        self.conditions.clone().unwrap_or_default()
    }
}

/// The board's mean power over the next `span`, between two moves of its energy counter, which are a tenth of a
/// second apart.
pub fn mean_watts(sensor: &Sensor, span: Duration) -> Option<f64> {
    let started = Instant::now();
    let (mut last, mut moves) = (sensor.millijoules()?, Vec::new());
    while started.elapsed() < span {
        std::thread::sleep(Duration::from_millis(1));
        let now = sensor.millijoules()?;
        if std::mem::replace(&mut last, now) != now {
            moves.push((Instant::now(), now));
        }
    }
    // The first moves still hold some of the idle time before.
    let [_, _, (from, before), .., (to, after)] = moves[..] else { return None };
    Some(after.checked_sub(before)? as f64 / 1e3 / (to - from).as_secs_f64())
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
    }
}
