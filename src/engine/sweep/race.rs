//! Which candidates get how many samples: a few for each, heats for the contenders, and a final for the best.
//!
//! The samples and their statistics come from the same [`Sampler`] as those of `bench`.

use std::time::Duration;

use super::record::Timing;
use crate::bench::stats::Verdict;
use crate::bench::{Candidate, Pairs, Sampler, Status, StoppingRule, Trial, TrialSet, VariantResult};
use crate::support::cache::{self, Cache};
use crate::support::diagnostic::Result;

/// Every candidate gets this many samples, and a contender or a short kernel gets the second rounds too.
const FIRST_ROUNDS: usize = 2;
const SECOND_ROUNDS: usize = 3;
/// Up to this length, in microseconds, launches are so cheap and so noisy that all get the second rounds.
const SHORT_US: f64 = 200.0;

/// A candidate whose quickest sample passes this stays in the race.
const CONTENDING: Cutoff = Cutoff { factor: 1.10, ticks: 8.0 };
const MOST_CONTENDERS: usize = 32;
const HEAT_ROUNDS: usize = 7;

/// A contender whose median in the heats passes this goes on to the final.
const QUALIFYING: Cutoff = Cutoff { factor: 1.03, ticks: 4.0 };
const MOST_FINALISTS: usize = 8;

/// How far behind the leader a time may be. The clock's ticks matter for the shortest kernels.
struct Cutoff {
    factor: f64,
    ticks: f64,
}

struct Contender {
    candidate: Candidate,
    quickest_us: f64,
}

pub struct Race<'a> {
    sampler: Sampler<'a>,
    /// It keeps each candidate's first result, so that a sweep can be resumed.
    cache: &'a Cache,
    /// Whether to take results from earlier sweeps.
    resumes: bool,
    reused: usize,
    /// The first candidate that worked, which is the base if that does. Only those with its problem are ranked.
    anchor: Option<Candidate>,
    /// The quickest comes first.
    contenders: Vec<Contender>,
}

/// How a race ended.
pub struct Final {
    pub anchor: Candidate,
    /// The contenders, if they were enough to need heats.
    pub heats: Vec<Trial>,
    /// The anchor and the best of the heats, measured afresh.
    pub finalists: TrialSet,
}

impl<'a> Race<'a> {
    pub fn new(sampler: Sampler<'a>, cache: &'a Cache, resumes: bool) -> Self {
        Self { sampler, cache, resumes, reused: 0, anchor: None, contenders: Vec::new() }
    }

    pub fn anchor(&self) -> Option<&Candidate> {
        self.anchor.as_ref()
    }

    pub fn margin(&self) -> f64 {
        self.sampler.method.margin
    }

    /// How long one sample of the quickest candidate takes.
    pub fn leading_time(&self) -> Option<Duration> {
        let launches = f64::from(self.sampler.method.mode.launches());
        Duration::try_from_secs_f64(self.contenders.first()?.quickest_us * launches / 1e6).ok()
    }

    pub fn timing(&mut self) -> Timing {
        Timing {
            gpu: self.sampler.session.device().clone(),
            mode: self.sampler.method.mode,
            margin: self.margin(),
            conditions: self.sampler.session.conditions(),
            reused: self.reused,
        }
    }

    /// Checks a candidate and takes as many samples as it deserves. Enter the base first, and each key once.
    pub fn enter(&mut self, candidate: &Candidate) -> Result<VariantResult> {
        if self.anchor.is_none() {
            // A warm session may still hold the references of earlier work.
            self.sampler.session.reset(self.sampler.cancel)?;
        }
        let result = self.recall_or_screen(candidate)?;
        let Some(&quickest_us) = result.quantiles_us.first() else { return Ok(result) };
        let anchor = self.anchor.get_or_insert_with(|| candidate.clone());
        if candidate.is_ranked_against(anchor) {
            let place = self.contenders.partition_point(|other| other.quickest_us <= quickest_us);
            self.contenders.insert(place, Contender { candidate: candidate.clone(), quickest_us });
            self.contenders.truncate(MOST_CONTENDERS);
        }
        Ok(result)
    }

