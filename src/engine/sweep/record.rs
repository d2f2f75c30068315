//! What a sweep found. These types are the JSON of `tune` and the format of saved sweeps: only add to them.

use serde::{Deserialize, Serialize};

use super::Dimension;
use crate::asm::Kernel;
use crate::bench::stats::{Estimate, Verdict};
use crate::bench::{Conditions, Mode, Status, VariantResult};
use crate::compile::FrontEnd;
use crate::engine::{BlockOrigin, Compiled, Workspace};
use crate::gpu::Device;
use crate::options::{Settings, Value};
use crate::project::BASE;
use crate::support::arch::Arch;
use crate::support::diagnostic::{Cause, Diagnostic, Error, Result};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Sweep {
    pub sweep_format: u32,
    pub source: String,
    /// In UTC.
    pub started: String,
    pub seconds: f64,
    /// False if it was interrupted. Then `best` has not been measured afresh.
    pub complete: bool,
    /// The settings that lie under every variant's own.
    pub base: Settings,
    pub axes: Vec<Dimension>,
    /// Those that `require` allows, where they could be counted.
    pub combinations: Option<usize>,
    /// Set if the variants were chosen by a search.
    pub seed: Option<u64>,
    /// Unknown where nothing was run.
    pub timing: Option<Timing>,
    pub best: Option<String>,
    /// The variants that could not be told from the best.
    pub ties: Vec<String>,
    pub reduced: Option<Reduced>,
    pub diff: Option<Difference>,
    /// The base, then the others from best to worst.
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
}

/// The fewest settings that keep the winner's speed, or without a GPU its code.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Reduced {
    pub settings: Settings,
    /// Measured once more, after the winner was chosen.
    pub time_us: Option<Estimate>,
    pub ratio: Option<Estimate>,
    pub contributions: Vec<Contribution>,
}

/// What becomes of the reduced winner when one setting is taken back.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Contribution {
    pub key: String,
    pub value: Value,
    /// The time without it, over the time with it.
    pub ratio_without: Option<Estimate>,
    pub verdict_without: Option<Verdict>,
    /// Why nothing works without it.
    pub needed: Option<String>,
}

/// From the base's SASS to the winner's.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Difference {
    pub summary: String,
    pub lines: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Row {
    #[serde(flatten)]
    pub outcome: VariantResult,
    /// Its own.
    pub settings: Settings,
    /// These four are unknown where it did not compile.
    pub kernel: Option<Figures>,
    pub front_end: Option<FrontEnd>,
    pub arch: Option<Arch>,
    pub toolchain: Option<String>,
    /// False for a variant that does not work, or that solves another problem than the base.
    pub ranked: bool,
    /// Whether it was measured afresh beside the base.
    pub finalist: bool,
    /// Whether it is one of the ties.
    pub tied: bool,
    /// Whether no other is at least as good in registers, spills and occupancy, and better in one.
    pub pareto: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Figures {
    pub name: String,
    pub symbol: String,
    pub registers: u32,
    pub spill_stores: Option<u32>,
    pub spill_loads: Option<u32>,
    pub stack_bytes: Option<u32>,
    pub shared_bytes: u32,
    pub instructions: u32,
    pub occupancy: Option<f64>,
    /// In a block. Unknown where the occupancy rests on a guess.
    pub threads: Option<u32>,
    pub code_hash: String,
}

impl Figures {
    pub fn spill_bytes(&self) -> Option<u32> {
        Some(self.spill_stores?.saturating_add(self.spill_loads?))
    }
}

impl Row {
    /// With all that is known without a GPU.
    pub(super) fn new(workspace: &Workspace, name: &str, settings: Settings, compiled: &Result<Compiled>) -> Self {
        let with_kernel = compiled.as_ref().map_err(Error::clone).and_then(|c| Ok((c, c.kernel()?)));
        let (compiled, kernel) = match with_kernel {
            Ok(pair) => pair,
            Err(error) => {
                let status = match (error.cause, error.first().and_then(|first| first.code.as_deref())) {
                    (_, Some("timeout")) => Status::Timeout,
                    (Cause::Failed, _) => Status::Failed,
                    _ => Status::Skipped,
                };
                return Self { outcome: refusal(name, status, &error), settings, ..Self::default() };
            }
        };
        let (block, occupancy) = (workspace.block(compiled, kernel), workspace.occupancy(compiled, kernel));
        let threads = (block.origin != BlockOrigin::Guess).then_some(block.threads);
        let obstacle =
            occupancy.zip(threads).filter(|(occupancy, _)| occupancy.blocks == 0).map(|(occupancy, threads)| {
                let short: Vec<_> = occupancy.limited_by().iter().map(ToString::to_string).collect();
                Error::failed(format!(
                    "a block of {threads} threads does not fit on an SM, for want of {}",
                    short.join(" and ")
                ))
            });
        let Kernel { registers, spill_stores, spill_loads, stack_bytes, shared_bytes, instructions, .. } = *kernel;
        Self {
            ranked: obstacle.is_none(),
            outcome: match obstacle {
                Some(error) => refusal(name, Status::Unlaunchable, &error),
                None => VariantResult::without_time(name, Status::Ok, vec![]),
            },
            settings,
            kernel: Some(Figures {
                name: kernel.name.clone(),
                symbol: kernel.symbol.clone(),
                registers,
                spill_stores,
                spill_loads,
                stack_bytes,
                shared_bytes,
                instructions,
                occupancy: occupancy.map(|occupancy| occupancy.fraction()),
                threads,
                code_hash: kernel.code_hash.to_string(),
            }),
            front_end: compiled.build.front_end,
            arch: Some(compiled.build.arch),
            toolchain: Some(compiled.build.toolchain.release.to_string()),
            ..Self::default()
        }
    }

    pub fn name(&self) -> &str {
        &self.outcome.name
    }

    pub fn is_base(&self) -> bool {
        self.name() == BASE
    }

    pub fn time(&self) -> Option<f64> {
        Some(self.outcome.time_us?.median)
    }

    /// Lower is better: the time if there is one, else spills, then occupancy, then registers.
    pub fn cost(&self) -> Option<f64> {
        let [spills, vacancy, registers] = self.demands()?;
        self.time().or(Some(spills * 1e7 + vacancy * 1e6 + registers))
    }

    /// Spills, unused warp slots and registers, if it is ranked.
    pub(super) fn demands(&self) -> Option<[f64; 3]> {
        let kernel = self.kernel.as_ref().filter(|_| self.ranked)?;
        Some([kernel.spill_bytes().unwrap_or(0).into(), 1.0 - kernel.occupancy.unwrap_or(0.0), kernel.registers.into()])
    }
}

/// Only the first error is kept: thousands of variants may each have pages of them.
pub(super) fn refusal(name: &str, status: Status, error: &Error) -> VariantResult {
    VariantResult::without_time(name, status, error.first().cloned().into_iter().collect())
}
