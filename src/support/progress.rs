//! The one progress event: how far a long piece of work has got, and how long the rest will take.

use std::collections::VecDeque;
use std::fmt;
use std::time::{Duration, Instant};

/// The pace is that of the latest steps, as a resumed sweep begins with many that cost nothing.
const LATEST_STEPS: usize = 64;
const FEWEST_STEPS: usize = 4;

/// What is going on.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Phase {
    #[default]
    Starting,
    Compiling,
    /// The effect map is being made.
    Mapping,
    /// The output of this variant is being checked.
    Checking(String),
    /// Variants are being timed side by side, and each step is a round.
    Sampling {
        undecided: usize,
    },
    /// The energy of this variant is being measured.
    MeasuringEnergy(String),
    /// This variant's stalls are being sampled.
    Profiling(String),
    /// This variant's instructions are being counted.
    Counting(String),
    /// A sweep is going through its variants.
    Trying,
    /// This new recording is being replayed.
    Replaying(String),
    Finals,
    Reducing,
    Scanning,
    Comparing,
    WaitingForInstall,
    /// This wheel is being downloaded.
    Downloading(String),
    Unpacking,
}

impl fmt::Display for Phase {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Starting => write!(f, "starting"),
            Self::Compiling => write!(f, "compiling"),
            Self::Mapping => write!(f, "finding the options that matter"),
            Self::Checking(variant) => write!(f, "checking {variant}"),
            Self::Sampling { .. } => write!(f, "timing"),
            Self::MeasuringEnergy(variant) => write!(f, "measuring the energy of {variant}"),
            Self::Profiling(variant) => write!(f, "sampling {variant}"),
            Self::Counting(variant) => write!(f, "counting the instructions of {variant}"),
            Self::Trying => write!(f, "trying variants"),
            Self::Replaying(kernel) => write!(f, "replaying {kernel}"),
            Self::Finals => write!(f, "measuring the finalists"),
            Self::Reducing => write!(f, "reducing the winner"),
            Self::Scanning => write!(f, "scanning"),
            Self::Comparing => write!(f, "comparing the kernels that differ"),
            Self::WaitingForInstall => write!(f, "waiting for another warpdial that is installing it"),
            Self::Downloading(wheel) => write!(f, "downloading {wheel}"),
            Self::Unpacking => write!(f, "unpacking"),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Progress {
    pub phase: Phase,
    /// How many steps are done.
    pub done: usize,
    /// This is unknown where time or statistics end the work.
    pub total: Option<usize>,
    /// How full a progress bar is, from 0 to 1.
    pub share: f64,
    pub left: Option<Duration>,
}

/// A phase that has no steps to count.
impl From<Phase> for Progress {
    fn from(phase: Phase) -> Self {
        Self { phase, ..Self::default() }
    }
}

impl Progress {
    pub fn of(phase: Phase, done: usize, total: usize) -> Self {
        Self { phase, done, total: Some(total), share: done as f64 / total.max(1) as f64, left: None }
    }

    /// A short phase after the counted ones, during which the bar stays full.
    pub fn closing(phase: Phase) -> Self {
        Self { phase, share: 1.0, ..Self::default() }
    }
}

/// Gives `trying variants  120/361  8 s left`, or `timing: round 40, 2 undecided`.
impl fmt::Display for Progress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { phase, done, .. } = self;
        match (phase, self.total) {
            (Phase::Sampling { undecided: 0 }, _) => write!(f, "{phase}: round {done}")?,
            (Phase::Sampling { undecided }, _) => write!(f, "{phase}: round {done}, {undecided} undecided")?,
            (_, Some(total)) => write!(f, "{phase}  {done}/{total}")?,
            (_, None) if *done > 0 => write!(f, "{phase}  {done}")?,
            (_, None) => write!(f, "{phase}")?,
        }
        let Some(left) = self.left else { return Ok(()) };
        match left.as_secs() + 1 {
            seconds @ ..100 => write!(f, "  {seconds} s left"),
            seconds @ ..6000 => write!(f, "  {} min left", seconds.div_ceil(60)),
            seconds => write!(f, "  {:.1} h left", seconds as f64 / 3600.0),
        }
    }
}

/// Counts the steps of one phase, and estimates the time left from them.
pub struct Pace {
    phase: Phase,
    total: Option<usize>,
    started: Instant,
    done: usize,
    /// When each of the latest steps ended.
    latest: VecDeque<Instant>,
}

impl Pace {
    pub fn new(phase: Phase, total: Option<usize>) -> Self {
        Self { phase, total, started: Instant::now(), done: 0, latest: VecDeque::new() }
    }

    /// Counts one more step as done. The phase ends at its total or at `deadline`, whichever comes first.
    pub fn step(&mut self, now: Instant, deadline: Option<Instant>) -> Progress {
        self.done += 1;
        self.latest.push_back(now);
        if self.latest.len() > LATEST_STEPS {
            self.latest.pop_front();
        }
        let mut share: f64 = 0.0;
        let mut left = None;
        if let Some(total) = self.total {
            share = self.done as f64 / total as f64;
            left = self.step_time().map(|time| time.mul_f64(total.saturating_sub(self.done) as f64));
        }
        if let Some(deadline) = deadline {
            let until_deadline = deadline.saturating_duration_since(now);
            let spent = now - self.started;
            share = share.max(spent.div_duration_f64(spent + until_deadline));
            left = Some(left.map_or(until_deadline, |left| left.min(until_deadline)));
        }
        Progress { phase: self.phase.clone(), done: self.done, total: self.total, share: share.min(1.0), left }
    }

    fn step_time(&self) -> Option<Duration> {
        if self.latest.len() < FEWEST_STEPS {
            return None;
        }
        let steps = self.latest.len() - 1;
        Some((self.latest[steps] - self.latest[0]) / steps as u32)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_time_left_follows_the_latest_pace() {
        let (mut pace, start) = (Pace::new(Phase::Trying, Some(1000)), Instant::now());
        for _ in 0..800 {
            pace.step(start, None);
        }
        let last = (1..=100).map(|n| pace.step(start + Duration::from_millis(500 * n), None)).last().unwrap();
        assert_eq!(last.to_string(), "trying variants  900/1000  51 s left");
    }

    #[test]
    fn a_deadline_that_comes_first_sets_the_time_left() {
        let (mut pace, start) = (Pace::new(Phase::Trying, None), Instant::now());
        let progress = pace.step(start + Duration::from_secs(30), Some(start + Duration::from_secs(40)));
        assert_eq!(progress.to_string(), "trying variants  1  11 s left");
    }

    #[test]
    fn rounds_are_counted_with_the_verdicts_that_are_open() {
        let round = |undecided| Progress { done: 40, ..Phase::Sampling { undecided }.into() }.to_string();
        assert_eq!([round(2), round(0)], ["timing: round 40, 2 undecided", "timing: round 40"]);
    }
}
