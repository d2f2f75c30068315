//! A warm GPU context that checks and samples candidates. When a kernel takes the worker down, whatever the next step
//! needs is loaded again.

#[cfg(test)]
mod tests;

mod ahead;
mod profile;
mod replay;

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::time::{Duration, Instant};

use super::conditions::{Conditions, Monitor};
use super::judge::{self, Reference};
use super::{Candidate, Mode, Status, Trial, VariantResult};
use crate::analysis::profile::Counted;
use crate::gpu::protocol::{BufferReport, CheckedLaunch, Failure, FailureKind, Workload};
use crate::gpu::{Abort, Context, Device, Host};
use crate::launch::Role;
use crate::support::diagnostic::{Diagnostic, Error, Result};
use crate::support::hash::ContentHash;
use crate::support::process::Cancel;

/// The board's power is averaged over this long, since its energy counter moves only ten times a second.
const POWER_SPAN: Duration = Duration::from_millis(1200);

pub struct Session {
    context: Context,
    monitor: Monitor,
    random: fastrand::Rng,
    /// For each problem this holds the first candidate that ran cleanly. The others must give its outputs.
    references: Vec<Candidate>,
    /// A reference writes to the inputs of these names, which therefore count as `inout`.
    written_inputs: BTreeSet<String>,
    /// The candidates with these keys have been launched, and are about to be admitted.
    ahead: HashMap<ContentHash, Result<CheckedLaunch, Abort>>,
    copy_rate: Option<f64>,
    /// This much of the wait for the latest samples was the link's.
    pub(super) round_trip: Duration,
    /// These are the latest counts by their candidates' keys, the newest first.
    counted: VecDeque<(ContentHash, Counted)>,
}

struct Checked {
    launch: CheckedLaunch,
    /// If the launches with nudged inputs failed, the outputs stand as they were first found.
    probe_failure: Option<Failure>,
}

impl Session {
    /// Returns while the context is still being made, so call it before compiling. See [`Host::choose`] for `gpu`.
    pub fn open(host: &Host, gpu: Option<&str>) -> Result<Self> {
        Self::on(host, host.choose(gpu)?, fastrand::Rng::new())
    }

    /// `random` orders the rounds.
    pub(super) fn on(host: &Host, device: Device, random: fastrand::Rng) -> Result<Self> {
        Ok(Self {
            context: host.open(device.clone())?,
            monitor: Monitor::start(host.clone(), device),
            random,
            references: Vec::new(),
            written_inputs: BTreeSet::new(),
            ahead: HashMap::new(),
            copy_rate: None,
            round_trip: Duration::ZERO,
            counted: VecDeque::new(),
        })
    }

    pub fn device(&self) -> &Device {
        self.context.device()
    }

    /// The command that its GPU lies behind, if any.
    pub fn via(&self) -> Option<&str> {
        Some(self.context.link()?.command())
    }

    /// Whether its link is down, after which it is of no use.
    pub fn is_cut_off(&self) -> bool {
        self.context.link().is_some_and(|link| link.failure().is_some())
    }

    pub fn workers_killed(&self) -> usize {
        self.context.workers_killed
    }

    /// The candidate whose outputs `candidate` is held to. There is none for the first of its problem, which becomes
    /// the reference once it has been admitted.
    pub fn reference_for(&self, candidate: &Candidate) -> Option<&Candidate> {
        // One that it can be ranked against comes before one with which it shares only some outputs.
        let ranked_against = self.references.iter().find(|reference| candidate.is_ranked_against(reference));
        ranked_against.or_else(|| self.references.iter().find(|reference| candidate.is_checked_against(reference)))
    }

    /// Clocks, heat and throttling while sampling, since the last [`Self::reset`].
    pub fn conditions(&mut self) -> Conditions {
        self.monitor.conditions()
    }

    /// Forgets all candidates and references. Inputs stay on the GPU, to be used again.
    pub fn reset(&mut self, cancel: &Cancel) -> Result<()> {
        self.references.clear();
        self.written_inputs.clear();
        self.ahead.clear();
        self.monitor.reset();
        // A worker that fails here is replaced by one that holds nothing.
        failure_of(self.context.clear(cancel))?;
        Ok(())
    }

    /// Loads `candidate`, launches it once and checks its outputs. Admit the base first: the first that runs cleanly
    /// is the reference. An error ends the run, while the candidate's own failure is in its trial.
    pub fn admit(&mut self, candidate: &Candidate, cancel: &Cancel) -> Result<Trial> {
        let checked = VariantResult::without_time(&candidate.name, Status::Ok, vec![]);
        let mut trial = Trial { candidate: candidate.clone(), rough_us: None, samples_us: vec![], checked };
        if let Some(why) = candidate.obstacle_on(self.device()) {
            trial.fail(Status::Unlaunchable, why);
        } else if let Some(failure) = failure_of(self.check(&mut trial, cancel))? {
            mark_failed(&mut trial, failure);
        }
        trial.checked.diagnostics.extend(candidate.warnings.iter().cloned());
        if !trial.is_ok() {
            self.release(candidate);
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
            let Some(failure) = failure_of(self.take_rounds(&mut running, rounds, mode, cancel))? else {
                return Ok(());
            };
            let culprit = match failure.culprit {
                Some(index) => index,
                None if running.len() == 1 => 0,
                // With nobody to blame, the worker itself is broken.
                None => return Err(Error::failed(failure.message)),
            };
            mark_failed(running[culprit], failure);
            self.release(&running[culprit].candidate);
        }
    }