    /// Holds the heats, and a final of about `limit`. There is none if no candidate has worked.
    pub fn finish(&mut self, limit: Duration) -> Result<Option<Final>> {
        let Some(anchor) = self.anchor.clone() else { return Ok(None) };
        let contending = self.contenders.iter().filter(|contender| self.contends(contender.quickest_us));
        let mut field: Vec<_> = contending.map(|contender| contender.candidate.clone()).collect();
        let mut heats = Vec::new();
        if field.len() > MOST_FINALISTS / 2 {
            let mut set = self.admit(&field)?;
            self.sampler.sample(&mut set, HEAT_ROUNDS)?;
            self.sampler.release(&set);
            field = self.qualifiers(&set);
            heats = set.trials;
        }
        field.insert(0, anchor.clone());
        Ok(Some(Final { anchor, heats, finalists: self.time_side_by_side(&field, limit)? }))
    }

    /// Checks `candidates` again, and samples them side by side until each stands clear against both the first and the
    /// leader. `limit` ends that sooner, once there are intervals. They must all solve the anchor's problem.
    pub fn time_side_by_side(&mut self, candidates: &[Candidate], limit: Duration) -> Result<TrialSet> {
        let mut set = self.admit(candidates)?;
        self.sampler.sample_until(&mut set, &StoppingRule::decision(limit), &mut |_| {})?;
        self.sampler.release(&set);
        Ok(set)
    }

    fn recall_or_screen(&mut self, candidate: &Candidate) -> Result<VariantResult> {
        // A candidate that will be a reference is always run, for the sake of its output.
        let Some(reference) = self.sampler.session.reference_for(candidate) else { return self.screen(candidate) };
        let (gpu, mode) = (self.sampler.session.device(), self.sampler.method.mode);
        let key = cache::CacheKey::new(
            "timing",
            &(&gpu.uuid, &gpu.driver, &gpu.cuda, mode, reference.key(), candidate.key()),
        );
        if self.resumes
            && let Some(earlier) = self.cache.get::<VariantResult>(key)
        {
            self.reused += 1;
            return Ok(VariantResult { name: candidate.name.clone(), ..earlier });
        }
        let result = self.screen(candidate)?;
        // Any other status may have been the machine's fault, such as memory that another process held.
        if matches!(result.status, Status::Ok | Status::Wrong) {
            self.cache.put(key, &result);
        }
        Ok(result)
    }

    /// Takes just enough samples to tell a contender from a clear loser.
    fn screen(&mut self, candidate: &Candidate) -> Result<VariantResult> {
        let mut set = self.admit(std::slice::from_ref(candidate))?;
        self.sampler.sample(&mut set, FIRST_ROUNDS)?;
        if set.trials[0].samples_us.iter().any(|&time| time < SHORT_US || self.contends(time)) {
            self.sampler.sample(&mut set, SECOND_ROUNDS)?;
        }
        self.sampler.release(&set);
        Ok(set.trials[0].result())
    }

    fn admit(&mut self, candidates: &[Candidate]) -> Result<TrialSet> {
        self.sampler.admit(candidates, Pairs::All, &mut |_| {})
    }

    fn contends(&self, time_us: f64) -> bool {
        self.contenders.first().is_none_or(|leader| time_us <= self.slowest(&CONTENDING, leader.quickest_us))
    }

    fn qualifiers(&self, heats: &TrialSet) -> Vec<Candidate> {
        let ranking = heats.fastest_first();
        let Some(&(_, leading_us)) = ranking.first() else { return vec![] };
        let slowest_us = self.slowest(&QUALIFYING, leading_us);
        let qualified = ranking.iter().take(MOST_FINALISTS).filter(|(_, time_us)| *time_us <= slowest_us);
        qualified.map(|(trial, _)| trial.candidate.clone()).collect()
    }

    /// The longest time that passes `cutoff`.
    fn slowest(&self, cutoff: &Cutoff, leading_us: f64) -> f64 {
        leading_us * cutoff.factor + cutoff.ticks * self.sampler.method.mode.tick()
    }
}

impl Final {
    /// The fastest finalist, or the anchor if that lead is within the noise. There is none if no finalist ran.
    pub fn winner(&self) -> Option<&Candidate> {
        let leader = &self.finalists.leader()?.candidate;
        match self.finalists.verdict(leader, &self.anchor) {
            // Without a verdict, the anchor has failed this time.
            Some(Verdict::Faster) | None => Some(leader),
            Some(_) => Some(&self.anchor),
        }
    }

    /// The other finalists that were not found slower than `winner`.
    pub fn ties(&self, winner: &Candidate) -> Vec<&Candidate> {
        let mut ties = Vec::new();
        for Trial { candidate, .. } in &self.finalists.trials {
            if candidate.key() != winner.key()
                && let Some(verdict) = self.finalists.verdict(candidate, winner)
                && verdict != Verdict::Slower
            {
                ties.push(candidate);
            }
        }
        ties
    }
}
