//! The limits that kernels are held to: a budget, or the figures of an earlier build.

use std::path::Path;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::asm::kernel::{DynamicShared, UnknownStack};
use crate::asm::{Kernel, names};
use crate::engine::Figures;
use crate::project::Budget;
use crate::support::arch::Arch;
use crate::support::diagnostic::{Error, Result};
use crate::support::files;
use crate::support::hash::ContentHash;

/// Two runs on one GPU differ by less than this, which a time may exceed its baseline by.
const TIME_ALLOWANCE: f64 = 0.05;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Figure {
    Registers,
    SpillBytes,
    StackBytes,
    SharedBytes,
    TimeUs,
}

impl Figure {
    /// Its key in `[budget]`.
    pub fn key(self) -> &'static str {
        match self {
            Self::Registers => "registers",
            Self::SpillBytes => "spill_bytes",
            Self::StackBytes => "stack_bytes",
            Self::SharedBytes => "shared_bytes",
            Self::TimeUs => "time_us",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Against {
    Budget,
    Baseline,
    /// A kernel that the baseline does not know may not spill, unless the budget lets it.
    NewKernel,
}

/// One figure of one kernel, beside its limit.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Finding {
    /// Where a whole project is checked, the kernel lies in this file.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    pub kernel: String,
    pub figure: Figure,
    pub value: Option<f64>,
    pub limit: f64,
    pub against: Against,
    /// This is false too where the value is unknown.
    pub ok: bool,
    /// What the kernel does that makes the value unknown.
    #[serde(skip)]
    pub why_unknown: Option<String>,
}

impl Finding {
    fn new(kernel: &Kernel, figure: Figure, value: Option<f64>, limit: f64, against: Against) -> Self {
        let ok = value.is_some_and(|value| value <= limit);
        let why_unknown = match (value, figure, kernel.unknown_stack) {
            (Some(_), ..) => None,
            (_, Figure::StackBytes, Some(why)) | (_, _, Some(why @ UnknownStack::Unlinked)) => Some(why.to_string()),
            _ => Some("has code from a cubin that does not mark all its spills".into()),
        };
        Self { file: None, kernel: kernel.short_name().into(), figure, value, limit, against, ok, why_unknown }
    }
}

/// What `check --json` or `build --json` printed.
#[derive(Debug, Deserialize)]
pub struct Baseline {
    arch: Arch,
    kernels: Vec<BaselineKernel>,
    gpu: Option<String>,
    time_us: Option<f64>,
}

#[derive(Debug, Deserialize)]
struct BaselineKernel {
    name: String,
    symbol: String,
    registers: u32,
    spill_stores: Option<u32>,
    spill_loads: Option<u32>,
    stack_bytes: Option<u32>,
    shared_bytes: u32,
    code_hash: Option<ContentHash>,
    /// The first release did not write it.
    dynamic_shared: Option<DynamicShared>,
}

impl BaselineKernel {
    /// The limit that it sets for `kernel`.
    fn limit(&self, figure: Figure, kernel: &Kernel) -> Option<u32> {
        // The first release gave recursion a stack size, and a kernel the spills of others' callees. Its figures must
        // not fail the very code that they were taken of.
        let is_outdated = self.dynamic_shared.is_none() && self.code_hash == Some(kernel.code_hash);
        match figure {
            Figure::SpillBytes if is_outdated && !kernel.callees.is_empty() => kernel.spill_bytes(),
            Figure::StackBytes if is_outdated && kernel.unknown_stack.is_some() => None,
            Figure::Registers => Some(self.registers),
            Figure::SpillBytes => Some(self.spill_stores?.saturating_add(self.spill_loads?)),
            Figure::StackBytes => self.stack_bytes,
            Figure::SharedBytes => Some(self.shared_bytes),
            Figure::TimeUs => None,
        }
    }
}

/// Reads what a command has printed, without the kernels that it lists only as removed.
pub fn read_baseline<T: DeserializeOwned>(path: &Path) -> Result<T> {
    parse(&files::read_text(path)?, path)
}

fn parse<T: DeserializeOwned>(text: &str, path: &Path) -> Result<T> {
    let refuse = |why: &str, line| {
        let way_out = "make one with `warpdial check FILE --json > baseline.json`";
        Error::input(format!("this is not a baseline: {why}; {way_out}")).at(path, line)
    };
    let mut json: serde_json::Value =
        serde_json::from_str(text).map_err(|error| refuse(&error.to_string(), Some(error.line().max(1) as u32)))?;
    match (json["schema"].as_u64(), json.get_mut("kernels").and_then(|kernels| kernels.as_array_mut())) {
        (Some(1), Some(kernels)) => {
            kernels.retain(|kernel| kernel["verdict"] != "removed");
            serde_json::from_value(json).map_err(|error| refuse(&error.to_string(), None))
        }
        (Some(2..), _) => Err(refuse("a newer warpdial wrote it", None)),
        _ => Err(refuse("it lacks `kernels`, or `schema` is not 1", None)),
    }
}

pub fn other_target(of_baseline: Arch, now: Arch) -> Error {
    Error::input(format!("the baseline is for {of_baseline}, not {now}; add --arch {of_baseline}"))
}

impl Baseline {
    /// A baseline that has just this kernel, or none.
    pub(super) fn of(arch: Arch, earlier: Option<&Figures>) -> Self {
        let kernel = |figures: &Figures| BaselineKernel {
            name: figures.name.clone(),
            symbol: figures.symbol.clone(),
            registers: figures.registers,
            spill_stores: figures.spill_stores,
            spill_loads: figures.spill_loads,
            stack_bytes: figures.stack_bytes,
            shared_bytes: figures.shared_bytes,
            code_hash: Some(figures.code_hash),
            dynamic_shared: figures.dynamic_shared,
        };
        Self { arch, kernels: Vec::from_iter(earlier.map(kernel)), gpu: None, time_us: None }
    }