    /// Unloads a candidate. Sampling its trial later loads it again, without another check.
    pub fn release(&mut self, candidate: &Candidate) {
        self.context.unload(candidate.key());
    }

    /// The rate of a large copy in GB/s, read and written together. It is unknown where there is no room for the copy.
    pub fn copy_rate(&mut self, cancel: &Cancel) -> Result<Option<f64>> {
        if self.copy_rate.is_none() {
            match self.context.copy_rate(cancel) {
                Ok(rate) => self.copy_rate = Some(rate),
                Err(Abort::Workload(failure)) => tracing::info!("the copy rate is unknown: {}", failure.message),
                Err(Abort::Run(error)) => return Err(error),
            }
        }
        Ok(self.copy_rate)
    }

    /// Sets the energy of one launch, which is its time by the whole board's power over a second of nothing else.
    pub fn measure_energy(&mut self, trial: &mut Trial, cancel: &Cancel) -> Result<()> {
        match self.mean_watts(&trial.candidate, cancel) {
            Ok(Some(watts)) => {
                trial.checked.energy_mj = trial.median_us().map(|time_us| watts * time_us / 1e3);
            }
            Ok(None) => {
                let warning = Diagnostic::warning("NVML has no energy counter for this GPU");
                trial.checked.diagnostics.push(warning.with_code("no-energy"));
            }
            Err(Abort::Workload(failure)) => mark_failed(trial, failure),
            Err(Abort::Run(error)) => return Err(error),
        }
        Ok(())
    }

    fn mean_watts(&mut self, candidate: &Candidate, cancel: &Cancel) -> Result<Option<f64>, Abort> {
        self.load(candidate, cancel)?;
        self.context.mean_watts(candidate.key(), POWER_SPAN, cancel)
    }

    fn check(&mut self, trial: &mut Trial, cancel: &Cancel) -> Result<(), Abort> {
        match self.reference_for(&trial.candidate).cloned() {
            Some(reference) => self.check_against(&reference, trial, cancel),
            None => self.check_as_reference(trial, cancel),
        }
    }

    fn check_against(&mut self, reference: &Candidate, trial: &mut Trial, cancel: &Cancel) -> Result<(), Abort> {
        if self.context.reference() != Some(reference.key())
            && !self.ahead.contains_key(&trial.candidate.key())
            && let Some(failure) = failure_of(self.replay(reference, cancel))?
        {
            let (name, why) = (&reference.name, failure.message);
            trial.fail(Status::Skipped, format!("not checked, as the reference {name} did not run again: {why}"));
            return Ok(());
        }
        let checked = self.launch_checked(&trial.candidate, cancel)?;
        let reference = Reference { name: &reference.name, plan: &self.workload(reference).plan };
        self.record(trial, checked, Some(reference));
        Ok(())
    }

    /// Checks the first candidate of a problem, and keeps its outputs if it runs cleanly.
    fn check_as_reference(&mut self, trial: &mut Trial, cancel: &Cancel) -> Result<(), Abort> {
        self.context.drop_reference();
        let mut checked = self.launch_checked(&trial.candidate, cancel)?;
        let warnings = self.note_written_inputs(&trial.candidate, &checked.launch);
        if !warnings.is_empty() {
            checked = self.launch_checked(&trial.candidate, cancel)?;
        }
        self.record(trial, checked, None);
        trial.checked.diagnostics.extend(warnings);
        if trial.is_ok() {
            self.context.keep_reference(trial.candidate.key(), cancel)?;
            self.references.push(trial.candidate.clone());
        }
        Ok(())
    }

    /// Lets each input that the launch wrote to count as `inout` from here on, and gives a warning for it.
    fn note_written_inputs(&mut self, candidate: &Candidate, launch: &CheckedLaunch) -> Vec<Diagnostic> {
        let mut warnings = Vec::new();
        // A stray write may have changed an input by accident.
        if launch.buffers.iter().any(BufferReport::has_strays) {
            return warnings;
        }
        for (buffer, report) in candidate.plan.buffers.iter().zip(&launch.buffers) {
            // A recording knows what its launch wrote to.
            if report.input_modified && buffer.replayed.is_none() {
                let message = format!("wrote to `{}`, so it counts as `inout`; say so with `role`", buffer.name);
                warnings.push(Diagnostic::warning(message).with_code("input-written"));
                self.written_inputs.insert(buffer.name.clone());
            }
        }
        warnings
    }

