//! The one sampler, which checks candidates and times them in interleaved rounds, for a comparison or for a sweep.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use super::stopping::{Elapsed, StoppingRule};
use super::{Candidate, Mode, Pairs, Session, TrialSet, stats};
use crate::support::diagnostic::Result;
use crate::support::process::Cancel;
use crate::support::progress::{Phase, Progress};

/// How the user wants things timed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Method {
    pub mode: Mode,
    /// Ratios within this of 1 are `same`.
    pub margin: f64,
    /// How long one comparison may sample, in place of the [`StoppingRule`]'s default.
    pub time_limit: Option<Duration>,
    pub energy: bool,
}

impl Default for Method {
    fn default() -> Self {
        Self { mode: Mode::Cold, margin: stats::DEFAULT_MARGIN, time_limit: None, energy: false }
    }
}

pub struct Sampler<'a> {
    pub session: &'a mut Session,
    pub method: Method,
    pub cancel: &'a Cancel,
}

impl Sampler<'_> {
    /// Loads and checks `candidates` in order, and takes no samples yet. Those with equal keys share one trial.
    pub fn admit(
        &mut self,
        candidates: &[Candidate],
        pairs: Pairs,
        progress: &mut dyn FnMut(Progress),
    ) -> Result<TrialSet> {
        let mut set = TrialSet::new(pairs, self.method);
        let mut keys = HashSet::new();
        let distinct: Vec<_> = candidates.iter().filter(|candidate| keys.insert(candidate.key())).collect();
        for (index, candidate) in distinct.iter().enumerate() {
            progress(Phase::Checking(candidate.name.clone()).into());
            self.session.check_ahead(&distinct[index..], self.cancel)?;
            set.trials.push(self.session.admit(candidate, self.cancel)?);
        }
        Ok(set)
    }

    /// Takes `rounds` more rounds. Each has one sample of every trial that still runs, in random order.
    pub fn sample(&mut self, set: &mut TrialSet, rounds: usize) -> Result<()> {
        let mut trials: Vec<_> = set.trials.iter_mut().collect();
        self.session.sample(&mut trials, rounds, self.method.mode, self.cancel)
    }

    /// Takes batches of rounds until `rule` stops it, and gives the time that took.
    pub fn sample_until(
        &mut self,
        set: &mut TrialSet,
        rule: &StoppingRule,
        progress: &mut dyn FnMut(Progress),
    ) -> Result<Duration> {
        let started = Instant::now();
        let mut batch = rule.first_batch(set);
        loop {
            let batch_started = Instant::now();
            self.sample(set, batch)?;
            let round_trip = self.session.round_trip;
            let per_round = batch_started.elapsed().saturating_sub(round_trip) / batch as u32;
            let elapsed = Elapsed { total: started.elapsed(), per_round, round_trip };
            let undecided = set.undecided();
            progress(Progress { done: set.rounds(), ..Phase::Sampling { undecided }.into() });
            match rule.next_batch(set, undecided, elapsed) {
                Some(next) => batch = next,
                None => return Ok(elapsed.total),
            }
        }
    }

    /// Frees what the trials hold on the GPU. Their samples stay.
    pub fn release(&mut self, set: &TrialSet) {
        for trial in &set.trials {
            self.session.release(&trial.candidate);
        }
    }
}