    /// Figures for one target say nothing of another.
    pub(super) fn require_target(&self, arch: Arch) -> Result<()> {
        if self.arch == arch { Ok(()) } else { Err(other_target(self.arch, arch)) }
    }

    /// A kernel keeps its stable name when its file moves or a library's version changes. Unlike in a diff, another
    /// instance of its template is no match, since what `k<64>` needed is no limit for `k<128>`.
    fn find(&self, kernel: &Kernel) -> Option<&BaselineKernel> {
        let by_symbol = self.kernels.iter().find(|earlier| earlier.symbol == kernel.symbol);
        let name = names::stable(&kernel.name);
        by_symbol.or_else(|| self.kernels.iter().find(|earlier| names::stable(&earlier.name) == name))
    }
}

/// A figure that the baseline has is held to that, and any other to the budget.
#[derive(Clone, Copy)]
pub struct Limits<'a> {
    pub budget: Budget,
    pub baseline: Option<&'a Baseline>,
}

impl Limits<'_> {
    /// The findings that need no GPU.
    pub fn resources(&self, kernel: &Kernel) -> Vec<Finding> {
        let findings = [
            self.hold(kernel, Figure::Registers, Some(kernel.registers), self.budget.registers),
            self.hold(kernel, Figure::SpillBytes, kernel.spill_bytes(), self.budget.spill_bytes),
            self.hold(kernel, Figure::StackBytes, kernel.stack_bytes, self.budget.stack_bytes),
            self.hold(kernel, Figure::SharedBytes, Some(kernel.shared_bytes), self.budget.shared_bytes),
        ];
        findings.into_iter().flatten().collect()
    }

    /// There is no finding for a figure that has no limit.
    fn hold(&self, kernel: &Kernel, figure: Figure, value: Option<u32>, budget: Option<u32>) -> Option<Finding> {
        let earlier = self.baseline.and_then(|baseline| baseline.find(kernel));
        let is_new = self.baseline.is_some() && earlier.is_none();
        let (limit, against) = if let Some(before) = earlier.and_then(|earlier| earlier.limit(figure, kernel)) {
            (before, Against::Baseline)
        } else if let Some(budget) = budget {
            (budget, Against::Budget)
        } else if is_new && figure == Figure::SpillBytes && value.is_some() {
            (0, Against::NewKernel)
        } else {
            return None;
        };
        Some(Finding::new(kernel, figure, value.map(f64::from), limit.into(), against))
    }

    pub fn needs_gpu(&self) -> bool {
        self.budget.time_us.is_some() || self.baseline.is_some_and(|baseline| baseline.time_us.is_some())
    }

    /// There is no finding where the only limit is a baseline from another kind of GPU.
    pub fn time(&self, kernel: &Kernel, gpu: &str, time_us: f64) -> Option<Finding> {
        let (limit, against) = if let Some(baseline) = self.baseline
            && baseline.gpu.as_deref() == Some(gpu)
            && let Some(before) = baseline.time_us
        {
            (before * (1.0 + TIME_ALLOWANCE), Against::Baseline)
        } else {
            (self.budget.time_us?, Against::Budget)
        };
        Some(Finding::new(kernel, Figure::TimeUs, Some(time_us), limit, against))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const BASELINE: &str = r#"{"schema": 1, "arch": "sm_90", "gpu": "H100", "time_us": 100, "kernels": [{"name": "old",
        "symbol": "old", "registers": 80, "spill_stores": 8, "spill_loads": 4, "stack_bytes": null, "shared_bytes": 0}]}"#;

    fn kernel(name: &str, spills: Option<u32>) -> Kernel {
        let (name, symbol) = (name.into(), name.into());
        Kernel { name, symbol, registers: 80, spill_stores: spills, spill_loads: Some(4), ..Kernel::default() }
    }

    #[test]
    fn old_spills_pass_and_new_or_unknown_ones_fail() {
        let baseline = parse::<Baseline>(BASELINE, Path::new("old.json")).unwrap();
        let failures = |budget, kernel: Kernel| {
            let findings = Limits { budget, baseline: Some(&baseline) }.resources(&kernel);
            findings.iter().filter(|f| !f.ok).map(|f| (f.figure, f.against)).collect::<Vec<_>>()
        };
        let strict = Budget { spill_bytes: Some(0), ..Budget::default() };
        assert_eq!(failures(strict, kernel("old", Some(8))), []);
        assert_eq!(failures(strict, kernel("old", Some(9))), [(Figure::SpillBytes, Against::Baseline)]);
        assert_eq!(failures(strict, kernel("old", None)), [(Figure::SpillBytes, Against::Baseline)]);
        assert_eq!(failures(strict, kernel("new", Some(8))), [(Figure::SpillBytes, Against::Budget)]);
        assert_eq!(failures(Budget::default(), kernel("new", Some(8))), [(Figure::SpillBytes, Against::NewKernel)]);
    }

    #[test]
    fn a_baseline_s_time_counts_on_its_own_kind_of_gpu_only() {
        let baseline = parse::<Baseline>(BASELINE, Path::new("old.json")).unwrap();
        let limits = Limits { budget: Budget::default(), baseline: Some(&baseline) };
        let passes = |gpu, time| limits.time(&kernel("old", None), gpu, time).map(|finding| finding.ok);
        assert_eq!(
            [passes("H100", 104.0), passes("H100", 106.0), passes("A100", 1.0)],
            [Some(true), Some(false), None]
        );
    }

    proptest! {
        #![proptest_config(crate::seeded())]
        #[test]
        fn a_mangled_baseline_is_read_or_refused_with_a_reason(at in 0..BASELINE.len(), put in "[-\\[\\]{}:,\"a0-9]{0,3}") {
            let mangled = format!("{}{put}{}", &BASELINE[..at], &BASELINE[at + 1..]);
            if let Err(error) = parse::<Baseline>(&mangled, Path::new("old.json")) {
                prop_assert!(error.message().starts_with("this is not a baseline: "));
            }
        }
    }
}
