//! A warm GPU process. When a kernel takes it down, the next request finds a fresh one, with all that it needs
//! loaded again.

use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

use super::channel::{Channel, Process};
use super::conditions::{self, Conditions, Watch};
use super::protocol::{Answer, Finding, Job, Mishap, Request};
use super::{Candidate, Mode, Outcome, Status, Trial, judge};
use crate::bench::stats;
use crate::gpu::{self, Device, Sensor};
use crate::launch::Role;
use crate::support::diagnostic::{Diagnostic, Error, Result};
use crate::support::process::Cancel;

/// For all but the launches, whose time the GPU process limits itself: starting the driver, making large inputs.
const PATIENCE_S: f64 = 300.0;
const BURN: Duration = Duration::from_millis(1200);

/// Why a step stopped: an error that ends the whole run, or something that befell one candidate.
enum Halt {
    Run(Error),
    Candidate(Mishap),
}

impl From<Error> for Halt {
    fn from(error: Error) -> Self {
        Self::Run(error)
    }
}

type Step<T> = Result<T, Halt>;

pub struct Session {
    device: Device,
    channel: Box<dyn Channel>,
    watch: Watch,
    random: fastrand::Rng,
    /// For each problem, the first candidate that ran cleanly. The others must give its output.
    references: HashMap<String, Candidate>,
    /// Inputs that a reference writes to, which therefore count as `inout`.
    written: BTreeSet<String>,
    /// What the GPU process holds: keys with their problems, and the problems whose reference output it has.
    loaded: HashMap<String, String>,
    adopted: BTreeSet<String>,
    copy_rate: Option<f64>,
}

impl Session {
    /// Returns while the context is still being made, so call it before compiling. See [`gpu::choose`] for `gpu`.
    pub fn start(gpu: Option<&str>) -> Result<Self> {
        let device = gpu::choose(gpu)?;
        Ok(Self::over(device.clone(), Box::new(Process::start(device)?), fastrand::Rng::new()))
    }

    pub(super) fn over(device: Device, channel: Box<dyn Channel>, random: fastrand::Rng) -> Self {
        Self {
            watch: Watch::start(device.clone()),
            device,
            channel,
            random,
            references: HashMap::new(),
            written: BTreeSet::new(),
            loaded: HashMap::new(),
            adopted: BTreeSet::new(),
            copy_rate: None,
        }
    }

    pub fn device(&self) -> &Device {
        &self.device
    }

    /// The candidate whose outputs `candidate` is held to. There is none for the first of its problem, which becomes
    /// the reference once it has been admitted.
    pub fn reference_for(&self, candidate: &Candidate) -> Option<&Candidate> {
        self.references.get(&candidate.problem)
    }

    /// Clocks, heat and throttling while sampling, since the last [`Self::reset`].
    pub fn conditions(&mut self) -> Conditions {
        self.watch.conditions()
    }

    /// Forgets all candidates and references. Inputs stay on the GPU, to be used again.
    pub fn reset(&mut self, cancel: &Cancel) -> Result<()> {
        self.references.clear();
        self.written.clear();
        self.watch.reset();
        settle(self.clear(false, cancel)).map(drop)
    }

    /// Loads `candidate`, launches it once and checks its output. Admit the base first: the first that runs cleanly
    /// is the reference. An error ends the run; what befalls the candidate is in its trial.
    pub fn admit(&mut self, candidate: &Candidate, cancel: &Cancel) -> Result<Trial> {
        let checked = Outcome::without_time(&candidate.name, Status::Ok, vec![]);
        let mut trial = Trial { candidate: candidate.clone(), rough_us: None, samples_us: vec![], checked };
        if let Some(why) = candidate.obstacle_on(&self.device) {
            trial.fail(Status::Unlaunchable, why);
        } else if let Err(mishap) = settle(self.check(&mut trial, cancel))? {
            trial.fail(mishap.status, mishap.message);
        }
        if !trial.is_ok() {
            self.release(candidate, cancel)?;
        }
        Ok(trial)
    }

