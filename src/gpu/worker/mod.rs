//! The worker process, which alone loads NVIDIA's driver and NVML. A kernel that faults or hangs costs only this
//! process.

mod address_space;
mod blobs;
mod buffers;
mod checker;
mod cupti;
mod devices;
mod driver;
mod expected;
mod loaded;
mod nvml;
mod overwritten;
mod profiler;
#[cfg(test)]
mod profiler_tests;
mod runner;
#[cfg(test)]
pub mod stand_in;
#[cfg(test)]
mod tests;
mod timer;

use std::time::Instant;

use blobs::{BlobStore, Damaged};
use buffers::BufferPool;
use driver::{Gpu, cuda};
use loaded::Loaded;
use nvml::Board;
use runner::Runner;

use super::Device;
use super::protocol::{Failure, Reply, Request, Samples, VERSION, Workload};
use crate::launch::Blob;
use crate::support::cache::Cache;
use crate::support::diagnostic::{Error, Result};
use crate::support::process::Link;

pub const ROLE: &str = "gpu";
/// This is a worker at the far end of a link.
pub const FAR_ROLE: &str = "far-gpu";

/// Answers requests until the parent goes. A far worker keeps its blobs in a `cache`, so that they cross only once.
pub fn serve(link: &Link, cache: Option<Cache>) {
    let mut server = Server { blobs: BlobStore::keeping_in(cache), ..Server::new(cuda::open) };
    server.serve(|| link.receive(), |reply| link.send(reply));
}

/// What one worker holds. It opens the sensors or a context only when it is asked to.
struct Server<F> {
    open_driver: F,
    blobs: BlobStore,
    board: Option<Board>,
    runner: Option<Runner>,
}

impl<F: Fn(&Device) -> driver::Result<Gpu>> Server<F> {
    fn new(open_driver: F) -> Self {
        Self { open_driver, blobs: BlobStore::default(), board: None, runner: None }
    }

    fn serve(&mut self, receive: impl Fn() -> Option<Request>, send: impl Fn(&Reply)) {
        send(&Reply::Hello { version: VERSION });
        while let Some(request) = receive() {
            send(&self.answer(request).unwrap_or_else(Reply::Failed));
        }
    }

    fn answer(&mut self, request: Request) -> Result<Reply, Failure> {
        match request {
            Request::Batch(requests) => {
                for request in requests {
                    match self.answer(request)? {
                        Reply::Done => {}
                        reply => return Ok(reply),
                    }
                }
            }

            Request::ListDevices => return Ok(Reply::Devices(devices::inventory())),
            Request::QuickTarget => return Ok(Reply::Target(nvml::first_target())),
            Request::DriverRelease => return Ok(Reply::Release(devices::driver_release())),

            Request::OpenSensors(device) => {
                self.board = Some(Board::open(&device).ok_or_else(|| Failure::refused("NVML does not know this GPU"))?);
            }
            Request::ReadSensors => return Ok(Reply::Reading(self.board()?.read())),

            Request::OpenContext(device) => self.runner = Some(Runner::new((self.open_driver)(&device)?, device)?),
            Request::Load(workload) => return self.load(&workload),
            Request::Store { blob, part } => {
                if let Err(Damaged) = self.blobs.add_part(blob, &part) {
                    return Ok(Reply::Damaged);
                }
            }
            Request::Unload(key) => self.runner()?.unload(key),
            Request::Check(key) => return Ok(Reply::Checked(self.runner()?.check(key)?)),
            Request::CheckEach(workloads) => return self.check_each(&workloads),
            Request::Probe(key) => return Ok(Reply::Probed(self.runner()?.probe(key)?)),
            Request::FindOverwritten { key, buffer, zeros } => {
                return Ok(Reply::Overwritten(self.runner()?.overwritten(key, buffer, zeros)?));
            }
            Request::KeepReference(key) => self.runner()?.keep_reference(key)?,
            Request::DropReference => self.runner()?.drop_reference(),
            Request::Clear => self.runner()?.clear()?,
            Request::DropIdleBuffers => self.runner()?.drop_idle_buffers(),
            Request::Sample { keys, order, mode } => {
                let started = Instant::now();
                let microseconds = self.runner()?.sample(&keys, &order, mode)?;
                return Ok(Reply::Timed(Samples { microseconds, took: started.elapsed() }));
            }
            Request::MeasurePower { key, seconds } => {
                return Ok(Reply::Watts(self.runner()?.mean_watts(key, seconds)?));
            }
            Request::CopyRate => return Ok(Reply::BytesPerMicrosecond(self.runner()?.copy_rate()?)),

            Request::OfferCupti(files) => return cupti::offered::take(&files, &mut self.blobs),
            Request::AcquireCounters => self.runner()?.acquire_counters()?,
            Request::SampleStalls { key, mode } => return Ok(Reply::Sampled(self.runner()?.sample_stalls(key, mode)?)),
            Request::Count(key) => return Ok(Reply::Counted(self.runner()?.count(key)?)),
            Request::ReleaseCounters => self.runner()?.release_counters()?,
        }
        Ok(Reply::Done)
    }

