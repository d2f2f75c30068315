//! Takes samples: restore, flush, then one launch between two events, behind a gate.

use std::time::{Duration, Instant};

use super::Step;
use super::loaded::Loaded;
use crate::bench::protocol::Mishap;
use crate::bench::stats;
use crate::bench::{Mode, Status};
use crate::gpu::Device;
use crate::gpu::driver::{Gpu, Memory, Stopwatch};

/// After this long at rest the clock may have dropped, and launches are thrown away until it has had time to rise.
const REST: Duration = Duration::from_secs(1);
const WARM_UP: Duration = Duration::from_millis(20);
/// A wait spins this long, then sleeps between looks and leaves the core to the compilers.
const SPIN: Duration = Duration::from_micros(300);

pub struct Timer {
    gpu: Gpu,
    stopwatch: Stopwatch,
    /// Twice L2, since its halves each keep their own copy of what their SMs use.
    flush: Memory,
    flush_bytes: u64,
    last_sample: Option<Instant>,
    last_problem: String,
}

impl Timer {
    pub fn new(gpu: Gpu, device: &Device) -> Step<Self> {
        let flush_bytes = 2 * device.l2_bytes;
        let (stopwatch, flush) = (Stopwatch::new(gpu)?, gpu.allocate(flush_bytes)?);
        Ok(Self { gpu, stopwatch, flush, flush_bytes, last_sample: None, last_problem: String::new() })
    }

    /// One launch with no gate: a kernel's first may make the driver wait for the GPU.
    pub fn first(&self, job: &Loaded) -> Step<f64> {
        job.restore()?;
        self.stopwatch.ungated(|| job.launch())?;
        job.warm.set(true);
        self.finish(job, 1)
    }

    pub fn sample(&mut self, jobs: &[&Loaded], order: &[usize], mode: Mode) -> Step<Vec<f64>> {
        let rested = self.last_sample.is_none_or(|last| last.elapsed() > REST);
        let mut take = |&index: &usize| self.take(jobs[index], mode).map_err(|m| Mishap { culprit: Some(index), ..m });
        let started = Instant::now();
        for index in order.iter().cycle().take_while(|_| rested && started.elapsed() < WARM_UP) {
            take(index)?;
        }
        let times = order.iter().map(take).collect();
        self.last_sample = Some(Instant::now());
        times
    }

    fn take(&mut self, job: &Loaded, mode: Mode) -> Step<f64> {
        let gpu = self.gpu;
        // Hot means that L2 holds this problem's data, not another's.
        if !job.warm.get() || (mode != Mode::Cold && self.last_problem != job.problem) {
            self.first(job)?;
        }
        self.last_problem.clone_from(&job.problem);
        job.restore()?;
        match mode {
            Mode::Cold => {
                gpu.set_bytes(self.flush.address(), 0, self.flush_bytes)?;
                self.stopwatch.gated(|| job.launch())?;
            }
            Mode::Hot => self.stopwatch.gated(|| job.launch())?,
            Mode::Graph => match job.graph()? {
                (graph, false) => self.stopwatch.gated(|| gpu.replay(graph))?,
                (graph, true) => {
                    self.stopwatch.ungated(|| gpu.replay(graph))?;
                    return self.finish(job, mode.launches()).and_then(|_| self.take(job, mode));
                }
            },
        }
        self.finish(job, mode.launches())
    }

    /// Waits for the span on the stopwatch, and gives the time of each of its `launches`, to the picosecond.
    fn finish(&self, job: &Loaded, launches: u32) -> Step<f64> {
        let started = Instant::now();
        while !self.gpu.is_idle()? {
            let waited = started.elapsed();
            if waited.as_secs_f64() > job.timeout_s * f64::from(launches) {
                let message =
                    format!("it was still running after {} s; `timeout_s` in [launch] sets that", job.timeout_s);
                return Err(Mishap::new(Status::Timeout, message));
            }
            if waited > SPIN {
                std::thread::sleep((waited / 64).min(Duration::from_millis(2)));
            }
        }
        Ok((self.stopwatch.microseconds()? * 1e3).round() * 1e3 / f64::from(launches) / 1e6)
    }

    /// Keeps the GPU busy with `job` for `seconds`.
    pub fn burn(&self, job: &Loaded, seconds: f64) -> Step<()> {
        const BATCH_US: f64 = 20_000.0;
        let (started, batch) = (Instant::now(), (BATCH_US / self.first(job)?).clamp(1.0, 500.0) as u32);
        while started.elapsed().as_secs_f64() < seconds {
            self.stopwatch.ungated(|| (0..batch).try_for_each(|_| job.restore().and_then(|()| job.launch())))?;
            self.finish(job, batch)?;
        }
        Ok(())
    }

    /// In bytes a microsecond, over far more than L2 holds.
    pub fn copy_rate(&self) -> Step<f64> {
        let bytes = (4 * self.flush_bytes).max(64 << 20);
        let memory = self.gpu.allocate(2 * bytes)?;
        let copy = || self.gpu.copy(memory.address() + bytes, memory.address(), bytes);
        let time = |_| -> Step<f64> {
            // The first copy keeps the GPU busy while the timed one is queued.
            copy().and_then(|()| self.stopwatch.ungated(copy)).and_then(|()| self.gpu.wait())?;
            Ok(self.stopwatch.microseconds()?)
        };
        let times = (0..3).map(time).collect::<Step<Vec<_>>>()?;
        Ok(2.0 * bytes as f64 / stats::median(&times).unwrap_or(f64::NAN))
    }
}
