//! One GPU of a sweep. It checks each candidate against the anchor's output there, and takes its first few samples.

use std::time::Duration;

use super::record::Screen;
use crate::bench::{Candidate, Method, Pairs, Sampler, Session, TrialSet, VariantResult};
use crate::support::diagnostic::{Error, Result};
use crate::support::process::Cancel;

/// Every candidate gets this many samples, and a contender or a short kernel gets the second rounds too.
const FIRST_ROUNDS: usize = 2;
const SECOND_ROUNDS: usize = 3;
/// Up to this length, in microseconds, launches are so cheap and so noisy that all get the second rounds.
const SHORT_US: f64 = 200.0;
/// Times of several GPUs are compared through the anchor's on each. So that gets further rounds, within this time.
const ANCHOR_ROUNDS: usize = 25;
const ANCHOR_TIME: Duration = Duration::from_millis(50);

pub struct Screener {
    pub session: Session,
    method: Method,
    cancel: Cancel,
    /// The anchor's median time on this GPU, once that has run here.
    pub anchor_us: Option<f64>,
}

impl Screener {
    pub fn new(session: Session, method: Method, cancel: Cancel) -> Self {
        Self { session, method, cancel, anchor_us: None }
    }

    pub fn describe(&self) -> Screen {
        let (gpu, via) = (self.session.device().clone(), self.session.via().map(str::to_owned));
        Screen { gpu, via, base_us: self.anchor_us, failure: None }
    }

    pub fn sampler(&mut self) -> Sampler<'_> {
        Sampler { session: &mut self.session, method: self.method, cancel: &self.cancel }
    }

    /// Screens a candidate that is the anchor if it works.
    pub fn screen_as_anchor(&mut self, candidate: &Candidate) -> Result<VariantResult> {
        // A warm session may still hold the references of earlier work.
        self.session.reset(&self.cancel)?;
        let launches = f64::from(self.method.mode.launches());
        let result = self.screen_with(candidate, |set| {
            let sample_s = set.trials[0].median_us().unwrap_or(f64::MAX) * launches / 1e6;
            ((ANCHOR_TIME.as_secs_f64() / sample_s) as usize).clamp(SECOND_ROUNDS, ANCHOR_ROUNDS)
        })?;
        self.anchor_us = result.time_us.map(|time| time.median);
        Ok(result)
    }

    /// The time of `anchor` here, which has worked on another GPU. If it does not work here, this GPU is at fault.
    pub fn calibrate(&mut self, anchor: &Candidate) -> Result<f64> {
        if let Some(time_us) = self.anchor_us {
            return Ok(time_us);
        }
        let result = self.screen_as_anchor(anchor)?;
        self.anchor_us.ok_or_else(|| broken(&result))
    }

    /// Takes just enough samples to tell a clear loser from a contender, which has one within `contending_us`.
    pub fn screen(&mut self, candidate: &Candidate, contending_us: f64) -> Result<VariantResult> {
        self.screen_with(candidate, |set| {
            let deserves_more = set.trials[0].samples_us.iter().any(|&time| time < SHORT_US || time <= contending_us);
            if deserves_more { SECOND_ROUNDS } else { 0 }
        })
    }

    fn screen_with(
        &mut self,
        candidate: &Candidate,
        more_rounds: impl Fn(&TrialSet) -> usize,
    ) -> Result<VariantResult> {
        let mut sampler = self.sampler();
        let mut set = sampler.admit(std::slice::from_ref(candidate), Pairs::All, &mut |_| {})?;
        sampler.sample(&mut set, FIRST_ROUNDS)?;
        let rounds = more_rounds(&set);
        sampler.sample(&mut set, rounds)?;
        sampler.release(&set);
        Ok(set.trials[0].result())
    }

    /// Fails if this GPU, and not a kernel, is to blame for something that has just gone wrong. Before that,
    /// `killed_before` of its workers had been killed. That is a reason to give it up only if there is a spare.
    pub fn require_health(&mut self, anchor: &Candidate, killed_before: usize, has_spare: bool) -> Result<()> {
        if has_spare && self.session.workers_killed() > killed_before {
            return Err(Error::missing("its process was killed"));
        }
        let trial = self.session.admit(anchor, &self.cancel)?;
        self.session.release(anchor);
        if trial.is_ok() { Ok(()) } else { Err(broken(&trial.result())) }
    }
}

/// The error of a GPU on which a candidate that is known to work has given `result`.
pub fn broken(result: &VariantResult) -> Error {
    Error::missing(format!(
        "{} is known to work, and now fails on it: {}",
        result.name,
        result.problem().unwrap_or("it was not timed")
    ))
}
