//! The stopping rule: after each batch of rounds, whether to take another, and how large.
//!
//! The intervals stay valid however often they are looked at, so the rule only trades time for sharpness.

use std::time::Duration;

use super::{TrialSet, stats};

/// Sampling stops when every verdict is decided and the times are sharp, or when time or rounds run out.
#[derive(Clone, Copy, Debug)]
pub struct StoppingRule {
    time_limit: Duration,
    /// This limit holds instead while a slow kernel has under twice the rounds that an interval needs.
    slow_kernel_limit: Duration,
    most_rounds: usize,
    /// Whether the rounds that an interval needs are taken however long they last.
    guarantees_intervals: bool,
    /// Times are sharp after `sharp_rounds` if none spreads by more than `sharp_spread`, and count as sharp after
    /// `sharpening_limit` in any case.
    sharp_rounds: usize,
    sharp_spread: f64,
    sharpening_limit: Duration,
    /// The figures are looked at this often, or after each round if that takes longer.
    longest_batch: Duration,
}

/// How long sampling has taken so far.
#[derive(Clone, Copy, Debug)]
pub(super) struct Elapsed {
    pub total: Duration,
    /// This is the mean of the latest batch.
    pub per_round: Duration,
    /// Each batch costs this much besides, where the GPU is behind a link.
    pub round_trip: Duration,
}

impl StoppingRule {
    /// The rule for a comparison that someone is waiting for. Only its default limit stretches for a slow kernel.
    pub fn comparison(time_limit: Option<Duration>) -> Self {
        Self {
            time_limit: time_limit.unwrap_or(Duration::from_secs(2)),
            slow_kernel_limit: time_limit.unwrap_or(Duration::from_secs(30)),
            most_rounds: 20_000,
            guarantees_intervals: false,
            sharp_rounds: 30,
            sharp_spread: 0.005,
            sharpening_limit: Duration::from_millis(250),
            longest_batch: Duration::from_millis(100),
        }
    }

    /// The rule for a sweep's final and its reduction, whose decisions rest on the intervals and on the medians.
    pub fn decision(time_limit: Duration) -> Self {
        Self {
            time_limit,
            slow_kernel_limit: time_limit,
            most_rounds: 5000,
            guarantees_intervals: true,
            sharp_rounds: 40,
            sharp_spread: f64::INFINITY,
            sharpening_limit: time_limit,
            longest_batch: time_limit,
        }
    }

    pub(super) fn first_batch(&self, set: &TrialSet) -> usize {
        if self.guarantees_intervals { stats::fewest_samples(set.risk()) } else { 1 }
    }

    /// How many rounds to take next, or `None` to stop. `undecided` verdicts of `set` are still open.
    pub(super) fn next_batch(&self, set: &TrialSet, undecided: usize, elapsed: Elapsed) -> Option<usize> {
        let rounds = set.rounds();
        let fewest = stats::fewest_samples(set.risk());
        let limit = if rounds < 2 * fewest { self.slow_kernel_limit } else { self.time_limit };
        if set.base().is_none() || elapsed.total >= limit || rounds >= self.most_rounds {
            return None;
        }
        if undecided == 0 && rounds >= fewest && self.is_sharp(set, elapsed) {
            return None;
        }
        let longest_batch = self.longest_batch.max(elapsed.round_trip * 4);
        let affordable = (limit - elapsed.total).min(longest_batch).div_duration_f64(elapsed.per_round);
        // A batch grows with the rounds so far, so few are taken after the verdicts were in.
        let mut largest = (rounds / 4).max(fewest);
        if undecided == 0 && rounds < self.sharp_rounds {
            largest = largest.min(self.sharp_rounds - rounds);
        }
        // Across a link, a batch that is over sooner than its round trip would leave the GPU idle for most of the time.
        let worth_the_trip = elapsed.round_trip.div_duration_f64(elapsed.per_round) as usize;
        largest = largest.max(worth_the_trip.min(self.most_rounds - rounds));
        Some((affordable as usize).clamp(1, largest))
    }

    fn is_sharp(&self, set: &TrialSet, elapsed: Elapsed) -> bool {
        elapsed.total >= self.sharpening_limit
            || (set.rounds() >= self.sharp_rounds && set.times_are_within(self.sharp_spread))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::bench::simulated::{self, candidate};
    use crate::bench::{Method, Pairs, Sampler};
    use crate::support::process::Cancel;

    /// Two candidates, one of them twice as fast, after `rounds` rounds.
    fn sampled(rounds: usize) -> TrialSet {
        let mut session = simulated::session(|name| Ok(if name == "quick" { 50.0 } else { 100.0 }));
        let mut sampler = Sampler { session: &mut session, method: Method::default(), cancel: &Cancel::default() };
        let candidates = ["base", "quick"].map(|name| candidate(name, 100));
        let mut set = sampler.admit(&candidates, Pairs::WithBase, &mut |_| {}).unwrap();
        sampler.sample(&mut set, rounds).unwrap();
        set
    }

    fn next(rule: StoppingRule, rounds: usize, undecided: usize, total_ms: u64) -> Option<usize> {
        let total = Duration::from_millis(total_ms);
        let elapsed = Elapsed { total, per_round: total / rounds as u32, round_trip: Duration::ZERO };
        rule.next_batch(&sampled(rounds), undecided, elapsed)
    }

    #[test]
    fn across_a_link_a_batch_lasts_as_long_as_its_round_trip() {
        let [total, per_round, round_trip] = [60, 1, 50].map(Duration::from_millis);
        let next = StoppingRule::comparison(None).next_batch(&sampled(1), 1, Elapsed { total, per_round, round_trip });
        assert_eq!(next, Some(50));
    }

    #[test]
    fn decided_verdicts_stop_the_sampling_once_the_times_are_sharp() {
        let rule = StoppingRule::comparison(None);
        assert_eq!([next(rule, 12, 0, 12), next(rule, 12, 0, 300), next(rule, 80, 0, 80)], [Some(10), None, None]);
        assert_eq!(next(rule, 80, 1, 80), Some(20));
    }

    #[test]
    fn only_the_default_limit_stretches_for_a_slow_kernel() {
        let (default, chosen) =
            (StoppingRule::comparison(None), StoppingRule::comparison(Some(Duration::from_secs(2))));
        assert_eq!(
            [next(default, 5, 1, 5000), next(chosen, 5, 1, 5000), next(default, 20, 1, 5000)],
            [Some(1), None, None]
        );
    }

    #[test]
    fn a_decision_starts_with_intervals_and_goes_on_to_a_sharp_median() {
        let rule = StoppingRule::decision(Duration::from_secs(1));
        assert_eq!(rule.first_batch(&sampled(0)), stats::fewest_samples(stats::RISK));
        assert_eq!([next(rule, 36, 0, 360), next(rule, 40, 0, 400), next(rule, 10, 1, 1000)], [Some(4), None, None]);
    }
}
