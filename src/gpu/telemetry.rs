//! Clocks, temperature, power and throttling. Any figure can be missing.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::Device;
use super::channel::Connection;
use super::host::DRIVER_START;
use super::protocol::{Reply, Request};
use super::site::Site;
use crate::support::process::Cancel;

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
    /// This counts the compute processes on the GPU, warpdial's own included.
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

/// One GPU's sensors, in a worker of their own. Opening and reading take milliseconds, so keep both off a thread that
/// draws.
pub struct Sensors {
    /// There is none once the worker has failed.
    connection: Option<Connection>,
}

impl Sensors {
    pub(super) fn open(site: &Site, device: &Device) -> Option<Self> {
        let connection = site.connect().inspect_err(|why| tracing::info!("the sensors cannot be read: {why}")).ok();
        let mut sensors = Self { connection };
        sensors.ask(&Request::OpenSensors(device.clone()))?;
        Some(sensors)
    }

    /// There are no more readings once the worker has failed.
    pub fn read(&mut self) -> Option<Reading> {
        match self.ask(&Request::ReadSensors)? {
            Reply::Reading(reading) => Some(reading),
            _ => None,
        }
    }

    fn ask(&mut self, request: &Request) -> Option<Reply> {
        let why = match self.connection.as_mut()?.ask(request, DRIVER_START, &Cancel::default()) {
            Ok(Reply::Failed(failure)) => failure.message,
            Ok(reply) => return Some(reply),
            Err(disconnect) => disconnect.to_string(),
        };
        tracing::info!("the sensors cannot be read: {why}");
        self.connection = None;
        None
    }
}
