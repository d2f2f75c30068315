//! How a sweep's time is shared between the effect map, trying variants, the final and the reduction.

use std::time::{Duration, Instant};

use super::Options;

const MAPPING_LIMIT: Duration = Duration::from_secs(60);
const FINAL_LIMIT: Duration = Duration::from_millis(600);
/// The final and the reduction together take about this many launches at the least.
const CLOSING_LAUNCHES: u32 = 400;

#[derive(Clone, Copy, Debug)]
pub struct Schedule {
    started: Instant,
    budget: Option<Duration>,
    time_limit: Option<Duration>,
}

impl Schedule {
    pub fn start(options: &Options) -> Self {
        Self { started: Instant::now(), budget: options.budget, time_limit: options.method.time_limit }
    }

    pub fn elapsed(&self) -> Duration {
        self.started.elapsed()
    }

    pub fn is_over_budget(&self) -> bool {
        self.budget.is_some_and(|budget| self.elapsed() > budget)
    }

    /// How long the effect map may take, where it provides the axes.
    pub fn mapping_limit(&self) -> Duration {
        self.budget.map_or(MAPPING_LIMIT, |budget| budget / 2)
    }

    /// When trying must end, for the final and the reduction to fit into the budget too. `launch` is how long one
    /// sample of the leader takes; without one, nothing is timed and nothing is set aside.
    pub fn end_of_trying(&self, launch: Option<Duration>) -> Option<Instant> {
        let budget = self.budget?;
        let set_aside = match launch {
            Some(launch) => (self.final_limit() * 3).max(launch * CLOSING_LAUNCHES).min(budget / 2),
            None => Duration::ZERO,
        };
        self.started.checked_add(budget - set_aside)
    }

    /// How long the final samples.
    pub fn final_limit(&self) -> Duration {
        let usual = self.time_limit.unwrap_or(FINAL_LIMIT);
        self.budget.map_or(usual, |budget| usual.min(budget / 10))
    }

    /// How long each comparison of the reduction samples.
    pub fn reduction_limit(&self) -> Duration {
        self.final_limit() / 2
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn slow_launches_end_the_trying_sooner_but_never_before_half_the_budget() {
        let schedule = Schedule::start(&Options { budget: Some(Duration::from_secs(30)), ..Options::default() });
        let seconds = |launch_ms: Option<u64>| {
            (schedule.end_of_trying(launch_ms.map(Duration::from_millis)).unwrap() - schedule.started).as_secs_f64()
        };
        assert_eq!([None, Some(1), Some(10), Some(1000)].map(seconds), [30.0, 28.2, 26.0, 15.0]);
        assert_eq!(Schedule::start(&Options::default()).end_of_trying(None), None);
    }
}
