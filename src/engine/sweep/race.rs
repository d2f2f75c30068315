//! Timing many candidates cheaply: a few samples for each, heats for the contenders, and a final for the best.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use super::record::Timing;
use crate::bench::stats::{self, Estimate, Verdict};
use crate::bench::{Candidate, Mode, Session, Status, Trial, VariantResult};
use crate::support::cache::{Cache, Key};
use crate::support::diagnostic::Result;
use crate::support::process::Cancel;

/// A candidate whose quickest sample is within this of the leader's time stays in the race.
const CONTENDING: f64 = 1.10;
const MOST_CONTENDERS: usize = 32;
/// The same after the heats.
const QUALIFYING: f64 = 1.03;
const MOST_FINALISTS: usize = 8;
/// Samples of a clear loser, further ones of a contender, and those of the heats.
const FIRST_ROUNDS: usize = 2;
const SECOND_ROUNDS: usize = 3;
const HEAT_ROUNDS: usize = 7;
/// Up to this length, in microseconds, launches are so cheap and so noisy that all get the second rounds.
const SHORT_US: f64 = 200.0;
/// Times that were not taken side by side may differ by this much through drift alone.
const DRIFT: f64 = 0.02;
/// Enough for a sharp median, where the verdicts came sooner.
const ENOUGH_ROUNDS: usize = 40;
const MOST_ROUNDS: usize = 5000;

pub struct Race<'a> {
    session: &'a mut Session,
    cache: &'a Cache,
    mode: Mode,
    pub margin: f64,
    /// Whether to take times from earlier sweeps.
    resume: bool,
    reused: usize,
    /// For each problem, the key of the candidate whose output the others must give.
    references: HashMap<String, String>,
    /// The first candidate that worked. Only those with its problem are ranked.
    anchor: Option<Candidate>,
    /// From the quickest, each with its quickest sample.
    contenders: Vec<(f64, Candidate)>,
}

/// Candidates with fresh samples from the same rounds.
pub struct Final {
    pub trials: Vec<Trial>,
    tick: f64,
}

impl Final {
    pub fn trial(&self, key: &str) -> Option<&Trial> {
        self.trials.iter().find(|trial| trial.candidate.key == key)
    }

    /// The time of the candidate with one key over that of another, if both ran and have one problem.
    pub fn ratio(&self, key: &str, over: &str) -> Option<Estimate> {
        let [a, b] = [key, over].map(|key| self.trial(key).filter(|trial| trial.is_ok()));
        match a.zip(b).filter(|(a, b)| a.candidate.problem == b.candidate.problem)? {
            _ if key == over => Some(Estimate::ONE),
            (a, b) => Estimate::ratio(&a.samples_us, &b.samples_us, self.tick, self.risk()),
        }
    }

    /// Shared among all pairs, so that the intervals hold for whichever turns out to lead.
    fn risk(&self) -> f64 {
        stats::RISK / (self.trials.len() * self.trials.len().saturating_sub(1) / 2).max(1) as f64
    }

    pub fn leader(&self) -> Option<&Trial> {
        let timed = self.trials.iter().filter_map(|trial| Some((stats::median(&trial.samples_us)?, trial)));
        timed.min_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, trial)| trial)
    }
}

impl<'a> Race<'a> {
    pub fn new(session: &'a mut Session, cache: &'a Cache, mode: Mode, margin: f64, resume: bool) -> Self {
        let (references, contenders) = Default::default();
        Self { session, cache, mode, margin, resume, reused: 0, references, anchor: None, contenders }
    }

    pub fn anchor(&self) -> Option<&Candidate> {
        self.anchor.as_ref()
    }

    /// Of one sample of the quickest so far.
    pub fn leading_time(&self) -> Option<Duration> {
        Duration::try_from_secs_f64(self.contenders.first()?.0 * f64::from(self.mode.launches()) / 1e6).ok()
    }

    pub fn timing(&mut self) -> Timing {
        let (gpu, conditions) = (self.session.device().clone(), self.session.conditions());
        Timing { gpu, mode: self.mode, margin: self.margin, conditions, reused: self.reused }
    }

    /// Checks a candidate and takes as many samples as it deserves. Enter the base first, and each key once.
    pub fn enter(&mut self, candidate: Candidate, cancel: &Cancel) -> Result<VariantResult> {
        if self.references.is_empty() {
            self.session.reset(cancel)?;
        }
        // A reference is always run, for the sake of its output.
        let gpu = self.session.device();
        let place = self.references.get(&candidate.problem).map(|reference| {
            Key::new("timing", &(&gpu.uuid, &gpu.driver, &gpu.cuda, self.mode, reference, &candidate.key))
        });
        let earlier = place.filter(|_| self.resume).and_then(|place| self.cache.get::<VariantResult>(place));
        self.reused += usize::from(earlier.is_some());
        let outcome = match earlier {
            Some(earlier) => VariantResult { name: candidate.name.clone(), ..earlier },
            None => {
                let outcome = self.screen(&candidate, cancel)?;
                // A failure may have been the machine's, such as memory that another process held.
                let lasts = matches!(outcome.status, Status::Ok | Status::Wrong);
                place.filter(|_| lasts).inspect(|&place| self.cache.put(place, &outcome));
                outcome
            }
        };
        if let Some(&quickest) = outcome.quantiles_us.first() {
            self.references.entry(candidate.problem.clone()).or_insert_with(|| candidate.key.clone());
            if self.anchor.get_or_insert_with(|| candidate.clone()).problem == candidate.problem {
                let place = self.contenders.partition_point(|(other, _)| *other <= quickest);
                self.contenders.insert(place, (quickest, candidate));
                self.contenders.truncate(MOST_CONTENDERS);
            }
        }
        Ok(outcome)
    }

