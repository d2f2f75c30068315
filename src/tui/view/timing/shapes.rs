//! Bars and histograms, in block characters.

use unicode_width::UnicodeWidthStr;

use crate::bench::Outcome;
use crate::bench::stats;
use crate::report::timing;

const RISING: [char; 9] = [' ', '▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
/// Medians this close share one axis of time, on which the shift between them shows.
const CLOSE: f64 = 1.1;
/// This share at each end may fall off the axis, so that one outlier does not squeeze the rest.
const TAIL: f64 = 0.03;

/// `share` of `width` columns, to half a column, and never nothing.
pub fn bar(share: f64, width: usize) -> String {
    let halves = ((share * 2.0 * width as f64).round() as usize).max(1);
    "━".repeat(halves / 2) + &"╸".repeat(halves % 2)
}

/// What the distributions are drawn over.
pub enum Axis {
    /// From and to, in microseconds.
    Shared(f64, f64),
    /// This share to each side of each variant's own median.
    Own(f64),
}

impl Axis {
    pub fn of(outcomes: &[Outcome]) -> Self {
        let bodies = outcomes.iter().filter_map(|outcome| {
            let [low, median, high] =
                [TAIL, 0.5, 1.0 - TAIL].map(|share| stats::quantile(&outcome.quantiles_us, share));
            Some([low?, median?, high?])
        });
        let bodies: Vec<_> = bodies.collect();
        let least = |part: usize| bodies.iter().map(|body| body[part]).fold(f64::INFINITY, f64::min);
        let most = |part: usize| bodies.iter().map(|body| body[part]).fold(0.0, f64::max);
        if most(1) <= CLOSE * least(1) {
            let margin = 0.1 * (most(2) - least(0)) + 0.002 * most(2);
            return Self::Shared(least(0) - margin, most(2) + margin);
        }
        let reach =
            bodies.iter().map(|[low, median, high]| (median - low).max(high - median) / median).fold(0.0, f64::max);
        Self::Own([0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2].into_iter().find(|&step| step >= reach).unwrap_or(0.5))
    }

    /// `├ 556 ──── 570 µs ┤`, `width` columns wide.
    pub fn label(&self, width: usize) -> String {
        let (left, right) = match *self {
            Self::Own(reach) => {
                (format!("−{}%", (reach * 1e3).round() / 10.0), format!("+{}%", (reach * 1e3).round() / 10.0))
            }
            Self::Shared(low, high) => timing::span(low, high),
        };
        let between = width.saturating_sub(left.width() + right.width() + 2);
        let middle = if matches!(self, Self::Own(_)) && between >= 12 { " median " } else { "" };
        format!("{left} {middle:─^between$} {right}")
    }

    /// `height` lines, the lowest first.
    pub fn histogram(&self, outcome: &Outcome, width: usize, height: usize) -> Vec<String> {
        let quantiles = &outcome.quantiles_us;
        let (low, high) = match (self, stats::quantile(quantiles, 0.5).unwrap_or(0.0)) {
            (&Self::Shared(low, high), _) => (low, high),
            (&Self::Own(reach), median) => (median * (1.0 - reach), median * (1.0 + reach)),
        };
        // Each sample is spread over its neighbouring columns, or a few dozen would look like a comb.
        let blur = (width as f64 / 36.0).max(0.5);
        let weight = |column: usize, time: &f64| {
            let distance = ((time - low) / (high - low) * width as f64 - 0.5 - column as f64) / blur;
            (-0.5 * distance * distance).exp()
        };
        let mass: Vec<f64> = (0..width).map(|column| quantiles.iter().map(|time| weight(column, time)).sum()).collect();
        let peak = mass.iter().copied().fold(f64::MIN_POSITIVE, f64::max);
        // One eighth stays free at the top, to keep the rows apart.
        let eighths = |mass: f64| if mass < 0.3 { 0 } else { (mass / peak * (8 * height - 1) as f64).ceil() as usize };
        let line = |up: usize| mass.iter().map(|&mass| RISING[eighths(mass).saturating_sub(8 * up).min(8)]).collect();
        (0..height).map(line).collect()
    }
}
