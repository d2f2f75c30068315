//! Takes a profile: as many launches as give enough samples, and one more in which every instruction is counted.

use std::time::{Duration, Instant};

use super::loaded::Loaded;
use super::timer::Timer;
use crate::analysis::profile::{Counted, FEWEST_SAMPLES, Sampled};
use crate::gpu::protocol::{Failure, FailureKind, SAMPLED_RANGE_LAUNCHES};
use crate::gpu::{Device, Mode};

/// An SM is sampled every `2^period` cycles. Shorter periods fill the hardware's buffer too soon.
const SHORTEST_PERIOD: u32 = 10;
const LONGEST_PERIOD: u32 = 31;
/// A period that is this much longer than needed still serves, and spares enabling the sampler anew.
const PERIOD_SLACK: u32 = 3;
/// No GPU's clock is faster, so the samples of a launch are never underestimated.
const CYCLES_PER_US: f64 = 3000.0;
/// The hardware's buffer holds this many with room to spare.
const MOST_IN_RANGE: f64 = 1.5e6;
/// A range is meant to take this many, which CUPTI decodes in about 10 ms.
const AIM_IN_RANGE: f64 = 3e5;
/// With so many samples of the kernel, a share is right to about half a point.
const PLENTY: u64 = 20_000;
/// A small kernel is sampled for this long to get plenty, and up to the longer time to get the fewest that will do.
const PATIENCE: Duration = Duration::from_millis(60);
const LONGEST: Duration = Duration::from_secs(1);

pub enum Range {
    Complete,
    /// The hardware's buffer was too small. The samples are lost, as all are until sampling is enabled anew.
    Overflowed,
}

/// The GPU's performance counters. `launch` returns when the GPU has done its work.
pub trait Counters {
    fn enable(&mut self) -> Result<(), Failure>;
    /// It is set once after each [`Self::enable`].
    fn set_period(&mut self, period: u32) -> Result<(), Failure>;
    fn disable(&mut self);
    fn sample(&mut self, launch: &dyn Fn() -> Result<(), Failure>, into: &mut Sampled) -> Result<Range, Failure>;
    /// This too needs sampling to be enabled.
    fn count(&mut self, launch: &dyn Fn() -> Result<(), Failure>) -> Result<Counted, Failure>;
}

pub struct Profiler {
    counters: Box<dyn Counters>,
    multiprocessors: u32,
    is_enabled: bool,
    /// There is none until the first use after the counters have been enabled.
    period: Option<u32>,
}

impl Profiler {
    pub fn new(counters: Box<dyn Counters>, device: &Device) -> Self {
        Self { counters, multiprocessors: device.multiprocessors, is_enabled: false, period: None }
    }

    pub fn is_enabled(&self) -> bool {
        self.is_enabled
    }

    /// Only a module that is loaded after this, and unloaded before the release, can be profiled.
    pub fn acquire(&mut self) -> Result<(), Failure> {
        if !self.is_enabled {
            self.counters.enable()?;
            self.is_enabled = true;
        }
        Ok(())
    }

    /// Leaves the counters to other programs, and the GPU as it is when nothing is profiled.
    pub fn release(&mut self) {
        self.period = None;
        if std::mem::take(&mut self.is_enabled) {
            self.counters.disable();
        }
    }

    /// Each launch starts as a timed one does in `mode`.
    pub fn sample(&mut self, timer: &Timer, loaded: &Loaded, mode: Mode) -> Result<Sampled, Failure> {
        // The first launch warms the module and L2, and the second shows how long one takes with all that precedes it.
        timer.launch_repeatedly(loaded, mode, 1)?;
        let launch_us = timer.launch_repeatedly(loaded, mode, 1)?;
        let sm_cycles = launch_us * CYCLES_PER_US * f64::from(self.multiprocessors);
        let needed = ((sm_cycles / MOST_IN_RANGE).log2().ceil() as u32).clamp(SHORTEST_PERIOD, LONGEST_PERIOD);
        let mut period = match self.period {
            Some(current) if (needed..=needed + PERIOD_SLACK).contains(&current) => current,
            _ => needed,
        };
        loop {
            self.use_period(period)?;
            let samples_per_launch = sm_cycles / f64::from(1u32 << period);
            let launches = ((AIM_IN_RANGE / samples_per_launch) as u32).clamp(1, SAMPLED_RANGE_LAUNCHES);
            if let Some(sampled) = self.sample_ranges(timer, loaded, mode, launches)? {
                return Ok(Sampled { period_cycles: 1 << period, ..sampled });
            }
            self.restart()?;
            period += PERIOD_SLACK;
            if period > (needed + 2 * PERIOD_SLACK).min(LONGEST_PERIOD) {
                return Err(Failure::refused("CUPTI's buffer overflowed at each rate of sampling; try again"));
            }
        }
    }

    /// Gives nothing if a range overflowed.
    fn sample_ranges(
        &mut self,
        timer: &Timer,
        loaded: &Loaded,
        mode: Mode,
        launches: u32,
    ) -> Result<Option<Sampled>, Failure> {
        let started = Instant::now();
        let mut sampled = Sampled::default();
        loop {
            let launch = || timer.launch_repeatedly(loaded, mode, launches).map(drop);
            if let Range::Overflowed = self.counters.sample(&launch, &mut sampled)? {
                return Ok(None);
            }
            sampled.launches += launches;
            let (total, elapsed) = (sampled.total(), started.elapsed());
            if total >= PLENTY || (total >= FEWEST_SAMPLES && elapsed >= PATIENCE) || elapsed >= LONGEST {
                return Ok(Some(sampled));
            }
        }
    }

    pub fn count(&mut self, timer: &Timer, loaded: &Loaded) -> Result<Counted, Failure> {
        self.use_period(self.period.unwrap_or(SHORTEST_PERIOD))?;
        match self.counters.count(&|| timer.launch_repeatedly(loaded, Mode::Hot, 1).map(drop)) {
            Ok(counted) if counted.is_empty() => Err(Failure::refused("CUPTI gave no counts for this kernel")),
            Err(failure) if failure.kind == FailureKind::Timeout => Err(Failure {
                message: format!("counting slows a kernel by up to 400 times, and {}", failure.message),
                ..failure
            }),
            outcome => outcome,
        }
    }

    fn use_period(&mut self, period: u32) -> Result<(), Failure> {
        if !self.is_enabled {
            return Err(Failure::refused("the GPU's counters were lost to another program; try again"));
        }
        if self.period == Some(period) {
            return Ok(());
        }
        if self.period.is_some() {
            self.restart()?;
        }
        self.counters.set_period(period)?;
        self.period = Some(period);
        Ok(())
    }

    fn restart(&mut self) -> Result<(), Failure> {
        self.release();
        self.acquire()
    }
}
