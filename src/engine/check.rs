//! Holding kernels to a budget, or to the figures of an earlier build.

use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::asm::Kernel;
use crate::project::Budget;
use crate::support::arch::Arch;
use crate::support::diagnostic::{Error, Result};
use crate::support::files;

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
    pub kernel: String,
    pub figure: Figure,
    pub value: Option<f64>,
    pub limit: f64,
    pub against: Against,
    /// False too where the value is unknown.
    pub ok: bool,
}

impl Finding {
    fn new(kernel: &Kernel, figure: Figure, value: Option<f64>, (limit, against): (f64, Against)) -> Self {
        let ok = value.is_some_and(|value| value <= limit);
        Self { kernel: kernel.short_name().into(), figure, value, limit, against, ok }
    }
}

/// What `check --json` or `build --json` printed.
#[derive(Debug, Deserialize)]
pub struct Baseline {
    arch: Arch,
    kernels: Vec<Earlier>,
    gpu: Option<String>,
    time_us: Option<f64>,
}

#[derive(Debug, Deserialize)]
struct Earlier {
    name: String,
    symbol: String,
    registers: u32,
    spill_stores: Option<u32>,
    spill_loads: Option<u32>,
    stack_bytes: Option<u32>,
    shared_bytes: u32,
}

impl Baseline {
    pub fn read(path: &Path) -> Result<Self> {
        Self::parse(&files::read_text(path)?).map_err(|(why, line)| {
            let way_out = "make one with `warpdial check FILE --json > baseline.json`";
            Error::input(format!("this is not a baseline: {why}; {way_out}")).at(path, line)
        })
    }

    fn parse(text: &str) -> Result<Self, (String, Option<u32>)> {
        let json: serde_json::Value =
            serde_json::from_str(text).map_err(|e| (e.to_string(), Some(e.line().max(1) as u32)))?;
        match json["schema"].as_u64() {
            Some(1) if json["kernels"].is_array() => serde_json::from_value(json).map_err(|e| (e.to_string(), None)),
            Some(2..) => Err(("a newer warpdial wrote it".into(), None)),
            _ => Err(("it lacks `kernels`, or `schema` is not 1".into(), None)),
        }
    }

    /// Figures for one target say nothing of another.
    pub fn require_target(&self, arch: Arch) -> Result<()> {
        let theirs = self.arch;
        match theirs == arch {
            true => Ok(()),
            false => Err(Error::input(format!("the baseline is for {theirs}, not {arch}; add --arch {theirs}"))),
        }
    }

    /// A kernel in an unnamed namespace keeps its name when its symbol changes.
    fn find(&self, kernel: &Kernel) -> Option<&Earlier> {
        let by_symbol = self.kernels.iter().find(|earlier| earlier.symbol == kernel.symbol);
        by_symbol.or_else(|| self.kernels.iter().find(|earlier| earlier.name == kernel.name))
    }
}

/// A figure that the baseline has is held to that, and any other to the budget.
#[derive(Clone, Copy)]
pub struct Limits<'a> {
    pub budget: Budget,
    pub baseline: Option<&'a Baseline>,
}

impl Limits<'_> {
    /// All that needs no GPU.
    pub fn resources(&self, kernel: &Kernel) -> Vec<Finding> {
        let earlier = self.baseline.and_then(|baseline| baseline.find(kernel));
        let is_new = self.baseline.is_some() && earlier.is_none();
        let spilled = earlier.and_then(|earlier| Some(earlier.spill_stores?.saturating_add(earlier.spill_loads?)));
        let figures = [
            (Figure::Registers, Some(kernel.registers), earlier.map(|e| e.registers), self.budget.registers),
            (Figure::SpillBytes, kernel.spill_bytes(), spilled, self.budget.spill_bytes),
            (Figure::StackBytes, kernel.stack_bytes, earlier.and_then(|e| e.stack_bytes), self.budget.stack_bytes),
            (Figure::SharedBytes, Some(kernel.shared_bytes), earlier.map(|e| e.shared_bytes), self.budget.shared_bytes),
        ];
        let finding = |(figure, value, before, budget): (Figure, Option<u32>, Option<u32>, Option<u32>)| {
            let none = (is_new && figure == Figure::SpillBytes && value.is_some()).then_some(0);
            let limits = [(before, Against::Baseline), (budget, Against::Budget), (none, Against::NewKernel)];
            let limit = limits.into_iter().find_map(|(limit, against)| Some((limit?.into(), against)))?;
            Some(Finding::new(kernel, figure, value.map(f64::from), limit))
        };
        figures.into_iter().filter_map(finding).collect()
    }

    pub fn needs_gpu(&self) -> bool {
        self.budget.time_us.is_some() || self.baseline.is_some_and(|baseline| baseline.time_us.is_some())
    }

    /// `None` where the only limit is a baseline from another kind of GPU.
    pub fn time(&self, kernel: &Kernel, gpu: &str, time_us: f64) -> Option<Finding> {
        let before = self.baseline.filter(|baseline| baseline.gpu.as_deref() == Some(gpu)).and_then(|b| b.time_us);
        let before = before.map(|time| (time * (1.0 + TIME_ALLOWANCE), Against::Baseline));
        let limit = before.or(self.budget.time_us.map(|time| (time, Against::Budget)))?;
        Some(Finding::new(kernel, Figure::TimeUs, Some(time_us), limit))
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
        let baseline = Baseline::parse(BASELINE).unwrap();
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
        let baseline = Baseline::parse(BASELINE).unwrap();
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
            if let Err((why, _)) = Baseline::parse(&format!("{}{put}{}", &BASELINE[..at], &BASELINE[at + 1..])) {
                prop_assert!(!why.is_empty());
            }
        }
    }
}
