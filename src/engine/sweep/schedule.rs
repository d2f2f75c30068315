//! How a sweep's time is shared between the effect map, trying variants, the final and the reduction.

use std::time::{Duration, Instant};

use super::Options;
use crate::support::diagnostic::Diagnostic;

const MAPPING_LIMIT: Duration = Duration::from_secs(60);
const FINAL_LIMIT: Duration = Duration::from_millis(600);
/// Only this much of the time before a sweep counts against its budget. More is a login, a queue or a question.
const LONGEST_START: Duration = Duration::from_secs(1);
/// To check a candidate and give it an interval takes about this many samples, however soon the time is up.
const SAMPLES_TO_COMPARE: u32 = 16;
/// A contender may need this many for the heats and the final together.
const SAMPLES_TO_CONTEND: u32 = 25;
/// Time is set aside for a final among this many.
const PLANNED_CONTENDERS: u32 = 4;
/// A sweep that takes this many times its budget says so.
const OVERRUN: f64 = 1.1;

#[derive(Clone, Copy, Debug)]
pub struct Schedule {
    started: Instant,
    budget: Option<Duration>,
    /// When the budget is spent.
    pub end: Option<Instant>,
    time_limit: Option<Duration>,
}

/// How long one sample takes of the anchor, and of the quickest candidate.
#[derive(Clone, Copy, Debug)]
pub struct SampleTimes {
    pub anchor: Duration,
    pub leader: Duration,
}

/// What the trials so far suggest that one step of the reduction will take.
#[derive(Clone, Copy, Debug, Default)]
pub struct ReductionStep {
    pub compiling: Duration,
    pub candidates: usize,
}

impl Schedule {
    pub fn start(options: &Options) -> Self {
        let started = Instant::now();
        let spent = options.asked_at.map_or(Duration::ZERO, |asked_at| (started - asked_at).min(LONGEST_START));
        let end = options.budget.and_then(|budget| started.checked_add(budget.saturating_sub(spent)));
        Self { started, budget: options.budget, end, time_limit: options.method.time_limit }
    }

    pub fn elapsed(&self) -> Duration {
        self.started.elapsed()
    }

    fn time_left(&self) -> Duration {
        self.end.map_or(Duration::MAX, |end| end.saturating_duration_since(Instant::now()))
    }

    /// How long the effect map may take, where it provides the axes.
    pub fn mapping_limit(&self) -> Duration {
        if self.budget.is_some() { self.time_left() / 2 } else { MAPPING_LIMIT }
    }

    /// When trying must end, for the steps after it to fit into the budget too. Nothing is set aside for those while
    /// nothing has been timed.
    pub fn end_of_trying(&self, samples: Option<SampleTimes>, step: ReductionStep) -> Option<Instant> {
        let (budget, end) = (self.budget?, self.end?);
        let Some(samples) = samples else { return Some(end) };
        let for_final = self.final_limit()
            + samples.anchor * SAMPLES_TO_COMPARE
            + samples.leader * SAMPLES_TO_CONTEND * PLANNED_CONTENDERS;
        // A short budget is better spent on finding a winner than on explaining it.
        let one_step = step.compiling + self.reduction_limit() + time_to_compare(step.candidates, samples);
        let for_reduction = if one_step <= budget / 4 { (one_step * 2).min(budget / 4) } else { Duration::ZERO };
        Some(end - (for_final + for_reduction).min(budget / 2))
    }

    /// How long the final samples.
    pub fn final_limit(&self) -> Duration {
        let usual = self.time_limit.unwrap_or(FINAL_LIMIT);
        self.budget.map_or(usual, |budget| usual.min(budget / 20))
    }

    /// How many contenders there is still time for. The leader always meets the anchor.
    pub fn most_contenders(&self, samples: SampleTimes) -> usize {
        let left = self.time_left().saturating_sub(samples.anchor * SAMPLES_TO_COMPARE);
        (left.div_duration_f64(samples.leader * SAMPLES_TO_CONTEND) as usize).max(1)
    }

    /// How long each comparison of the reduction samples.
    pub fn reduction_limit(&self) -> Duration {
        self.final_limit() / 2
    }

    /// Whether a comparison of the reduction among this many would end within the budget.
    pub fn has_time_to_compare(&self, candidates: usize, samples: SampleTimes) -> bool {
        time_to_compare(candidates, samples) <= self.time_left()
    }

    pub fn warning_of_overrun(&self) -> Option<Diagnostic> {
        let (budget, over) = (self.budget?, self.end?.elapsed());
        if budget + over <= budget.mul_f64(OVERRUN) {
            return None;
        }
        let message = format!(
            "this took {:.2} s more than its budget of {} s, since neither the base's compile nor a launch is cut \
             short",
            over.as_secs_f64(),
            budget.as_secs_f64()
        );
        Some(Diagnostic::warning(message).with_code("over-budget"))
    }
}

/// The candidates of a reduction lie between the leader and the anchor, so the anchor's time stands for each.
fn time_to_compare(candidates: usize, samples: SampleTimes) -> Duration {
    samples.anchor * SAMPLES_TO_COMPARE * candidates as u32
}

#[cfg(test)]
mod tests {
    use super::*;

    fn schedule(seconds: u64) -> Schedule {
        Schedule::start(&Options { budget: Some(Duration::from_secs(seconds)), ..Options::default() })
    }

    fn samples(ms: u64) -> SampleTimes {
        SampleTimes { anchor: Duration::from_millis(ms), leader: Duration::from_millis(ms) }
    }

    /// For how many milliseconds variants are tried.
    fn trying(budget: u64, sample_ms: Option<u64>, compile_ms: u64) -> u128 {
        let (schedule, compiling) = (schedule(budget), Duration::from_millis(compile_ms));
        let end = schedule.end_of_trying(sample_ms.map(samples), ReductionStep { compiling, candidates: 5 });
        (end.unwrap() - schedule.started).as_millis()
    }

    #[test]
    fn slow_launches_end_the_trying_sooner_but_never_before_half_the_budget() {
        assert_eq!([None, Some(1), Some(10), Some(1000)].map(|ms| trying(30, ms, 0)), [30_000, 28_524, 26_040, 15_000]);
        assert_eq!(Schedule::start(&Options::default()).end_of_trying(None, ReductionStep::default()), None);
    }

    #[test]
    fn the_reduction_gets_time_only_where_a_step_fits_into_a_quarter_of_the_budget() {
        assert_eq!([4, 8, 30].map(|budget| trying(budget, Some(1), 1500)), [3684, 5484, 25_524]);
    }

    #[test]
    fn a_long_wait_before_the_sweep_costs_it_one_second() {
        let asked_at = Instant::now().checked_sub(Duration::from_secs(3));
        let schedule =
            Schedule::start(&Options { budget: Some(Duration::from_secs(4)), asked_at, ..Options::default() });
        assert_eq!(schedule.end.unwrap() - schedule.started, Duration::from_secs(3));
    }

    #[test]
    fn slow_kernels_get_a_smaller_final() {
        let contenders = [4000, 1_000_000].map(|ms| schedule(1000).most_contenders(samples(ms)));
        assert_eq!(contenders, [9, 1]);
    }
}
