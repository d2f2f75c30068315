//! How far a sweep has got, and how long the rest will take.

use std::collections::VecDeque;
use std::fmt;
use std::time::{Duration, Instant};

/// The pace is that of the latest variants, as a resumed sweep begins with many that cost nothing.
const LATEST: usize = 64;
const FEWEST: usize = 4;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Phase {
    #[default]
    Starting,
    Mapping,
    Trying,
    Finals,
    Reducing,
}

impl fmt::Display for Phase {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Starting => "starting",
            Self::Mapping => "finding the options that matter",
            Self::Trying => "trying variants",
            Self::Finals => "measuring the finalists",
            Self::Reducing => "reducing the winner",
        })
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Progress {
    pub phase: Phase,
    pub done: usize,
    /// Unknown where time ends the search.
    pub total: Option<usize>,
    /// Of this phase, from 0 to 1.
    pub share: f64,
    pub left: Option<Duration>,
}

impl Progress {
    pub fn of(phase: Phase, done: usize, total: usize) -> Self {
        Self { phase, done, total: Some(total), share: done as f64 / total.max(1) as f64, left: None }
    }

    pub fn closing(phase: Phase) -> Self {
        Self { phase, share: 1.0, ..Self::default() }
    }
}

/// `trying variants  120/361  8 s left`.
impl fmt::Display for Progress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.phase)?;
        match (self.done, self.total) {
            (done, Some(total)) => write!(f, "  {done}/{total}")?,
            (done @ 1.., None) => write!(f, "  {done}")?,
            _ => {}
        }
        match self.left.map(|left| left.as_secs() + 1) {
            Some(seconds @ ..100) => write!(f, "  {seconds} s left"),
            Some(seconds @ ..6000) => write!(f, "  {} min left", seconds.div_ceil(60)),
            Some(seconds) => write!(f, "  {:.1} h left", seconds as f64 / 3600.0),
            None => Ok(()),
        }
    }
}

pub struct Pace {
    total: Option<usize>,
    started: Instant,
    done: usize,
    latest: VecDeque<Instant>,
}

impl Pace {
    pub fn new(total: Option<usize>) -> Self {
        Self { total, started: Instant::now(), done: 0, latest: VecDeque::new() }
    }

    /// Counts one more variant as done.
    pub fn step(&mut self, now: Instant, deadline: Option<Instant>) -> Progress {
        self.done += 1;
        self.latest.push_back(now);
        self.latest.drain(..self.latest.len().saturating_sub(LATEST));
        let each = (self.latest.len() >= FEWEST).then(|| (now - self.latest[0]) / (self.latest.len() - 1) as u32);
        let by_count = self.total.zip(each).map(|(total, each)| each.mul_f64(total.saturating_sub(self.done) as f64));
        let by_clock = deadline.map(|deadline| deadline.saturating_duration_since(now));
        let spent = (now - self.started).as_secs_f64();
        let shares = [
            self.total.map(|total| self.done as f64 / total as f64),
            by_clock.map(|left| spent / (spent + left.as_secs_f64())),
        ];
        let share = shares.into_iter().flatten().fold(0.0, f64::max).min(1.0);
        let left = by_count.into_iter().chain(by_clock).min();
        Progress { phase: Phase::Trying, done: self.done, total: self.total, share, left }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_time_left_follows_the_latest_pace() {
        let (mut pace, start) = (Pace::new(Some(1000)), Instant::now());
        (0..800).for_each(|_| _ = pace.step(start, None));
        let last = (1..=100).map(|n| pace.step(start + Duration::from_millis(500 * n), None)).last().unwrap();
        assert_eq!(last.to_string(), "trying variants  900/1000  51 s left");
    }
}
