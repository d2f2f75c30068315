//! Takes samples: restore, flush, then one launch between two events, behind a gate.

use std::time::{Duration, Instant};

use super::driver::{self, Event, Gpu, Memory};
use super::loaded::Loaded;
use crate::gpu::protocol::{Failure, FailureKind};
use crate::gpu::{Device, Mode};
use crate::support::hash::ContentHash;

/// After this long at rest the clock may have dropped, and launches are thrown away until it has had time to rise.
const REST: Duration = Duration::from_secs(1);
const WARM_UP: Duration = Duration::from_millis(20);
/// A wait spins this long, then sleeps between looks and leaves the core to the compilers.
const SPIN: Duration = Duration::from_micros(300);

pub struct Timer {
    gpu: Gpu,
    /// It is twice the size of L2, whose halves each keep their own copy of what their SMs use.
    flush: Memory,
    flush_bytes: u64,
    last_sample: Option<Instant>,
    last_problem: Option<ContentHash>,
}

impl Timer {
    pub fn new(gpu: &Gpu, device: &Device) -> driver::Result<Self> {
        let flush_bytes = 2 * device.l2_bytes;
        let flush = Memory::allocate(gpu, flush_bytes)?;
        Ok(Self { gpu: gpu.clone(), flush, flush_bytes, last_sample: None, last_problem: None })
    }

    /// Times one launch with no gate, as a kernel's first must be: it may make the driver wait for the GPU.
    fn launch_ungated(&self, loaded: &Loaded) -> Result<f64, Failure> {
        loaded.restore()?;
        self.between_events(|| loaded.launch())?;
        loaded.has_run.set(true);
        self.wait_for_time(loaded, 1)
    }

    /// Launches from a clean start, and leaves every output in its buffer.
    pub fn launch_to_check(&self, loaded: &Loaded) -> Result<f64, Failure> {
        loaded.poison()?;
        let rough_us = self.launch_ungated(loaded)?;
        loaded.collect_variables()?;
        Ok(rough_us)
    }

    pub fn sample(&mut self, workloads: &[&Loaded], order: &[usize], mode: Mode) -> Result<Vec<f64>, Failure> {
        if self.last_sample.is_none_or(|last| last.elapsed() > REST) {
            let started = Instant::now();
            for &index in order.iter().cycle() {
                if started.elapsed() >= WARM_UP {
                    break;
                }
                self.take_sample(workloads[index], mode).map_err(|failure| failure.blamed_on(index))?;
            }
        }
        let mut times = Vec::new();
        for &index in order {
            times.push(self.take_sample(workloads[index], mode).map_err(|failure| failure.blamed_on(index))?);
        }
        self.last_sample = Some(Instant::now());
        Ok(times)
    }

    /// Keeps the GPU busy with a workload for `span`.
    pub fn launch_for(&self, loaded: &Loaded, span: Duration) -> Result<(), Failure> {
        const BATCH_US: f64 = 20_000.0;
        let started = Instant::now();
        let batch = (BATCH_US / self.launch_ungated(loaded)?).clamp(1.0, 500.0) as u32;
        while started.elapsed() < span {
            self.launch_repeatedly(loaded, Mode::Hot, batch)?;
        }
        Ok(())
    }

    /// Queues `launches` without a gate, each after what precedes a sample in `mode`, and waits for them. It gives the
    /// microseconds of each, with those preparations.
    pub fn launch_repeatedly(&self, loaded: &Loaded, mode: Mode, launches: u32) -> Result<f64, Failure> {
        self.between_events(|| {
            for _ in 0..launches {
                loaded.restore()?;
                if mode == Mode::Cold {
                    self.flush_l2()?;
                }
                loaded.launch()?;
            }
            Ok(())
        })?;
        self.wait_for_time(loaded, launches)
    }

    /// Other launches have run, so L2 holds no known problem's data.
    pub fn forget_l2(&mut self) {
        self.last_problem = None;
    }

    fn flush_l2(&self) -> driver::Result<()> {
        self.gpu.set_bytes(self.flush.address(), 0, self.flush_bytes)
    }

    /// The rate is in bytes a microsecond, and is the median of three copies of far more than L2 holds.
    pub fn copy_rate(&self) -> Result<f64, Failure> {
        let bytes = (4 * self.flush_bytes).max(64 << 20);
        let memory = Memory::allocate(&self.gpu, 2 * bytes)?;
        let copy = || self.gpu.copy(memory.address() + bytes, memory.address(), bytes);
        let mut times = [0.0; 3];
        for time in &mut times {
            // The first copy keeps the GPU busy while the timed one is queued.
            copy()?;
            self.between_events(copy)?;
            self.gpu.wait()?;
            *time = self.gpu.elapsed_us()?;
        }
        times.sort_unstable_by(f64::total_cmp);
        Ok(2.0 * bytes as f64 / times[1])
    }

    fn take_sample(&mut self, loaded: &Loaded, mode: Mode) -> Result<f64, Failure> {
        // Hot means that L2 holds this problem's data, not another's.
        let holds_other_data = mode != Mode::Cold && self.last_problem != Some(loaded.problem);
        if !loaded.has_run.get() || holds_other_data {
            self.launch_ungated(loaded)?;
        }
        self.last_problem = Some(loaded.problem);
        // A graph's first replay may make the driver wait, like a kernel's first launch.
        if mode == Mode::Graph && !loaded.has_graph() {
            loaded.restore()?;
            let graph = loaded.graph()?;
            self.between_events(|| graph.replay())?;
            self.wait_for_time(loaded, mode.launches())?;
        }

        loaded.restore()?;
        match mode {
            Mode::Cold => {
                self.flush_l2()?;
                self.behind_gate(|| loaded.launch())?;
            }
            Mode::Hot => self.behind_gate(|| loaded.launch())?,
            Mode::Graph => {
                let graph = loaded.graph()?;
                self.behind_gate(|| graph.replay())?;
            }
        }
        self.wait_for_time(loaded, mode.launches())
    }

    /// The gate holds the stream until both events and the work between them are queued, so the host's time to queue
    /// them is not measured. `queue` must not wait for the GPU, which would never end.
    fn behind_gate(&self, queue: impl FnOnce() -> driver::Result<()>) -> driver::Result<()> {
        self.gpu.close_gate()?;
        let queued = self.between_events(queue);
        self.gpu.open_gate();
        queued
    }

    fn between_events(&self, queue: impl FnOnce() -> driver::Result<()>) -> driver::Result<()> {
        self.gpu.record(Event::Start)?;
        queue()?;
        self.gpu.record(Event::Stop)
    }

    /// Waits for the work between the events, and gives the microseconds of each of its `launches`.
    fn wait_for_time(&self, loaded: &Loaded, launches: u32) -> Result<f64, Failure> {
        let started = Instant::now();
        while !self.gpu.is_idle()? {
            let waited = started.elapsed();
            if waited.as_secs_f64() > loaded.timeout_s * f64::from(launches) {
                let message =
                    format!("it was still running after {} s; `timeout_s` in [launch] sets that", loaded.timeout_s);
                return Err(Failure::new(FailureKind::Timeout, message));
            }
            if waited > SPIN {
                std::thread::sleep((waited / 64).min(Duration::from_millis(2)));
            }
        }
        // The driver's figure is a float, whose digits below a nanosecond are noise.
        let picoseconds = (self.gpu.elapsed_us()? * 1e3).round() * 1e3;
        Ok(picoseconds / f64::from(launches) / 1e6)
    }
}
