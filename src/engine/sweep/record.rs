//! What a sweep found. These types are the JSON of `tune` and the format of saved sweeps: only add to them.

use serde::{Deserialize, Serialize};

use super::SweepAxis;
use super::fingerprint::Fingerprint;
use crate::bench::stats::{self, Estimate, Verdict};
use crate::bench::{Conditions, Mode, Status, VariantResult};
use crate::compile::FrontEnd;
use crate::engine::{Compiled, Figures, Workspace};
use crate::gpu::Device;
use crate::options::{Key, Settings, Value};
use crate::project::{BASE, LaunchKeys, Variant};
use crate::support::arch::Arch;
use crate::support::diagnostic::{Cause, Diagnostic, Error, Result};
use crate::support::hash::ContentHash;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Sweep {
    pub sweep_format: u32,
    pub source: String,
    /// The date and time are in UTC.
    pub started: String,
    pub seconds: f64,
    /// This is false if it was interrupted, and then `best` has not been measured afresh.
    pub complete: bool,
    /// The settings that lie under every variant's own.
    pub base: Settings,
    /// The launch keys of the variant that it started from, which all its variants have.
    #[serde(default, skip_serializing_if = "LaunchKeys::is_empty")]
    pub launch_keys: LaunchKeys,
    pub axes: Vec<SweepAxis>,
    /// How many combinations `require` allows, where they could be counted.
    pub combinations: Option<usize>,
    /// There is a seed if the variants were chosen by a search.
    pub seed: Option<u64>,
    /// A shard has only its part of the combinations, and no final.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shard: Option<Part>,
    /// A sweep that was merged has an entry for each shard, also for those that are missing.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub shards: Vec<ShardProgress>,
    /// Shards and their merges have one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fingerprint: Option<Fingerprint>,
    /// There is no timing where nothing was run.
    pub timing: Option<Timing>,
    /// Only a timed sweep has one.
    pub best: Option<String>,
    /// The variants that could not be told from the best.
    pub ties: Vec<String>,
    pub reduced: Option<Reduced>,
    pub diff: Option<DiffText>,
    /// The base, then the others in the order of their ranks.
    pub variants: Vec<Row>,
    pub diagnostics: Vec<Diagnostic>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Timing {
    pub gpu: Device,
    pub mode: Mode,
    pub margin: f64,
    pub conditions: Conditions,
    /// How many times came from an earlier sweep.
    pub reused: usize,
    /// The anchor took this long on `gpu`, and the times of the other `screens` are scaled to that.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub base_us: Option<f64>,
    /// There are none where one process has timed it all on one GPU of this machine.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub screens: Vec<Screen>,
}

impl Timing {
    /// The least and the most that the anchor took, if it was timed by several workers.
    pub fn span_of_base_us(&self) -> Option<[f64; 2]> {
        let times_us = stats::sorted(&Vec::from_iter(self.screens.iter().filter_map(|screen| screen.base_us)));
        if let [low, .., high] = times_us[..] { Some([low, high]) } else { None }
    }
}

/// One GPU that has screened variants, in one process.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Screen {
    pub gpu: Device,
    pub via: Option<String>,
    /// This is the anchor's time there.
    pub base_us: Option<f64>,
    /// Why it handed its work back.
    pub failure: Option<String>,
}

impl Screen {
    pub(super) fn name(&self) -> String {
        let place = self.via.as_ref().map_or(String::new(), |via| format!(" behind `{via}`"));
        format!("GPU {}{place}", self.gpu.index)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Part {
    /// It runs from 1 to `count`.
    pub index: u32,
    pub count: u32,
    /// This many combinations are its own.
    pub combinations: usize,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ShardProgress {
    pub index: u32,
    pub complete: bool,
    /// It has tried so many of its `combinations`, which are unknown while it is missing.
    pub done: usize,
    pub combinations: Option<usize>,
    /// This is what Slurm says of its task, while that is in the queue.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub state: Option<String>,
}

/// The fewest settings that keep the winner's speed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Reduced {
    pub settings: Settings,
    /// The time is measured once more, after the winner was chosen.
    pub time_us: Option<Estimate>,
    pub ratio: Option<Estimate>,
    pub contributions: Vec<Contribution>,
}

/// What becomes of the reduced winner when one setting is taken back.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Contribution {
    pub key: Key,
    pub value: Value,
    /// The time without it, over the time with it.
    pub ratio_without: Option<Estimate>,
    pub verdict_without: Option<Verdict>,
    /// Why nothing works without it.
    pub needed: Option<String>,
}

/// The diff from the base's SASS to the winner's, as text.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DiffText {
    pub summary: String,
    pub lines: Vec<String>,
}

