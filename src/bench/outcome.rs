//! What became of one variant, and the trial that it is worked out from.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::Candidate;
use crate::bench::stats::{self, Estimate, Verdict};
use crate::support::diagnostic::Diagnostic;

/// Enough to draw a distribution.
const MOST_QUANTILES: usize = 101;
const LITTLE_WRITTEN: f64 = 0.1;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    #[default]
    Ok,
    Wrong,
    Failed,
    Timeout,
    Unlaunchable,
    Skipped,
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Ok => "ok",
            Self::Wrong => "wrong",
            Self::Failed => "failed",
            Self::Timeout => "timeout",
            Self::Unlaunchable => "unlaunchable",
            Self::Skipped => "skipped",
        })
    }
}

/// The largest error of one kind in an output. `error` is unknown where one of the two values is not finite.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Worst {
    pub error: Option<f64>,
    /// Unknown where no element differs.
    pub index: Option<u64>,
}

/// One output against its reference.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct OutputError {
    pub name: String,
    /// A variant's name, `expect` or `recording`.
    pub against: String,
    pub elements: u64,
    /// How many are beyond the tolerance.
    pub wrong: u64,
    pub abs: Worst,
    pub rel: Worst,
    pub ulp: Worst,
}

/// Serialises as a variant of the JSON interface, less `settings` and `kernel`. Only one that is `ok` has a time.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct VariantResult {
    pub name: String,
    pub status: Status,
    /// Unknown, like `ratio`, where it is not ranked against the base.
    pub verdict: Option<Verdict>,
    pub time_us: Option<Estimate>,
    pub ratio: Option<Estimate>,
    pub gb_per_s: Option<f64>,
    pub gflop_per_s: Option<f64>,
    pub energy_mj: Option<f64>,
    /// The variant with equal code and launch that was timed in its place.
    pub same_as: Option<String>,
    pub samples: usize,
    /// Samples taken while the GPU was throttled or shared.
    pub disturbed: usize,
    /// Samples far slower than the rest.
    pub outliers: usize,
    /// Evenly spaced, from the fastest sample to the slowest.
    pub quantiles_us: Vec<f64>,
    /// Empty for the variant that is itself the reference.
    pub outputs: Vec<OutputError>,
    /// The largest share of any output's elements that the checked launch changed.
    pub written: Option<f64>,
    /// What happened, for any status but `ok`; and warnings.
    pub diagnostics: Vec<Diagnostic>,
}

impl VariantResult {
    /// The result of a variant that was never timed.
    pub fn without_time(name: &str, status: Status, diagnostics: Vec<Diagnostic>) -> Self {
        Self { name: name.into(), status, diagnostics, ..Self::default() }
    }

    pub fn is_ok(&self) -> bool {
        self.status == Status::Ok
    }

    /// Whether so little of the outputs was written that the launch probably did not do the work that was meant.
    pub fn wrote_little(&self) -> bool {
        self.is_ok() && self.written.is_some_and(|share| share < LITTLE_WRITTEN)
    }

    /// Sets the ratio to the base, and with it the verdict.
    pub fn set_ratio(&mut self, ratio: Option<Estimate>, margin: f64) {
        self.ratio = ratio;
        self.verdict = ratio.map(|ratio| ratio.verdict(margin));
    }

    /// Makes it what a GPU would have given that takes `factor` times as long for everything.
    pub fn scale(&mut self, factor: f64) {
        if let Some(time) = &mut self.time_us {
            time.median *= factor;
            time.low = time.low.map(|low| low * factor);
            time.high = time.high.map(|high| high * factor);
        }
        for quantile in &mut self.quantiles_us {
            *quantile *= factor;
        }
        self.gb_per_s = self.gb_per_s.map(|rate| rate / factor);
        self.gflop_per_s = self.gflop_per_s.map(|rate| rate / factor);
    }

    /// This result for the variant `name`, which has the same code and launch.
    pub fn shared_with(&self, name: &str) -> Self {
        if name == self.name {
            return self.clone();
        }
        Self { name: name.into(), same_as: Some(self.name.clone()), ..self.clone() }
    }

    /// The diagnostics, each with the variant's name in front.
    pub fn named_diagnostics(&self) -> impl Iterator<Item = Diagnostic> {
        self.diagnostics
            .iter()
            .map(|own| Diagnostic { message: format!("{}: {}", self.name, own.message), ..own.clone() })
    }

    /// What went wrong, in one line.
    pub fn problem(&self) -> Option<&str> {
        self.diagnostics.iter().find(|diagnostic| diagnostic.is_error()).map(|diagnostic| diagnostic.message.as_str())
    }

    /// The output with the largest relative error.
    pub fn worst_output(&self) -> Option<&OutputError> {
        let key = |output: &OutputError| (output.wrong > 0, output.rel.error.unwrap_or(f64::MAX), output.ulp.error);
        self.outputs.iter().reduce(|worst, output| if key(output) > key(worst) { output } else { worst })
    }
}

/// A candidate that has been checked, and its samples so far.
#[derive(Clone, Debug)]
pub struct Trial {
    pub candidate: Candidate,
    /// The time of the checked launch, which was neither gated nor warm: only good for telling slow from fast.
    pub rough_us: Option<f64>,
    pub samples_us: Vec<f64>,
    /// All of the result that does not come from the samples.
    pub(super) checked: VariantResult,
}

impl Trial {
    pub fn is_ok(&self) -> bool {
        self.checked.is_ok()
    }

    pub(super) fn fail(&mut self, status: Status, message: String) {
        self.checked.status = status;
        self.checked.diagnostics.insert(0, Diagnostic::error(message));
        self.samples_us.clear();
    }

    pub fn median_us(&self) -> Option<f64> {
        stats::median(&self.samples_us)
    }

    /// The result has no ratio or verdict yet. Too few samples for an interval give their range as one.
    pub fn result(&self) -> VariantResult {
        let sorted = stats::sorted(&self.samples_us);
        let time_us = Estimate::of(&sorted, stats::RISK).map(|time| Estimate {
            low: time.low.or(sorted.first().copied()),
            high: time.high.or(sorted.last().copied()),
            ..time
        });
        let rate = |amount: Option<f64>| Some(amount? / time_us?.median / 1e3);
        let count = sorted.len().min(MOST_QUANTILES);
        VariantResult {
            time_us,
            gb_per_s: rate(self.candidate.plan.bytes),
            gflop_per_s: rate(self.candidate.plan.flops),
            samples: sorted.len(),
            outliers: stats::outliers(&sorted),
            quantiles_us: (0..count).map(|i| sorted[i * (sorted.len() - 1) / (count - 1).max(1)]).collect(),
            ..self.checked.clone()
        }
    }
}
