//! A worker that only pretends to launch, for tests of scheduling and statistics at any size.
//!
//! Tests of what becomes of real buffers use the real worker over [`stand_in`]'s driver.

use std::collections::{HashMap, VecDeque};
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::{Candidate, Session, Status};
use crate::asm::Kernel;
use crate::asm::cubin::{Module, Variable};
use crate::asm::kernel::Parameter;
use crate::gpu::protocol::{
    BufferReport, CheckedLaunch, Failure, FailureKind, Inventory, Mismatch, Reply, Request, Samples, VERSION, Workload,
};
pub use crate::gpu::stand_in::device;
use crate::gpu::{Channel, Disconnect, Host, Reading, stand_in};
use crate::launch::Signature;
use crate::project::Project;
use crate::support::arch::Arch;
use crate::support::expr::Names;
use crate::support::hash::ContentHash;
use crate::support::process::{Cancel, Stop};

/// `behaviour` gives a candidate's true time in microseconds from its name, or how it goes wrong. Samples vary by ±0.5%.
pub fn session(behaviour: impl Fn(&str) -> Result<f64, Status> + Send + 'static) -> Session {
    Session::on(&host(behaviour, None), device(), fastrand::Rng::with_seed(2)).unwrap()
}

/// A host with one such GPU, whose sensors always give `reading`.
pub fn host(behaviour: impl Fn(&str) -> Result<f64, Status> + Send + 'static, reading: Option<Reading>) -> Host {
    let clock = Arc::new(Mutex::new(Clock { behaviour: Box::new(behaviour), noise: fastrand::Rng::with_seed(1) }));
    Host::behind(move || Worker {
        clock: clock.clone(),
        reading: reading.clone(),
        workloads: HashMap::new(),
        has_reference: false,
        replies: [Reply::Hello { version: VERSION }].into(),
    })
}

/// A kernel with code of its own, that reads `in` and writes `out`, both of `n` floats.
pub fn candidate(name: &str, n: i64) -> Candidate {
    let table = format!(
        "bytes = '8 * {n}'\n\
         args = [{{ name = 'in', type = 'f32', len = {n} }}, {{ name = 'out', type = 'f32', len = {n}, role = 'out' }}]"
    );
    candidate_of(name, &table)
}

/// The kernel with these `args`, and a short time limit.
pub fn launching(kernel: &str, arguments: &[&str]) -> Candidate {
    candidate_of(kernel, &format!("timeout_s = 0.01\nargs = [{}]", arguments.join(", ")))
}

/// The kernel `name`, launched by these keys of `[launch]`. Each of its parameters has eight bytes.
pub fn candidate_of(name: &str, table: &str) -> Candidate {
    let text = format!("[launch]\ngrid = 1\nblock = 32\n{table}");
    let launch = Project::parse(Path::new("k.warpdial.toml"), text).unwrap().launch.unwrap();
    let parameters = launch.args.iter().map(|_| Parameter { offset: 0, size: 8 }).collect();
    let kernel = Kernel { symbol: name.into(), code_hash: ContentHash::of(&name), parameters, ..Kernel::default() };
    let variables = vec![Variable { symbol: stand_in::VARIABLE.into(), size: stand_in::VARIABLE_BYTES }];
    let module = Module { arch: Arch::DEFAULT, linked: true, kernels: vec![], variables };
    Candidate::new(name, name.as_bytes(), &module, &kernel, &Signature::new(), &launch, &Names::new()).unwrap()
}

type Behaviour = dyn Fn(&str) -> Result<f64, Status> + Send;

/// All the workers of a session share one.
struct Clock {
    behaviour: Box<Behaviour>,
    noise: fastrand::Rng,
}

struct Worker {
    clock: Arc<Mutex<Clock>>,
    reading: Option<Reading>,
    workloads: HashMap<ContentHash, Workload>,
    has_reference: bool,
    replies: VecDeque<Reply>,
}

impl Worker {
    fn launch(&self, key: ContentHash) -> Result<f64, Status> {
        let mut clock = self.clock.lock().unwrap();
        let time_us = (clock.behaviour)(&self.workloads[&key].name)?;
        Ok(time_us * (0.995 + 0.01 * clock.noise.f64()))
    }

    fn check(&self, key: ContentHash) -> Result<CheckedLaunch, Failure> {
        let plan = &self.workloads[&key].plan;
        let mut buffers = vec![BufferReport::default(); plan.buffers.len()];
        let rough_us = match self.launch(key) {
            Ok(time_us) => time_us,
            // Like a real one, it can only be found wrong against a reference.
            Err(Status::Wrong) if self.has_reference => {
                let output = plan.buffers.iter().position(|buffer| buffer.is_output()).unwrap();
                let first_wrong = Some(Mismatch { index: 0, got: 1, want: 0 });
                buffers[output] = BufferReport { wrong: 1, first_wrong, ..BufferReport::default() };
                1.0
            }
            Err(status) => return Err(failure(status)),
        };
        Ok(CheckedLaunch { rough_us, buffers })
    }

    fn sample(&self, keys: &[ContentHash], order: &[usize]) -> Result<Reply, Failure> {
        let mut times_us = Vec::new();
        for &index in order {
            times_us.push(self.launch(keys[index]).map_err(|status| failure(status).blamed_on(index))?);
        }
        Ok(Reply::Timed(Samples { microseconds: times_us, took: Duration::ZERO }))
    }

    fn answer(&mut self, request: &Request) -> Result<Reply, Failure> {
        match request {
            Request::Batch(requests) => {
                let mut last = Reply::Done;
                for request in requests {
                    last = self.answer(request)?;
                }
                return Ok(last);
            }
            Request::OpenContext(_) | Request::DropIdleBuffers | Request::Store { .. } => {}
            Request::Load(workload) => drop(self.workloads.insert(workload.key, Workload::clone(workload))),
            Request::Unload(key) => drop(self.workloads.remove(key)),
            Request::Check(key) => return Ok(Reply::Checked(self.check(*key)?)),
            Request::Probe(key) => return Ok(Reply::Probed(self.check(*key)?.buffers)),
            Request::KeepReference(_) => self.has_reference = true,
            Request::DropReference => self.has_reference = false,
            Request::Clear => {
                self.workloads.clear();
                self.has_reference = false;
            }
            Request::Sample { keys, order, .. } => return self.sample(keys, order),
            Request::MeasurePower { .. } => return Ok(Reply::Watts(None)),
            Request::ListDevices => return Ok(Reply::Devices(Ok(Inventory::Devices(vec![device()])))),
            Request::OpenSensors(_) if self.reading.is_some() => {}
            Request::ReadSensors => return Ok(Reply::Reading(self.reading.clone().unwrap())),
            Request::CopyRate => return Ok(Reply::BytesPerMicrosecond(3e6)),
            _ => return Err(Failure::refused("that is not simulated")),
        }
        Ok(Reply::Done)
    }
}

fn failure(status: Status) -> Failure {
    let kind = match status {
        Status::Unlaunchable => FailureKind::Refused,
        Status::Timeout => FailureKind::Timeout,
        _ => FailureKind::Fault,
    };
    Failure::new(kind, "as simulated")
}

impl Channel for Worker {
    fn send(&mut self, request: &Request, _: Duration, _: &Cancel) -> Result<(), Disconnect> {
        let reply = self.answer(request).unwrap_or_else(Reply::Failed);
        self.replies.push_back(reply);
        Ok(())
    }

    fn receive(&mut self, within: Duration, _: &Cancel) -> Result<Reply, Disconnect> {
        self.replies.pop_front().ok_or(Stop::TimedOut(within).into())
    }
}
