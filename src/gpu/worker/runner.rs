//! What the worker holds on its GPU: the loaded workloads, and the outputs that others are checked against.

use std::collections::HashMap;
use std::ops::Range;
use std::time::Duration;

use super::blobs::BlobStore;
use super::buffers::BufferPool;
use super::checker::{Checker, Reference};
use super::driver::Gpu;
use super::loaded::Loaded;
use super::nvml::Board;
use super::overwritten::Search;
use super::profiler::Profiler;
use super::timer::Timer;
use crate::analysis::profile::{Counted, Sampled};
use crate::gpu::protocol::{BufferReport, CheckedLaunch, Failure, Workload, Zeros};
use crate::gpu::{Device, Mode};
use crate::launch::BlobId;
use crate::launch::plan::DEFAULT_STACK_BYTES;
use crate::support::hash::ContentHash;
use crate::support::pool;

pub struct Runner {
    gpu: Gpu,
    device: Device,
    pool: BufferPool,
    checker: Checker,
    timer: Timer,
    /// It is opened for the first profile, so timing alone never loads CUPTI.
    profiler: Option<Profiler>,
    workloads: HashMap<ContentHash, Loaded>,
    reference: Option<Reference>,
}

impl Runner {
    pub fn new(gpu: Gpu, device: Device) -> Result<Self, Failure> {
        Ok(Self {
            pool: BufferPool::guarded(&gpu),
            checker: Checker::new(&gpu, &device)?,
            timer: Timer::new(&gpu, &device)?,
            profiler: None,
            gpu,
            device,
            workloads: HashMap::new(),
            reference: None,
        })
    }

    /// A buffer that is on the GPU already needs no data.
    pub fn blobs_needed(&self, workload: &Workload) -> Vec<BlobId> {
        let new_buffers = workload.plan.buffers.iter().filter(|buffer| !self.pool.holds(buffer));
        new_buffers.flat_map(|buffer| buffer.blobs()).chain([workload.cubin]).collect()
    }

    pub fn load(&mut self, workload: &Workload, blobs: &BlobStore) -> Result<(), Failure> {
        let loaded = Loaded::new(&self.gpu, &self.device, &mut self.pool, workload, blobs)?;
        self.checker.digest_new_inputs(&loaded)?;
        self.workloads.insert(workload.key, loaded);
        Ok(())
    }

    pub fn unload(&mut self, key: ContentHash) {
        self.workloads.remove(&key);
    }

    pub fn check(&self, key: ContentHash) -> Result<CheckedLaunch, Failure> {
        let loaded = find(&self.workloads, key)?;
        let rough_us = self.timer.launch_to_check(loaded)?;
        Ok(CheckedLaunch { rough_us, buffers: self.checker.inspect(loaded, self.reference.as_ref())? })
    }

    pub fn probe(&self, key: ContentHash) -> Result<Vec<BufferReport>, Failure> {
        self.checker.probe(find(&self.workloads, key)?, self.reference.as_ref(), &self.timer)
    }

    pub fn overwritten(&self, key: ContentHash, buffer: usize, zeros: Zeros) -> Result<Vec<Range<u64>>, Failure> {
        let Self { gpu, checker, timer, .. } = self;
        Search { gpu, checker, timer, loaded: find(&self.workloads, key)?, buffer, zeros }.run()
    }

    pub fn keep_reference(&mut self, key: ContentHash) -> Result<(), Failure> {
        self.reference = Some(Reference::of(&self.gpu, find(&self.workloads, key)?)?);
        Ok(())
    }

    pub fn drop_reference(&mut self) {
        self.reference = None;
    }

    pub fn clear(&mut self) -> Result<(), Failure> {
        self.workloads.clear();
        self.reference = None;
        if self.gpu.stack_bytes()? > DEFAULT_STACK_BYTES {
            self.gpu.set_stack_bytes(DEFAULT_STACK_BYTES)?;
        }
        Ok(())
    }

    pub fn drop_idle_buffers(&mut self) {
        self.pool.drop_unused();
    }

    pub fn sample(&mut self, keys: &[ContentHash], order: &[usize], mode: Mode) -> Result<Vec<f64>, Failure> {
        if self.profiler.as_ref().is_some_and(Profiler::is_enabled) {
            return Err(Failure::fault("nothing is timed while a profile is being taken"));
        }
        let workloads = keys.iter().map(|&key| find(&self.workloads, key)).collect::<Result<Vec<_>, _>>()?;
        self.timer.sample(&workloads, order, mode)
    }

    pub fn mean_watts(&self, key: ContentHash, seconds: f64) -> Result<Option<f64>, Failure> {
        let loaded = find(&self.workloads, key)?;
        let Some(board) = Board::open(&self.device) else { return Ok(None) };
        let span = Duration::from_secs_f64(seconds);
        let (launched, watts) = pool::join(|| self.timer.launch_for(loaded, span), || board.mean_watts(span));
        launched?;
        Ok(watts)
    }

    pub fn copy_rate(&self) -> Result<f64, Failure> {
        self.timer.copy_rate()
    }

    /// This and the release drop every workload, since CUPTI must see each profiled module come and go.
    pub fn acquire_counters(&mut self) -> Result<(), Failure> {
        self.clear()?;
        self.timer.forget_l2();
        let profiler = match self.profiler.take() {
            Some(profiler) => profiler,
            None => Profiler::new(self.gpu.open_counters(&self.device)?, &self.device),
        };
        self.profiler.insert(profiler).acquire()
    }

    pub fn sample_stalls(&mut self, key: ContentHash, mode: Mode) -> Result<Sampled, Failure> {
        self.profiler.as_mut().ok_or_else(no_counters)?.sample(&self.timer, find(&self.workloads, key)?, mode)
    }

    pub fn count(&mut self, key: ContentHash) -> Result<Counted, Failure> {
        self.profiler.as_mut().ok_or_else(no_counters)?.count(&self.timer, find(&self.workloads, key)?)
    }

    pub fn release_counters(&mut self) -> Result<(), Failure> {
        self.clear()?;
        self.profiler.as_mut().ok_or_else(no_counters)?.release();
        Ok(())
    }
}

fn no_counters() -> Failure {
    Failure::fault("the counters have not been acquired")
}

fn find(workloads: &HashMap<ContentHash, Loaded>, key: ContentHash) -> Result<&Loaded, Failure> {
    workloads.get(&key).ok_or_else(|| Failure::fault("it is not loaded"))
}
