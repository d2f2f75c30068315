//! Trials whose samples come from the same rounds, and the ratios and verdicts that follow from those samples.

use super::stats::{self, Estimate, Verdict};
use super::{Candidate, Method, Trial, VariantResult};

/// The pairs of trials that get a verdict. They share the risk of a false one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pairs {
    /// Each trial is compared with the base, unless it solves another problem.
    WithBase,
    /// Any two are compared, so the intervals hold for whichever turns out to lead. All must solve one problem.
    All,
}

#[derive(Clone, Debug)]
pub struct TrialSet {
    /// There is one for each distinct candidate, in the order in which they were admitted.
    pub trials: Vec<Trial>,
    pairs: Pairs,
    method: Method,
}

impl TrialSet {
    pub(super) fn new(pairs: Pairs, method: Method) -> Self {
        Self { trials: Vec::new(), pairs, method }
    }

    /// The trial that has the code and launch of `candidate`.
    pub fn trial(&self, candidate: &Candidate) -> Option<&Trial> {
        self.trials.iter().find(|trial| trial.candidate.key() == candidate.key())
    }

    /// The first trial that runs.
    pub fn base(&self) -> Option<&Trial> {
        self.trials.iter().find(|trial| trial.is_ok())
    }

    /// The trials that run and can be ranked, from the lowest median time.
    pub fn fastest_first(&self) -> Vec<(&Trial, f64)> {
        let mut timed: Vec<_> = self.ranked().filter_map(|trial| Some((trial, trial.median_us()?))).collect();
        timed.sort_by(|(_, a), (_, b)| a.total_cmp(b));
        timed
    }

    /// The trial with the lowest median time.
    pub fn leader(&self) -> Option<&Trial> {
        self.fastest_first().first().map(|&(trial, _)| trial)
    }

    /// The time of `candidate` divided by that of `over`, if both ran and can be ranked.
    pub fn ratio(&self, candidate: &Candidate, over: &Candidate) -> Option<Estimate> {
        let (trial, over) = (self.trial(candidate)?, self.trial(over)?);
        if !self.is_ranked(trial) || !self.is_ranked(over) {
            return None;
        }
        if trial.candidate.key() == over.candidate.key() {
            return Some(Estimate::ONE);
        }
        Estimate::ratio(&trial.samples_us, &over.samples_us, self.method.mode.tick(), self.risk())
    }

    pub fn verdict(&self, candidate: &Candidate, over: &Candidate) -> Option<Verdict> {
        Some(self.ratio(candidate, over)?.verdict(self.method.margin))
    }

    /// What became of `trial`, with its ratio to `base` if there is one.
    pub fn result(&self, trial: &Trial, base: Option<&Candidate>) -> VariantResult {
        let mut result = trial.result();
        result.set_ratio(base.and_then(|base| self.ratio(&trial.candidate, base)), self.method.margin);
        result
    }

    pub fn rounds(&self) -> usize {
        self.base().map_or(0, |base| base.samples_us.len())
    }

    /// The chance of a miss that each ratio's interval may take.
    pub(super) fn risk(&self) -> f64 {
        let pairs = match self.pairs {
            Pairs::WithBase => self.ranked().count().saturating_sub(1),
            Pairs::All => self.trials.len() * self.trials.len().saturating_sub(1) / 2,
        };
        stats::RISK / pairs.max(1) as f64
    }

    /// How many trials have a verdict that more rounds could still change: against the base, or among all pairs
    /// against the leader too.
    pub(super) fn undecided(&self) -> usize {
        let mut compared_with = Vec::from_iter(self.base());
        if self.pairs == Pairs::All {
            compared_with.extend(self.leader());
        }
        let risk = self.risk();
        self.ranked().filter(|trial| compared_with.iter().any(|over| !self.is_settled(trial, over, risk))).count()
    }

    /// Whether the interval of every time is as narrow as `spread`, give or take a tick of the clock.
    pub(super) fn times_are_within(&self, spread: f64) -> bool {
        for trial in self.trials.iter().filter(|trial| trial.is_ok()) {
            let Some(time) = Estimate::of(&trial.samples_us, stats::RISK) else { return false };
            let allowed = spread + self.method.mode.tick() / time.median;
            if time.spread().is_none_or(|own| own > allowed) {
                return false;
            }
        }
        true
    }

    fn is_settled(&self, trial: &Trial, over: &Trial, risk: f64) -> bool {
        let Method { mode, margin, .. } = self.method;
        trial.candidate.key() == over.candidate.key()
            || stats::is_settled(&trial.samples_us, &over.samples_us, mode.tick(), margin, risk)
    }

    fn ranked(&self) -> impl Iterator<Item = &Trial> {
        self.trials.iter().filter(|trial| self.is_ranked(trial))
    }

    fn is_ranked(&self, trial: &Trial) -> bool {
        match (self.pairs, self.base()) {
            (Pairs::WithBase, Some(base)) => trial.is_ok() && trial.candidate.is_ranked_against(&base.candidate),
            _ => trial.is_ok(),
        }
    }
}
