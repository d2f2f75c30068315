//! Medians with intervals that stay valid however often they are looked at, and the verdicts that follow.
//!
//! A sample falls above its median by the toss of a fair coin, whatever the distribution. A bet on that coin being
//! biased multiplies its stake by 1/α with probability at most α, ever (Ville's inequality). The interval holds the
//! medians against which such a bet has not won.

use std::fmt;

use serde::{Deserialize, Serialize};

/// The chance that any interval of one comparison ever misses its true value.
pub const RISK: f64 = 0.01;
pub const DEFAULT_MARGIN: f64 = 0.005;
/// How far a GPU's clocks may drift between two times that are taken apart.
const DRIFT: f64 = 0.02;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Estimate {
    pub median: f64,
    /// The bounds are unknown until there are about ten samples.
    pub low: Option<f64>,
    pub high: Option<f64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Faster,
    Slower,
    Same,
    Unclear,
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Faster => "faster",
            Self::Slower => "slower",
            Self::Same => "same",
            Self::Unclear => "unclear",
        })
    }
}

impl Estimate {
    pub const ONE: Self = Self { median: 1.0, low: Some(1.0), high: Some(1.0) };

    /// The median of `values`, with an interval that misses it with probability `risk` at most.
    pub fn of(values: &[f64], risk: f64) -> Option<Self> {
        let sorted = sorted(values);
        let rank = rank(sorted.len(), risk);
        let median = quantile(&sorted, 0.5)?;
        Some(Self { median, low: rank.map(|k| sorted[k]), high: rank.map(|k| sorted[sorted.len() - 1 - k]) })
    }

    /// The median of `times` over `base` from the same rounds, which cancels any drift that both share.
    /// No number of samples resolves less than half a `tick` of the clock, so the interval widens by that.
    pub fn ratio(times: &[f64], base: &[f64], tick: f64, risk: f64) -> Option<Self> {
        let ratios: Vec<_> = times.iter().zip(base).map(|(time, base)| time.max(tick) / base.max(tick)).collect();
        let blur = tick / 2.0 / median(base)?.max(tick);
        let Self { median, low, high } = Self::of(&ratios, risk)?;
        Some(Self { median, low: low.map(|low| low - blur), high: high.map(|high| high + blur) })
    }

    /// The ratio of two times that were not taken side by side, and so may differ through drift alone.
    pub fn rough_ratio(time: Self, base: Self) -> Self {
        Self {
            median: time.median / base.median,
            low: time.low.zip(base.high).map(|(time, base)| time / base / (1.0 + DRIFT)),
            high: time.high.zip(base.low).map(|(time, base)| time / base * (1.0 + DRIFT)),
        }
    }

    pub fn bounds(self) -> Option<(f64, f64)> {
        self.low.zip(self.high)
    }

    /// Half the interval's width, as a share of the median.
    pub fn spread(self) -> Option<f64> {
        self.bounds().map(|(low, high)| (high - low) / 2.0 / self.median)
    }

    /// What a ratio with this interval shows.
    pub fn verdict(self, margin: f64) -> Verdict {
        match self.bounds() {
            Some((_, high)) if high < 1.0 - margin => Verdict::Faster,
            Some((low, _)) if low > 1.0 + margin => Verdict::Slower,
            Some((low, high)) if low >= 1.0 - margin && high <= 1.0 + margin => Verdict::Same,
            _ => Verdict::Unclear,
        }
    }
}

/// How many samples may be dropped from each end. The bet is the mixture over Beta(½, ½).
fn rank(count: usize, risk: f64) -> Option<usize> {
    let n = count as f64;
    let mut log_gain: f64 = (0..count).map(|i| ((2.0 * i as f64 + 1.0) / (i as f64 + 1.0)).ln()).sum();
    let mut droppable = None;
    for k in 0..count / 2 {
        if log_gain < -risk.ln() {
            break;
        }
        droppable = Some(k);
        log_gain += ((k as f64 + 0.5) / (n - k as f64 - 0.5)).ln();
    }
    droppable
}

/// The fewest samples that give an interval.
pub fn fewest_samples(risk: f64) -> usize {
    (1..1000).find(|&count| rank(count, risk).is_some()).unwrap_or(1000)
}

/// Whether more rounds could not change the verdict on `times` against `base`: it is decided, or the ratio is known
/// as sharply as the clock allows, or so sharply that it must lie on the margin itself.
pub fn is_settled(times: &[f64], base: &[f64], tick: f64, margin: f64, risk: f64) -> bool {
    const PATIENCE: usize = 500;
    let Some((ratio, time)) = Estimate::ratio(times, base, tick, risk).zip(median(base)) else { return false };
    let finest = (1.05 * tick / time).max(margin / 20.0);
    ratio.verdict(margin) != Verdict::Unclear
        || (times.len() >= PATIENCE && ratio.spread().is_some_and(|spread| spread <= finest))
}

