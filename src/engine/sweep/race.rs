//! Which candidates get how many samples: a few for each, heats for the contenders, and a final for the best.
//!
//! The samples and their statistics come from the same [`Sampler`] as those of `bench`.

use std::time::Duration;

use super::gpus::Gpus;
use super::record::Timing;
use super::schedule::{SampleTimes, Schedule};
use crate::bench::stats::Verdict;
use crate::bench::{Candidate, Method, Pairs, Sampler, StoppingRule, Trial, TrialSet, VariantResult};
use crate::support::diagnostic::Result;

/// A candidate whose quickest sample passes this stays in the race.
const CONTENDING: Cutoff = Cutoff { factor: 1.10, ticks: 8.0 };
pub const MOST_CONTENDERS: usize = 32;
const HEAT_ROUNDS: usize = 7;

/// A contender whose median in the heats passes this goes on to the final.
const QUALIFYING: Cutoff = Cutoff { factor: 1.03, ticks: 4.0 };
const MOST_FINALISTS: usize = 8;

/// How far behind the leader a time may be. The clock's ticks matter for the shortest kernels.
struct Cutoff {
    factor: f64,
    ticks: f64,
}

impl Cutoff {
    /// The longest time that passes.
    fn slowest(&self, leading_us: f64, method: &Method) -> f64 {
        leading_us * self.factor + self.ticks * method.mode.tick()
    }
}

struct Contender {
    candidate: Candidate,
    quickest_us: f64,
}

pub struct Race {
    pub gpus: Gpus,
    method: Method,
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
    /// The index of the GPU that it was held on.
    pub gpu: usize,
}

impl Race {
    pub fn new(gpus: Gpus, method: Method) -> Self {
        Self { gpus, method, contenders: Vec::new() }
    }

    pub fn anchor(&self) -> Option<&Candidate> {
        self.gpus.anchor()
    }

    pub fn margin(&self) -> f64 {
        self.method.margin
    }

    /// There are none until a candidate has worked.
    pub fn sample_times(&self) -> Option<SampleTimes> {
        let launches = f64::from(self.method.mode.launches());
        let sample = |launch_us: f64| Duration::try_from_secs_f64(launch_us * launches / 1e6).ok();
        let (anchor_us, leader_us) = (self.gpus.lead().base_us?, self.contenders.first()?.quickest_us);
        Some(SampleTimes { anchor: sample(anchor_us)?, leader: sample(leader_us)? })
    }

    pub fn timing(&self) -> Timing {
        Timing {
            gpu: self.gpus.lead().gpu.clone(),
            mode: self.method.mode,
            margin: self.margin(),
            conditions: self.gpus.lead_conditions(),
            reused: self.gpus.reused,
            base_us: self.gpus.lead().base_us,
            screens: self.gpus.screens(),
        }
    }

    /// Has a candidate checked and given as many samples as it deserves. Enter the base first, and each key once.
    pub fn enter(&mut self, candidate: &Candidate) -> Result<()> {
        let leading_us = self.contenders.first().map_or(f64::INFINITY, |leader| leader.quickest_us);
        self.gpus.submit(candidate, self.slowest_contender(leading_us))
    }

    /// Waits for what became of a candidate that was entered, and gives the index of its GPU too.
    pub fn result_of(&mut self, candidate: &Candidate) -> Result<(VariantResult, usize)> {
        let (result, gpu) = self.gpus.take_result(candidate.key())?;
        if let Some(&quickest_us) = result.quantiles_us.first() {
            self.consider(candidate, quickest_us);
        }
        Ok((result, gpu))
    }

    /// Keeps a candidate for the heats if it is among the quickest.
    pub fn consider(&mut self, candidate: &Candidate, quickest_us: f64) {
        let is_new = self.contenders.iter().all(|other| other.candidate.key() != candidate.key());
        if is_new && self.anchor().is_some_and(|anchor| candidate.is_ranked_against(anchor)) {
            let place = self.contenders.partition_point(|other| other.quickest_us <= quickest_us);
            self.contenders.insert(place, Contender { candidate: candidate.clone(), quickest_us });
            self.contenders.truncate(MOST_CONTENDERS);
        }
    }

    pub fn slowest_contender(&self, leading_us: f64) -> f64 {
        CONTENDING.slowest(leading_us, &self.method)
    }

    /// Holds the heats and a final on one GPU. There is none if no candidate has worked.
    pub fn finish(&mut self, schedule: &Schedule) -> Result<Option<Final>> {
        if let Some(samples) = self.sample_times() {
            self.contenders.truncate(schedule.most_contenders(samples));
        }
        let (Some(anchor), Some(leader)) = (self.anchor().cloned(), self.contenders.first()) else { return Ok(None) };
        let slowest_us = self.slowest_contender(leader.quickest_us);
        let contending = self.contenders.iter().filter(|contender| contender.quickest_us <= slowest_us);
        let contending: Vec<_> = contending.map(|contender| contender.candidate.clone()).collect();
        let hold = |sampler: &mut Sampler| {
            let (mut field, mut heats) = (contending.clone(), Vec::new());
            if field.len() > MOST_FINALISTS / 2 {
                let mut set = sampler.admit(&field, Pairs::All, &mut |_| {})?;
                sampler.sample(&mut set, HEAT_ROUNDS)?;
                sampler.release(&set);
                field = qualifiers(&set, &sampler.method);
                heats = set.trials;
            }
            field.insert(0, anchor.clone());
            Ok((heats, side_by_side(sampler, &field, schedule.final_limit())?))
        };
        let ((heats, finalists), gpu) =
            self.gpus.on_one(hold, |(heats, finalists)| has_failures(heats) || has_failures(&finalists.trials))?;
        Ok(Some(Final { anchor, heats, finalists, gpu }))
    }

    /// Checks `candidates` again, and samples them side by side until each stands clear against both the first and the
    /// leader. `limit` ends that sooner, once there are intervals. They must all be ranked against the anchor.
    pub fn time_side_by_side(&mut self, candidates: &[Candidate], limit: Duration) -> Result<TrialSet> {
        let time = |sampler: &mut Sampler| side_by_side(sampler, candidates, limit);
        let (mut set, gpu) = self.gpus.on_one(time, |set| has_failures(&set.trials))?;
        for sample_us in set.trials.iter_mut().flat_map(|trial| &mut trial.samples_us) {
            *sample_us *= self.gpus.scale_of(gpu);
        }
        Ok(set)
    }
}

fn side_by_side(sampler: &mut Sampler, candidates: &[Candidate], limit: Duration) -> Result<TrialSet> {
    let mut set = sampler.admit(candidates, Pairs::All, &mut |_| {})?;
    sampler.sample_until(&mut set, &StoppingRule::decision(limit), &mut |_| {})?;
    sampler.release(&set);
    Ok(set)
}

fn has_failures(trials: &[Trial]) -> bool {
    !trials.iter().all(Trial::is_ok)
}

fn qualifiers(heats: &TrialSet, method: &Method) -> Vec<Candidate> {
    let ranking = heats.fastest_first();
    let Some(&(_, leading_us)) = ranking.first() else { return vec![] };
    let slowest_us = QUALIFYING.slowest(leading_us, method);
    let qualified = ranking.iter().take(MOST_FINALISTS).filter(|(_, time_us)| *time_us <= slowest_us);
    qualified.map(|(trial, _)| trial.candidate.clone()).collect()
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