    fn screen(&mut self, candidate: &Candidate, cancel: &Cancel) -> Result<VariantResult> {
        let mut trial = self.session.admit(candidate, cancel)?;
        self.session.sample(&mut [&mut trial], FIRST_ROUNDS, self.mode, cancel)?;
        if trial.samples_us.iter().any(|&time| time < SHORT_US || self.contends(time)) {
            self.session.sample(&mut [&mut trial], SECOND_ROUNDS, self.mode, cancel)?;
        }
        self.session.release(candidate, cancel)?;
        Ok(trial.outcome())
    }

    fn contends(&self, time: f64) -> bool {
        self.contenders.first().is_none_or(|(leading, _)| time <= leading * CONTENDING + 8.0 * self.mode.tick())
    }

    /// Runs the contenders side by side. Gives their trials, and those that go on to the final.
    pub fn heats(&mut self, cancel: &Cancel) -> Result<(Vec<Trial>, Vec<Candidate>)> {
        let contenders = self.contenders.iter().filter(|(time, _)| self.contends(*time));
        let contenders: Vec<_> = contenders.map(|(_, candidate)| candidate.clone()).collect();
        if contenders.len() <= MOST_FINALISTS / 2 {
            return Ok((vec![], contenders));
        }
        let mut heat = self.line_up(&contenders, cancel)?;
        self.session.sample(&mut heat.trials.iter_mut().collect::<Vec<_>>(), HEAT_ROUNDS, self.mode, cancel)?;
        self.dismiss(&heat, cancel)?;
        let timed = heat.trials.iter().filter_map(|trial| Some((stats::median(&trial.samples_us)?, &trial.candidate)));
        let mut timed: Vec<_> = timed.collect();
        timed.sort_by(|a, b| a.0.total_cmp(&b.0));
        let qualified =
            timed.iter().take(MOST_FINALISTS).filter(|(time, _)| *time <= timed[0].0 * QUALIFYING + 4.0 * heat.tick);
        let finalists = qualified.map(|&(_, candidate)| candidate.clone()).collect();
        Ok((heat.trials, finalists))
    }

    /// Samples until each stands clear against both the first and the leader. `limit` ends that once there are intervals.
    pub fn decide(&mut self, candidates: &[Candidate], limit: Duration, cancel: &Cancel) -> Result<Final> {
        let mut field = self.line_up(candidates, cancel)?;
        let started = Instant::now();
        let (mut rounds, mut batch) = (0, stats::fewest_samples(field.risk()));
        loop {
            self.session.sample(&mut field.trials.iter_mut().collect::<Vec<_>>(), batch, self.mode, cancel)?;
            rounds += batch;
            let is_open = |trial: &Trial, over: &Trial| {
                let ratio = field.ratio(&trial.candidate.key, &over.candidate.key);
                ratio.is_some_and(|ratio| ratio.verdict(self.margin) == Verdict::Unclear)
            };
            let marks = field.trials.first().into_iter().chain(field.leader());
            let is_decided = !marks.into_iter().any(|over| field.trials.iter().any(|trial| is_open(trial, over)));
            let spent = started.elapsed();
            let affordable = limit.saturating_sub(spent).div_duration_f64(spent) * rounds as f64;
            if affordable < 1.0 || (is_decided && rounds >= ENOUGH_ROUNDS) || rounds >= MOST_ROUNDS {
                self.dismiss(&field, cancel)?;
                return Ok(field);
            }
            batch = (affordable as usize).min(rounds / 2);
        }
    }

    /// Checks each key once more, with no samples yet.
    fn line_up(&mut self, candidates: &[Candidate], cancel: &Cancel) -> Result<Final> {
        let mut field = Final { trials: Vec::new(), tick: self.mode.tick() };
        for candidate in candidates {
            if field.trial(&candidate.key).is_none() {
                field.trials.push(self.session.admit(candidate, cancel)?);
            }
        }
        Ok(field)
    }

    fn dismiss(&mut self, field: &Final, cancel: &Cancel) -> Result<()> {
        field.trials.iter().try_for_each(|trial| self.session.release(&trial.candidate, cancel))
    }
}

/// The ratio of two times that were not taken side by side.
pub fn rough_ratio(time: Estimate, base: Estimate) -> Estimate {
    Estimate {
        median: time.median / base.median,
        low: time.low.zip(base.high).map(|(time, base)| time / base / (1.0 + DRIFT)),
        high: time.high.zip(base.low).map(|(time, base)| time / base * (1.0 + DRIFT)),
    }
}