    fn load(&mut self, workload: &Workload) -> Result<Reply, Failure> {
        let runner = self.runner.as_mut().ok_or_else(no_context)?;
        let missing = self.blobs.missing(runner.blobs_needed(workload));
        if !missing.is_empty() {
            return Ok(Reply::Missing(missing));
        }
        let loaded = runner.load(workload, &self.blobs);
        self.blobs.trim_to(blobs::BUDGET_BYTES);
        loaded?;
        Ok(Reply::Done)
    }

    fn check_each(&mut self, workloads: &[Workload]) -> Result<Reply, Failure> {
        let runner = self.runner.as_mut().ok_or_else(no_context)?;
        let missing = self.blobs.missing(workloads.iter().flat_map(|workload| runner.blobs_needed(workload)));
        if !missing.is_empty() {
            return Ok(Reply::Missing(missing));
        }
        let mut outcomes = Vec::new();
        for workload in workloads {
            outcomes.push(runner.load(workload, &self.blobs).and_then(|()| runner.check(workload.key)));
            if !matches!(outcomes.last(), Some(Ok(launch)) if launch.is_clean()) {
                break;
            }
        }
        self.blobs.trim_to(blobs::BUDGET_BYTES);
        Ok(Reply::CheckedEach(outcomes))
    }

    fn board(&self) -> Result<&Board, Failure> {
        self.board.as_ref().ok_or_else(|| Failure::fault("no sensors are open"))
    }

    fn runner(&mut self) -> Result<&mut Runner, Failure> {
        self.runner.as_mut().ok_or_else(no_context)
    }
}

fn no_context() -> Failure {
    Failure::fault("no context is open")
}

/// Makes this very process the worker for one launch, and no other kernel: a profiler or a sanitizer watches the process
/// that it started. There is no time limit, since both slow a kernel down many times. The outer error is the machine's,
/// and the inner one the launch's.
pub fn launch_in_this_process(workload: &Workload, blobs: &[Blob], device: &Device) -> Result<Result<(), Failure>> {
    let gpu = cuda::open(device).map_err(|fault| Error::missing(format!("cannot use the GPU: {fault}")))?;
    Ok(launch_once(&gpu, device, workload, blobs))
}

fn launch_once(gpu: &Gpu, device: &Device, workload: &Workload, blobs: &[Blob]) -> Result<(), Failure> {
    let mut store = BlobStore::default();
    for blob in blobs {
        let bytes = blob.read(0, blob.id.bytes as usize);
        let bytes = bytes.map_err(|error| Failure::unreadable(blob, &error))?;
        store.add_part(blob.id, &bytes).map_err(|Damaged| Failure::changed(blob))?;
    }
    let loaded = Loaded::new(gpu, device, &mut BufferPool::bare(gpu), workload, &store)?;
    let launched = loaded.restore().and_then(|()| loaded.launch()).and_then(|()| gpu.wait());
    if launched.is_err() {
        // After a fault each call fails, and a sanitizer would report them all.
        std::mem::forget(loaded);
    }
    Ok(launched?)
}