/// One variant of a sweep.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Row {
    #[serde(flatten)]
    pub outcome: VariantResult,
    /// These are the variant's own, which lie over the sweep's `base`.
    pub settings: Settings,
    /// These four are unknown where it did not compile.
    pub kernel: Option<Figures>,
    pub front_end: Option<FrontEnd>,
    pub arch: Option<Arch>,
    pub toolchain: Option<String>,
    /// This is false for a variant that does not work, or that solves another problem than the base.
    pub ranked: bool,
    /// Where nothing was run, the rows are ranked by this. It is no time, and less is better.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub estimated_cost: Option<f64>,
    /// Whether it was measured afresh beside the base.
    pub finalist: bool,
    /// Whether it is one of the ties.
    pub tied: bool,
    /// Whether no other is at least as good in registers, spills and occupancy, and better in one.
    pub pareto: bool,
    /// Its time is from this one of the timing's `screens`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub screen: Option<usize>,
    /// It is equal for equal code and launch. Only shards and their merges keep it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub launch_key: Option<ContentHash>,
}

impl Row {
    /// The row has all that is known without a GPU.
    pub(super) fn new(workspace: &Workspace, variant: Variant, compiled: &Result<Compiled>) -> Self {
        let mut row = Self { settings: variant.settings, ..Self::default() };
        let result = match row.set_figures(workspace, compiled) {
            Ok(None) => VariantResult::without_time(&variant.name, Status::Ok, vec![]),
            Ok(Some(obstacle)) => refusal(&variant.name, Status::Unlaunchable, &obstacle),
            Err(error) => refusal(&variant.name, status_without_code(&error), &error),
        };
        row.set_result(result);
        row
    }

    /// Every result comes into its row through here, whether it was timed or not.
    pub(super) fn set_result(&mut self, result: VariantResult) {
        self.ranked = result.is_ok();
        self.outcome = result;
    }

    /// Fails if there is no one kernel. Otherwise it gives the reason why that cannot be launched, if there is one.
    fn set_figures(&mut self, workspace: &Workspace, compiled: &Result<Compiled>) -> Result<Option<Error>> {
        let compiled = compiled.as_ref().map_err(Error::clone)?;
        let kernel = compiled.kernel()?;
        let block = workspace.block(compiled, kernel);
        self.kernel = Some(Figures::new(compiled.build.arch, kernel, block));
        self.front_end = compiled.build.front_end;
        self.arch = Some(compiled.build.arch);
        self.toolchain = Some(compiled.build.toolchain.release.to_string());
        match block.occupancy_ceiling(compiled.build.arch, kernel) {
            Some(most) if most.blocks == 0 && !block.is_guessed() => Ok(Some(Error::failed(most.to_string()))),
            _ => Ok(None),
        }
    }

    pub fn name(&self) -> &str {
        &self.outcome.name
    }

    pub fn is_base(&self) -> bool {
        self.name() == BASE
    }

    /// The median time in microseconds.
    pub fn time(&self) -> Option<f64> {
        Some(self.outcome.time_us?.median)
    }
}

/// A variant that the tools were not even given, such as one with clashing options, is skipped.
fn status_without_code(error: &Error) -> Status {
    if error.has_code("timeout") {
        Status::Timeout
    } else if error.cause == Cause::Failed {
        Status::Failed
    } else {
        Status::Skipped
    }
}

/// Only the first error is kept: thousands of variants may each have pages of them.
pub(super) fn refusal(name: &str, status: Status, error: &Error) -> VariantResult {
    VariantResult::without_time(name, status, error.first().cloned().into_iter().collect())
}