pub fn sorted(values: &[f64]) -> Vec<f64> {
    let mut sorted = values.to_vec();
    sorted.sort_unstable_by(f64::total_cmp);
    sorted
}

pub fn median(values: &[f64]) -> Option<f64> {
    quantile(&sorted(values), 0.5)
}

pub fn quantile(sorted: &[f64], share: f64) -> Option<f64> {
    let place = share * sorted.len().checked_sub(1)? as f64;
    let (below, above) = (sorted[place.floor() as usize], sorted[place.ceil() as usize]);
    Some(below + (above - below) * place.fract())
}

/// How many lie far above the rest: over the upper quartile by three times the quartiles' distance, and by 5%.
pub fn outliers(sorted: &[f64]) -> usize {
    let (Some(low), Some(high)) = (quantile(sorted, 0.25), quantile(sorted, 0.75)) else { return 0 };
    let fence = high + (3.0 * (high - low)).max(0.05 * high);
    sorted.iter().filter(|&&value| value > fence).count()
}

#[cfg(test)]
mod tests {
    use super::*;

    const TICK: f64 = 0.032;

    /// A GPU with 1% of noise, a clock that sags by a tenth, and one launch in twenty disturbed.
    struct Noisy {
        random: fastrand::Rng,
        launches: f64,
    }

    impl Noisy {
        fn launch(&mut self, time: f64) -> f64 {
            self.launches += 1.0;
            let noise = (0..12).map(|_| self.random.f64()).sum::<f64>() - 6.0;
            let drift = 1.1 - 0.1 * (-self.launches / 100.0).exp();
            let outlier = if self.random.u8(..20) == 0 { 1.0 + 3.0 * self.random.f64() } else { 1.0 };
            (time * (1.0 + 0.01 * noise) * drift * outlier / TICK).round() * TICK
        }
    }

    /// Looks every few rounds and stops at the first chance, which is what breaks a fixed-size test.
    fn compare(seed: u64, truth: f64, margin: f64, most: usize) -> Estimate {
        let mut gpu = Noisy { random: fastrand::Rng::with_seed(seed), launches: 0.0 };
        let (mut times, mut base) = (vec![], vec![]);
        while times.len() < most && !is_settled(&times, &base, TICK, margin, RISK) {
            for _ in 0..1 + times.len() / 8 {
                let mut turns = [(&mut times, 500.0 * truth), (&mut base, 500.0)];
                gpu.random.shuffle(&mut turns);
                turns.into_iter().for_each(|(samples, time)| samples.push(gpu.launch(time)));
            }
        }
        Estimate::ratio(&times, &base, TICK, RISK).unwrap()
    }

    fn tally(runs: u64, truth: f64, margin: f64, most: usize, verdict: Verdict) -> usize {
        (0..runs).filter(|&seed| compare(seed, truth, margin, most).verdict(margin) == verdict).count()
    }

    #[test]
    fn equal_kernels_rarely_differ_even_with_no_margin() {
        assert!(tally(600, 1.0, 0.0, 200, Verdict::Unclear) >= 594);
    }

    #[test]
    fn equal_kernels_are_found_the_same() {
        assert!(tally(100, 1.0, DEFAULT_MARGIN, 2000, Verdict::Same) >= 99);
    }

    #[test]
    fn one_percent_is_found_under_one_percent_of_noise() {
        assert!(tally(100, 1.01, DEFAULT_MARGIN, 2000, Verdict::Slower) >= 99);
        assert!(tally(100, 0.99, DEFAULT_MARGIN, 2000, Verdict::Faster) >= 99);
    }

    #[test]
    fn the_interval_holds_the_truth_when_sampling_stops() {
        let holds = |seed: &u64| {
            compare(*seed, 1.02, DEFAULT_MARGIN, 2000).bounds().is_some_and(|(l, h)| l <= 1.02 && 1.02 <= h)
        };
        assert!((0..400).filter(holds).count() >= 396);
    }

    #[test]
    fn more_variants_need_more_samples() {
        assert_eq!([RISK, RISK / 10.0, RISK / 1000.0].map(fewest_samples), [10, 13, 20]);
        assert_eq!(Estimate::of(&[3.0, 1.0, 2.0], RISK), Some(Estimate { median: 2.0, low: None, high: None }));
    }

    #[test]
    fn one_tick_of_a_short_kernel_is_no_difference() {
        let ratio = |time: f64| Estimate::ratio(&[time; 200], &[4.0; 200], TICK, RISK).unwrap().verdict(DEFAULT_MARGIN);
        assert_eq!([4.0, 4.032, 4.064].map(ratio), [Verdict::Same, Verdict::Unclear, Verdict::Slower]);
        let between_ticks = [4.0, 4.032].repeat(300);
        assert!(is_settled(&between_ticks, &[4.0; 600], TICK, DEFAULT_MARGIN, RISK));
    }
}
