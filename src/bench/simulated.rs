//! A stand-in GPU process, for tests of scheduling and statistics.

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::time::Duration;

use super::channel::Channel;
use super::protocol::{Answer, Finding, Job, Mishap, Reply, Request, Spot};
use super::{Candidate, Session, Status};
use crate::asm::Kernel;
use crate::asm::cubin::Module;
use crate::asm::kernel::Parameter;
use crate::gpu::Device;
use crate::support::arch::Arch;
use crate::support::diagnostic::Result;
use crate::support::expr::Names;
use crate::support::process::Cancel;

/// `fate` gives a candidate's true time in microseconds from its name, or how it goes wrong. Samples vary by ±0.5%.
pub fn session(fate: impl Fn(&str) -> Result<f64, Status> + Send + 'static) -> Session {
    let gpu = Simulated { fate, jobs: HashMap::new(), adopted: HashSet::new(), random: fastrand::Rng::with_seed(1) };
    Session::over(device(), Box::new(gpu), fastrand::Rng::with_seed(2))
}

pub fn device() -> Device {
    Device {
        index: 0,
        name: "Simulated".into(),
        arch: Arch::DEFAULT,
        uuid: "GPU-simulated".into(),
        memory_bytes: 1 << 30,
        l2_bytes: 1 << 20,
        multiprocessors: 1,
        driver: None,
        cuda: "13.0".into(),
    }
}

/// A kernel with code of its own, that reads `in` and writes `out`, both of `n` floats.
pub fn candidate(name: &str, n: i64) -> Candidate {
    let text = "[launch]\ngrid = 1\nblock = 32\nbytes = '8 * n'\n\
                args = [{ name = 'in', type = 'f32', len = 'n' }, { name = 'out', type = 'f32', len = 'n', role = 'out' }]";
    let launch = crate::project::launch::parse(text, Path::new("k.warpdial.toml")).unwrap().unwrap();
    let parameters = vec![Parameter { offset: 0, size: 8 }, Parameter { offset: 8, size: 8 }];
    let kernel = Kernel { code_hash: crate::support::hash::ContentHash::of(&name), parameters, ..Kernel::default() };
    let module = Module { arch: Arch::DEFAULT, linked: true, kernels: vec![], variables: vec![] };
    Candidate::new(name, vec![], &module, &kernel, &launch, &Names::from([("n".into(), n)])).unwrap()
}

struct Simulated<F> {
    fate: F,
    jobs: HashMap<String, Job>,
    adopted: HashSet<String>,
    random: fastrand::Rng,
}

impl<F: Fn(&str) -> Result<f64, Status>> Simulated<F> {
    fn launch(&mut self, key: &str) -> Result<f64, Mishap> {
        let time = (self.fate)(&self.jobs[key].name).map_err(|status| Mishap::new(status, "as simulated"))?;
        Ok(time * (0.995 + 0.01 * self.random.f64()))
    }

    fn check(&mut self, key: &str) -> Reply {
        let launched = self.launch(key);
        let job = &self.jobs[key];
        let mut findings = vec![Finding::default(); job.plan.buffers.len()];
        match launched {
            // Like a real one, it can only be found wrong against a reference.
            Err(Mishap { status: Status::Wrong, .. }) if self.adopted.contains(&job.problem) => {
                let output = job.plan.buffers.iter().position(|buffer| buffer.is_output()).unwrap();
                let first_wrong = Some(Spot { index: 0, got: 1, want: 0 });
                findings[output] = Finding { wrong: 1, first_wrong, ..Finding::default() };
                Ok(Answer { figures: vec![1.0], findings })
            }
            launched => Ok(Answer { figures: vec![launched?], findings }),
        }
    }

    fn answer(&mut self, request: Request) -> Reply {
        let mut figures = Vec::new();
        match request {
            Request::Load(job) => _ = self.jobs.insert(job.key.clone(), *job),
            Request::Unload(key) => _ = self.jobs.remove(&key).unwrap(),
            Request::Check(key) => return self.check(&key),
            Request::Adopt(key) => _ = self.adopted.insert(self.jobs[&key].problem.clone()),
            Request::Forget(problem) => assert!(self.adopted.remove(&problem)),
            Request::Clear { .. } => (self.jobs, self.adopted) = Default::default(),
            Request::Sample { keys, order, .. } => {
                for index in order {
                    figures.push(self.launch(&keys[index]).map_err(|m| Mishap { culprit: Some(index), ..m })?);
                }
            }
            Request::Burn { .. } => {}
            Request::CopyRate => figures.push(3e6),
        }
        Ok(Answer { figures, findings: vec![] })
    }
}

impl<F: Fn(&str) -> Result<f64, Status> + Send> Channel for Simulated<F> {
    fn ask(&mut self, request: &Request, _: Duration, _: &Cancel) -> Result<Reply> {
        Ok(self.answer(rmp_serde::from_slice(&rmp_serde::to_vec_named(request).unwrap()).unwrap()))
    }

    fn hang_up(&mut self) {
        (self.jobs, self.adopted) = Default::default();
    }
}