    /// Adds `rounds` samples to each trial that is ok, each round in a random order. One that fails on the way is
    /// marked, and the others still get theirs.
    pub fn sample(&mut self, trials: &mut [&mut Trial], rounds: usize, mode: Mode, cancel: &Cancel) -> Result<()> {
        loop {
            let mut running: Vec<_> = trials.iter_mut().filter(|trial| trial.is_ok()).map(|t| &mut **t).collect();
            if running.is_empty() || rounds == 0 {
                return Ok(());
            }
            let Err(mishap) = settle(self.take_rounds(&mut running, rounds, mode, cancel))? else { return Ok(()) };
            // With nobody to blame, the process itself is broken.
            let culprit = mishap.culprit.or((running.len() == 1).then_some(0));
            let trial = &mut running[culprit.ok_or_else(|| Error::failed(&mishap.message))?];
            trial.fail(mishap.status, mishap.message);
            self.release(&trial.candidate, cancel)?;
        }
    }

    /// Unloads a candidate. Sampling its trial later loads it again, without another check.
    pub fn release(&mut self, candidate: &Candidate, cancel: &Cancel) -> Result<()> {
        if self.loaded.remove(&candidate.key).is_none() {
            return Ok(());
        }
        settle(self.ask(&Request::Unload(candidate.key.clone()), 0.0, cancel)).map(drop)
    }

    /// In GB/s, read and written together. Unknown where there is no room for the copy.
    pub fn copy_rate(&mut self, cancel: &Cancel) -> Result<Option<f64>> {
        if self.copy_rate.is_none() {
            let answer = settle(self.ask(&Request::CopyRate, 0.0, cancel))?;
            self.copy_rate = answer.ok().and_then(|answer| Some(answer.figures.first()? / 1e3));
        }
        Ok(self.copy_rate)
    }

    /// Sets the energy of one launch: its time, by the whole board's power over a second of nothing else.
    pub fn weigh_energy(&mut self, trial: &mut Trial, cancel: &Cancel) -> Result<()> {
        let (candidate, sensor) = (&trial.candidate, Sensor::open(&self.device));
        let request = Request::Burn { key: candidate.key.clone(), seconds: BURN.as_secs_f64() };
        let burnt = self.load(candidate, cancel).and_then(|()| {
            std::thread::scope(|scope| {
                let meter = scope.spawn(|| conditions::mean_watts(sensor.as_ref()?, BURN));
                self.ask(&request, 2.0 * candidate.plan.timeout_s, cancel)?;
                Ok(meter.join().ok().flatten().zip(stats::median(&trial.samples_us)))
            })
        });
        match settle(burnt)? {
            Ok(Some((watts, microseconds))) => trial.checked.energy_mj = Some(watts * microseconds / 1e3),
            Ok(None) => trial.checked.diagnostics.push(Diagnostic::warning("NVML has no energy counter for this GPU")),
            Err(mishap) => trial.fail(mishap.status, mishap.message),
        }
        Ok(())
    }

    fn check(&mut self, trial: &mut Trial, cancel: &Cancel) -> Step<()> {
        let candidate = &trial.candidate;
        let reference = self.references.get(&candidate.problem).cloned();
        if !self.adopted.contains(&candidate.problem) {
            self.forget_idle_problems(cancel)?;
            if let Some(reference) = &reference {
                self.replay(reference, cancel)?;
            }
        }
        let mut answer = self.launch(candidate, cancel)?;
        let written: Vec<_> = candidate.plan.buffers.iter().zip(&answer.findings).filter(|(_, f)| f.modified).collect();
        let mut warnings = Vec::new();
        if reference.is_none() && !written.is_empty() && !answer.findings.iter().any(Finding::has_strays) {
            for (buffer, _) in written {
                let message = format!("wrote to `{}`, so it counts as `inout`; say so with `role`", buffer.name);
                warnings.push(Diagnostic::warning(message));
                self.written.insert(buffer.name.clone());
            }
            answer = self.launch(candidate, cancel)?;
        }
        trial.rough_us = answer.figures.first().copied();
        trial.checked = judge::judge(&candidate.name, &self.job(candidate).plan, &answer.findings, reference.as_ref());
        trial.checked.diagnostics.extend(warnings);
        if reference.is_none() && trial.is_ok() {
            self.adopt(candidate, cancel)?;
            self.references.insert(candidate.problem.clone(), candidate.clone());
        }
        Ok(())
    }

    /// One checked launch.
    fn launch(&mut self, candidate: &Candidate, cancel: &Cancel) -> Step<Answer> {
        self.load(candidate, cancel)?;
        let answer = self.ask(&Request::Check(candidate.key.clone()), candidate.plan.timeout_s, cancel)?;
        // A kernel that writes where it should not may have hit anything.
        if answer.findings.iter().any(|finding| finding.modified || finding.has_strays()) {
            self.clear(true, cancel)?;
        }
        Ok(answer)
    }