    fn record(&self, trial: &mut Trial, checked: Checked, reference: Option<Reference>) {
        let plan = self.workload(&trial.candidate).plan;
        trial.rough_us = Some(checked.launch.rough_us);
        trial.checked = judge::judge(&trial.candidate.name, &plan, &checked.launch.buffers, reference);
        if let Some(failure) = checked.probe_failure {
            let message =
                format!("could not test whether those errors come from sums that cancel: {}", failure.message);
            trial.checked.diagnostics.push(Diagnostic::note(message));
        }
    }

    fn launch_checked(&mut self, candidate: &Candidate, cancel: &Cancel) -> Result<Checked, Abort> {
        let workload = self.workload(candidate);
        let mut launch = match self.ahead.remove(&candidate.key()) {
            Some(outcome) => outcome?,
            None => self.context.check(&workload, candidate.blobs(), cancel)?,
        };
        let mut probe_failure = None;
        if judge::may_be_cancellation(&workload.plan, &launch.buffers) {
            match self.context.probe(candidate.key(), cancel) {
                Ok(reports) => launch.buffers = reports,
                Err(Abort::Workload(failure)) => probe_failure = Some(failure),
                Err(abort) => return Err(abort),
            }
        }
        // A kernel that writes where it should not may have hit anything.
        if launch.buffers.iter().any(|report| report.input_modified || report.has_strays()) {
            self.context.clear(cancel)?;
            self.context.drop_idle_buffers(cancel)?;
        }
        Ok(Checked { launch, probe_failure })
    }

    /// Makes a reference's outputs again. The worker holds those of one reference only, since a sweep over sizes would
    /// otherwise fill the GPU with them.
    fn replay(&mut self, reference: &Candidate, cancel: &Cancel) -> Result<(), Abort> {
        let was_loaded = self.context.is_loaded(reference.key());
        self.context.drop_reference();
        self.launch_checked(reference, cancel)?;
        self.context.keep_reference(reference.key(), cancel)?;
        if !was_loaded {
            self.context.unload(reference.key());
        }
        Ok(())
    }

    fn take_rounds(
        &mut self,
        trials: &mut [&mut Trial],
        rounds: usize,
        mode: Mode,
        cancel: &Cancel,
    ) -> Result<(), Abort> {
        for (index, trial) in trials.iter().enumerate() {
            if let Some(failure) = failure_of(self.load(&trial.candidate, cancel))? {
                return Err(Abort::Workload(failure.blamed_on(index)));
            }
        }
        let mut order = Vec::new();
        for _ in 0..rounds {
            let mut round: Vec<_> = (0..trials.len()).collect();
            self.random.shuffle(&mut round);
            order.extend(round);
        }
        let keys: Vec<_> = trials.iter().map(|trial| trial.candidate.key()).collect();
        self.monitor.request_reading();
        let asked = Instant::now();
        let samples = self.context.sample(&keys, &order, mode, cancel)?;
        if self.context.link().is_some() {
            self.round_trip = asked.elapsed().saturating_sub(samples.took);
        }
        let disturbed = usize::from(self.monitor.is_disturbed());
        for (index, time_us) in order.into_iter().zip(samples.microseconds) {
            trials[index].samples_us.push(time_us);
            trials[index].checked.disturbed += disturbed;
        }
        Ok(())
    }

    fn load(&mut self, candidate: &Candidate, cancel: &Cancel) -> Result<(), Abort> {
        if self.context.is_loaded(candidate.key()) {
            return Ok(());
        }
        self.context.load(&self.workload(candidate), candidate.blobs(), cancel)
    }

    /// The candidate's workload, with the roles that its buffers have turned out to have.
    fn workload(&self, candidate: &Candidate) -> Workload {
        let mut workload = candidate.workload();
        for buffer in &mut workload.plan.buffers {
            if buffer.role == Role::In && self.written_inputs.contains(&buffer.name) {
                buffer.role = Role::InOut;
            }
        }
        workload
    }
}

/// Passes on an error that ends the run, and gives the failure that concerns only one candidate, if there is one.
fn failure_of(step: Result<(), Abort>) -> Result<Option<Failure>> {
    match step {
        Ok(()) => Ok(None),
        Err(Abort::Workload(failure)) => Ok(Some(failure)),
        Err(Abort::Run(error)) => Err(error),
    }
}

fn mark_failed(trial: &mut Trial, failure: Failure) {
    let status = match failure.kind {
        FailureKind::Refused | FailureKind::Unavailable | FailureKind::AddressTaken => Status::Unlaunchable,
        FailureKind::Fault => Status::Failed,
        FailureKind::Timeout => Status::Timeout,
    };
    trial.fail(status, trial.candidate.explain(&failure));
}
