//! Starting the GPU process, and getting its answers.

use std::process::Command;
use std::time::Duration;

use super::protocol::{Mishap, Reply, Request};
use super::{ROLE, Status};
use crate::gpu::Device;
use crate::support::diagnostic::{Error, Result};
use crate::support::files;
use crate::support::process::{Cancel, Stop, Worker};

/// The way to a GPU process. Tests put a simulated one here.
pub trait Channel: Send {
    fn ask(&mut self, request: &Request, within: Duration, cancel: &Cancel) -> Result<Reply>;
    /// Ends the process. The next request starts another.
    fn hang_up(&mut self);
}

pub struct Process {
    device: Device,
    /// With whether it has said that its context is made.
    worker: Option<(Worker, bool)>,
}

impl Process {
    pub fn start(device: Device) -> Result<Self> {
        Ok(Self { worker: Some((spawn(&device)?, false)), device })
    }
}

fn spawn(device: &Device) -> Result<Worker> {
    // A launch that blocks would wait behind its own gate for ever. One stream needs one connection, and the seven
    // others would take half the time that making the context does.
    let set_up =
        |command: &mut Command| _ = command.env_remove("CUDA_LAUNCH_BLOCKING").env("CUDA_DEVICE_MAX_CONNECTIONS", "1");
    let mut worker = Worker::spawn(ROLE, None, set_up).map_err(|stop| unusable(device, &explain(&stop)))?;
    worker.send(device);
    Ok(worker)
}

fn unusable(device: &Device, why: &str) -> Error {
    let (index, name) = (device.index, device.short_name());
    Error::missing(format!("cannot use GPU {index} ({name}): {why}; `nvidia-smi` shows what else is using it"))
}

fn explain(stop: &Stop) -> String {
    match stop {
        Stop::Cancelled => "interrupted".into(),
        Stop::TimedOut(time) => format!("the driver gave no answer in {} s", time.as_secs()),
        Stop::Died { status, said } => format!("the GPU process ended ({status}) {said}").trim_end().into(),
        Stop::Unstartable(error) => format!("no process could be started: {}", files::reason(error)),
    }
}

impl Channel for Process {
    fn ask(&mut self, request: &Request, within: Duration, cancel: &Cancel) -> Result<Reply> {
        let receive = |worker: &mut Worker| match worker.receive(within, cancel) {
            Ok(reply) => Ok(reply),
            Err(Stop::Cancelled) => Err(Error::cancelled()),
            Err(stop) => Ok(Err(Mishap::new(Status::Failed, explain(&stop)))),
        };
        let (worker, ready) = match &mut self.worker {
            Some(running) => running,
            none => none.insert((spawn(&self.device)?, false)),
        };
        if !std::mem::replace(ready, true) {
            receive(worker)?.map_err(|mishap| unusable(&self.device, &mishap.message))?;
        }
        worker.send(request);
        receive(worker)
    }

    fn hang_up(&mut self) {
        self.worker = None;
    }
}