    /// Makes a reference's output again, in a process that does not have it.
    fn replay(&mut self, reference: &Candidate, cancel: &Cancel) -> Step<()> {
        let was_loaded = self.loaded.contains_key(&reference.key);
        if let Err(mishap) = settle(self.launch(reference, cancel).and_then(|_| self.adopt(reference, cancel)))? {
            let message =
                format!("not checked, as the reference {} did not run again: {}", reference.name, mishap.message);
            return Err(Halt::Candidate(Mishap::new(Status::Skipped, message)));
        }
        if !was_loaded {
            self.release(reference, cancel)?;
        }
        Ok(())
    }

    fn adopt(&mut self, candidate: &Candidate, cancel: &Cancel) -> Step<()> {
        self.ask(&Request::Adopt(candidate.key.clone()), 0.0, cancel)?;
        self.adopted.insert(candidate.problem.clone());
        Ok(())
    }

    /// A sweep over sizes would otherwise fill the GPU with references.
    fn forget_idle_problems(&mut self, cancel: &Cancel) -> Step<()> {
        let idle = |problem: &&String| !self.loaded.values().any(|used| used == *problem);
        for problem in self.adopted.iter().filter(idle).cloned().collect::<Vec<_>>() {
            self.adopted.remove(&problem);
            self.ask(&Request::Forget(problem), 0.0, cancel)?;
        }
        Ok(())
    }

    fn take_rounds(&mut self, trials: &mut [&mut Trial], rounds: usize, mode: Mode, cancel: &Cancel) -> Step<()> {
        for (index, trial) in trials.iter().enumerate() {
            let loaded = settle(self.load(&trial.candidate, cancel))?;
            loaded.map_err(|mishap| Halt::Candidate(Mishap { culprit: Some(index), ..mishap }))?;
        }
        let mut order: Vec<_> = (0..rounds * trials.len()).map(|turn| turn % trials.len()).collect();
        order.chunks_mut(trials.len()).for_each(|round| self.random.shuffle(round));
        let keys = trials.iter().map(|trial| trial.candidate.key.clone()).collect();
        let round_s: f64 = trials.iter().map(|trial| trial.candidate.plan.timeout_s * f64::from(mode.launches())).sum();
        self.watch.glance();
        let request = Request::Sample { keys, order: order.clone(), mode };
        let answer = self.ask(&request, round_s * 2.0 * (rounds + 1) as f64, cancel)?;
        let disturbed = usize::from(self.watch.is_disturbed());
        for (index, time) in order.into_iter().zip(answer.figures) {
            trials[index].samples_us.push(time);
            trials[index].checked.disturbed += disturbed;
        }
        Ok(())
    }

    fn job(&self, candidate: &Candidate) -> Job {
        let mut job = Job::from(candidate);
        let written = job.plan.buffers.iter_mut().filter(|buffer| self.written.contains(&buffer.name));
        written.for_each(|buffer| buffer.role = Role::InOut);
        job
    }

    fn load(&mut self, candidate: &Candidate, cancel: &Cancel) -> Step<()> {
        if !self.loaded.contains_key(&candidate.key) {
            self.ask(&Request::Load(self.job(candidate).into()), 0.0, cancel)?;
            self.loaded.insert(candidate.key.clone(), candidate.problem.clone());
        }
        Ok(())
    }

    fn clear(&mut self, inputs: bool, cancel: &Cancel) -> Step<()> {
        self.loaded.clear();
        self.adopted.clear();
        self.ask(&Request::Clear { inputs }, 0.0, cancel).map(drop)
    }

    fn ask(&mut self, request: &Request, launches_s: f64, cancel: &Cancel) -> Step<Answer> {
        cancel.check()?;
        let reply = self.channel.ask(request, Duration::from_secs_f64(PATIENCE_S + launches_s), cancel);
        if !matches!(reply, Ok(Ok(_) | Err(Mishap { status: Status::Unlaunchable, .. }))) {
            self.channel.hang_up();
            self.loaded.clear();
            self.adopted.clear();
        }
        reply?.map_err(Halt::Candidate)
    }
}

/// Parts the two kinds of halt.
fn settle<T>(step: Step<T>) -> Result<Result<T, Mishap>> {
    match step {
        Ok(value) => Ok(Ok(value)),
        Err(Halt::Candidate(mishap)) => Ok(Err(mishap)),
        Err(Halt::Run(error)) => Err(error),
    }
}
