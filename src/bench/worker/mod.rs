//! The GPU process. It holds the context, so a kernel that faults or hangs costs only this process.

mod checker;
mod loaded;
mod storage;
mod timer;

use std::collections::HashMap;

use checker::{Checker, Reference};
use cudarc::driver::sys::CUresult;
use loaded::Loaded;
use storage::Pool;
use timer::Timer;

use super::protocol::{Answer, Job, Mishap, Reply, Request};
use super::{Candidate, Status};
use crate::gpu::Device;
use crate::gpu::driver::{Fault, Gpu};
use crate::support::diagnostic::{Error, Result};
use crate::support::process::Link;

pub const ROLE: &str = "gpu";

type Step<T> = Result<T, Mishap>;

impl From<Fault> for Mishap {
    fn from(fault: Fault) -> Self {
        const FIND: &str = "`compute-sanitizer warpdial launch` finds where";
        let (status, message) = match fault.0 {
            CUresult::CUDA_ERROR_OUT_OF_MEMORY => (Status::Unlaunchable, "the GPU ran out of memory".into()),
            CUresult::CUDA_ERROR_INVALID_VALUE
            | CUresult::CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES
            | CUresult::CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE
            | CUresult::CUDA_ERROR_INVALID_CLUSTER_SIZE
            | CUresult::CUDA_ERROR_NOT_SUPPORTED => (Status::Unlaunchable, format!("the driver refused it: {fault}")),
            CUresult::CUDA_ERROR_NO_BINARY_FOR_GPU | CUresult::CUDA_ERROR_INVALID_IMAGE => (
                Status::Unlaunchable,
                format!("the driver cannot load this cubin: {fault}; use a toolchain no newer than the driver"),
            ),
            CUresult::CUDA_ERROR_LAUNCH_FAILED => (Status::Failed, format!("it trapped or faulted: {fault}; {FIND}")),
            CUresult::CUDA_ERROR_ILLEGAL_ADDRESS
            | CUresult::CUDA_ERROR_MISALIGNED_ADDRESS
            | CUresult::CUDA_ERROR_ILLEGAL_INSTRUCTION
            | CUresult::CUDA_ERROR_ASSERT => (Status::Failed, format!("{fault}; {FIND}")),
            CUresult::CUDA_ERROR_LAUNCH_TIMEOUT => {
                (Status::Timeout, format!("the display's watchdog ended it: {fault}"))
            }
            _ => (Status::Failed, fault.to_string()),
        };
        Self::new(status, message)
    }
}

/// Takes a [`Device`], says when its context is made, then answers requests until the parent goes.
pub fn serve(link: &Link) {
    let Some(device) = link.receive() else { return };
    let mut bench = match Bench::open(device) {
        Ok(bench) => bench,
        Err(mishap) => return link.send(&Reply::Err(mishap)),
    };
    link.send(&Reply::Ok(Answer::default()));
    while let Some(request) = link.receive() {
        link.send(&bench.answer(request));
    }
}

/// Launches `candidate` once in this very process, and no other kernel, for a profiler or a sanitizer to watch.
/// There is no time limit, since both slow a kernel down many times.
pub fn launch_once(candidate: &Candidate, device: &Device) -> Result<()> {
    if let Some(why) = candidate.obstacle_on(device) {
        return Err(Error::failed(format!("{} cannot be launched: {why}", candidate.name)));
    }
    let gpu = Gpu::open(device.index).map_err(|fault| Error::missing(format!("cannot use the GPU: {fault}")))?;
    let failed = |mishap: Mishap| Error::failed(format!("{}: {}", candidate.name, mishap.message));
    let loaded = Loaded::new(gpu, device, &mut Pool::bare(gpu), Job::from(candidate)).map_err(failed)?;
    let launched = loaded.restore().and_then(|()| loaded.launch()).and_then(|()| gpu.wait());
    if launched.is_err() {
        // After a fault each call fails, and a sanitizer would report them all.
        std::mem::forget(loaded);
    }
    launched.map_err(|fault| failed(fault.into()))
}

struct Bench {
    gpu: Gpu,
    device: Device,
    pool: Pool,
    checker: Checker,
    timer: Timer,
    jobs: HashMap<String, Loaded>,
    /// By problem.
    references: HashMap<String, Reference>,
}

impl Bench {
    fn open(device: Device) -> Step<Self> {
        let gpu = Gpu::open(device.index)?;
        let (checker, timer) = (Checker::new(gpu, &device)?, Timer::new(gpu, &device)?);
        Ok(Self {
            gpu,
            device,
            pool: Pool::guarded(gpu),
            checker,
            timer,
            jobs: HashMap::new(),
            references: HashMap::new(),
        })
    }

    fn answer(&mut self, request: Request) -> Reply {
        let job = |key: &String| self.jobs.get(key).ok_or_else(|| Mishap::new(Status::Failed, "it is not loaded"));
        let mut answer = Answer::default();
        match request {
            Request::Load(job) => {
                let key = job.key.clone();
                let loaded = Loaded::new(self.gpu, &self.device, &mut self.pool, *job)?;
                self.checker.learn(&loaded)?;
                self.jobs.insert(key, loaded);
            }
            Request::Unload(key) => _ = self.jobs.remove(&key),
            Request::Check(key) => {
                let job = job(&key)?;
                job.poison()?;
                answer.figures.push(self.timer.first(job)?);
                job.collect()?;
                answer.findings = self.checker.inspect(job, self.references.get(&job.problem))?;
            }
            Request::Adopt(key) => {
                let job = job(&key)?;
                self.references.insert(job.problem.clone(), Reference::of(self.gpu, job)?);
            }
            Request::Forget(problem) => _ = self.references.remove(&problem),
            Request::Clear { inputs } => {
                (self.jobs, self.references) = Default::default();
                if inputs {
                    self.pool.drop_unused();
                }
            }
            Request::Sample { keys, order, mode } => {
                answer.figures = self.timer.sample(&keys.iter().map(job).collect::<Step<Vec<_>>>()?, &order, mode)?;
            }
            Request::Burn { key, seconds } => self.timer.burn(job(&key)?, seconds)?,
            Request::CopyRate => answer.figures.push(self.timer.copy_rate()?),
        }
        Ok(answer)
    }
}
