//! What the charts of the page and of the terminal share: the measure, and placing figures along an axis.

use crate::engine::sweep::Sweep;
use crate::report::timing;

/// What [`Sweep::measure`] gives.
pub fn measure_name(sweep: &Sweep) -> &'static str {
    if sweep.timing.is_some() { "time" } else { "registers" }
}

pub fn format_measure(sweep: &Sweep, measure: f64) -> String {
    if sweep.timing.is_some() { timing::duration(measure) } else { format!("{measure:.0}") }
}

/// A scale runs from the lowest of some figures to the highest. On a logarithmic one, slow variants do not crush the rest.
#[derive(Clone, Copy, Debug)]
pub struct Scale {
    pub low: f64,
    pub high: f64,
    is_logarithmic: bool,
}

impl Scale {
    pub fn over(figures: impl IntoIterator<Item = f64>, logarithmic: bool) -> Option<Self> {
        let mut figures = figures.into_iter();
        let first = figures.next()?;
        let (mut low, mut high) = (first, first);
        for figure in figures {
            low = low.min(figure);
            high = high.max(figure);
        }
        Some(Self { low, high, is_logarithmic: logarithmic && low > 0.0 })
    }

    /// Places a figure from 0 to 1. Figures that are all equal stand at 0.
    pub fn share(self, figure: f64) -> f64 {
        let stretch = |figure: f64| if self.is_logarithmic { figure.ln() } else { figure };
        let share = (stretch(figure) - stretch(self.low)) / (stretch(self.high) - stretch(self.low));
        if share.is_finite() { share.clamp(0.0, 1.0) } else { 0.0 }
    }

    /// The figure at `share`.
    pub fn at(self, share: f64) -> f64 {
        if self.is_logarithmic {
            self.low * (self.high / self.low).powf(share)
        } else {
            self.low + (self.high - self.low) * share
        }
    }

    /// Up to about `most` round figures within it.
    pub fn ticks(self, most: usize) -> Vec<f64> {
        let round = |decade: i32| [1.0, 2.0, 5.0].map(|digit| digit * 10f64.powi(decade));
        let mut rounds = (-3..12).flat_map(round);
        if self.is_logarithmic && self.high / self.low >= 5.0 {
            let inside: Vec<_> = rounds.filter(|tick| (self.low..=self.high).contains(tick)).collect();
            return inside.iter().copied().step_by(inside.len().div_ceil(most).max(1)).collect();
        }
        let step = rounds.find(|step| (self.high - self.low) / step <= most as f64).unwrap_or(f64::MAX);
        let ticks = (0..=most).map(|count| ((self.low / step).ceil() + count as f64) * step);
        ticks.filter(|tick| *tick <= self.high).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ticks_are_round_and_inside() {
        let scale = |low, high, logarithmic| Scale::over([high, low], logarithmic).unwrap();
        assert_eq!(scale(540.0, 10_900.0, true).ticks(6), [1000.0, 2000.0, 5000.0, 10_000.0]);
        assert_eq!(scale(40.0, 255.0, false).ticks(6), [50.0, 100.0, 150.0, 200.0, 250.0]);
        assert_eq!((scale(1.0, 4.0, true).share(2.0), scale(7.0, 7.0, true).share(7.0)), (0.5, 0.0));
    }
}
