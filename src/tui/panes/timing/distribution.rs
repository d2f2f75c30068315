//! The distribution of each variant's samples, as a histogram.

use unicode_width::UnicodeWidthStr;

use crate::bench::VariantResult;
use crate::bench::stats;
use crate::report::timing;
use crate::tui::theme::Role;
use crate::tui::widgets::chart::Standing;

/// Medians this close share one axis of time, on which the shift between them shows.
const CLOSE: f64 = 1.1;
/// This share at each end may fall off the axis, so that one outlier does not squeeze the rest.
const TAIL: f64 = 0.03;

/// What the distributions are drawn over.
pub enum Axis {
    /// All share one span of time, in microseconds.
    Shared(f64, f64),
    /// Each reaches this share to either side of its own median.
    Own(f64),
}

/// The times of one variant's samples, without the tails.
struct Body {
    low: f64,
    median: f64,
    high: f64,
}

impl Body {
    fn of(result: &VariantResult) -> Option<Self> {
        let at = |share| stats::quantile(&result.quantiles_us, share);
        Some(Self { low: at(TAIL)?, median: at(0.5)?, high: at(1.0 - TAIL)? })
    }
}

impl Axis {
    pub fn of(results: &[VariantResult]) -> Self {
        let bodies: Vec<_> = results.iter().filter_map(Body::of).collect();
        let least = |part: fn(&Body) -> f64| bodies.iter().map(part).fold(f64::INFINITY, f64::min);
        let most = |part: fn(&Body) -> f64| bodies.iter().map(part).fold(0.0, f64::max);
        if most(|body| body.median) <= CLOSE * least(|body| body.median) {
            let (low, high) = (least(|body| body.low), most(|body| body.high));
            let margin = 0.1 * (high - low) + 0.002 * high;
            return Self::Shared(low - margin, high + margin);
        }
        let reach = most(|Body { low, median, high }| (median - low).max(high - median) / median);
        Self::Own([0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2].into_iter().find(|&step| step >= reach).unwrap_or(0.5))
    }

    /// Gives text such as `556 ──── 570 µs`, `width` columns wide.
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

    /// Gives `width` bars, of which the highest takes `height` lines.
    pub fn histogram(&self, result: &VariantResult, width: usize, height: usize, role: Role) -> Vec<Standing> {
        let quantiles = &result.quantiles_us;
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
        mass.iter().map(|&mass| Standing { eighths: eighths(mass), role }).collect()
    }
}
