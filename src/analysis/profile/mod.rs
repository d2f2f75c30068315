//! A kernel's profile: what the GPU `measured`, laid on its SASS.
//!
//! A sample is charged to the instruction that waits. `causes` traces it back to the one that is waited for, and
//! `queues` on to the wasteful accesses before that. The `breakdown` and the `findings` go by that. docs/profile.md has the method.

pub mod breakdown;
mod causes;
mod divergence;
pub mod findings;
mod measured;
mod queues;
pub mod reasons;
mod traffic;

use std::collections::{BTreeMap, HashMap};

pub use measured::{Counted, Counts, Pc, Sampled, Stalls};
pub use traffic::Traffic;

use super::Code;
use crate::asm::listing::Kind;
use crate::support::arch::Arch;

/// With fewer samples than this, a share can be off by more than three points.
pub const FEWEST_SAMPLES: u64 = 1000;
/// Samples or instructions that are not accounted for matter from this share on.
pub const NOTABLE_SHARE: f64 = 0.01;
/// Every launch ramps up and down, so SMs count as having been without work only below this share of the time.
const LEAST_BUSY: f64 = 0.4;

#[derive(Clone, Debug)]
pub struct Profile {
    /// There is one for each line of the listing.
    pub lines: Vec<LineProfile>,
    /// These are the samples of all those lines.
    pub samples: u64,
    /// In this share of the samples, the warp's scheduler had nothing to issue.
    pub idle_share: f64,
    /// If the SMs had warps for only a small share of the time, this is that share. The samples say nothing of the rest.
    pub busy_share: Option<f64>,
    pub launches: u32,
    pub dropped: u64,
    /// These samples are of functions that the listing does not have, by name. They count in no share.
    pub unlisted: BTreeMap<String, u64>,
    /// These callees ran, or may have, and have no samples. CUPTI gives none for one that was compiled separately.
    pub unsampled: Vec<String>,
    /// These are the counts of the whole launch. They are unknown until it has been counted.
    pub counts: Option<Counts>,
}

#[derive(Clone, Debug, Default)]
pub struct LineProfile {
    /// The warps that were found here.
    pub stalls: Stalls,
    /// The samples that it is to blame for: those of others that wait for it, and its own that wait for no other.
    pub caused: BTreeMap<String, f64>,
    /// Most of its samples that wait for another line wait for this one.
    pub waits_for: Option<usize>,
    /// They are unknown for a line that is no instruction, and until the launch has been counted.
    pub counts: Option<Counts>,
}

impl LineProfile {
    pub fn samples(&self) -> u64 {
        self.stalls.values().sum()
    }

    pub fn caused_samples(&self) -> f64 {
        self.caused.values().fold(0.0, |sum, samples| sum + samples)
    }

    pub fn caused_by(&self, reason: &str) -> f64 {
        self.caused.get(reason).copied().unwrap_or(0.0)
    }

    /// Its reasons, the most frequent first.
    pub fn reasons(&self) -> Vec<(&str, u64)> {
        let mut reasons: Vec<_> = self.stalls.iter().map(|(reason, &samples)| (reason.as_str(), samples)).collect();
        reasons.sort_by_key(|&(_, samples)| std::cmp::Reverse(samples));
        reasons
    }
}

impl Profile {
    /// `sm_cycles` is the length of one timed launch in cycles, times the SMs that its grid can use.
    pub fn new(code: &Code, arch: Arch, sampled: &Sampled, counted: Option<&Counted>, sm_cycles: Option<f64>) -> Self {
        let mut lines = vec![LineProfile::default(); code.lines().len()];
        let mut line_at = HashMap::new();
        for (index, pc) in program_counters(code) {
            lines[index].counts = counted.map(|counted| counted.get(&pc).copied().unwrap_or_default());
            line_at.insert(pc, index);
        }
        let mut unlisted = BTreeMap::new();
        for (pc, stalls) in &sampled.stalls {
            match line_at.get(pc) {
                Some(&index) => lines[index].stalls.extend(stalls.clone().into_iter().filter(|&(_, count)| count > 0)),
                None => *unlisted.entry(pc.function.clone()).or_default() += stalls.values().sum::<u64>(),
            }
        }
        causes::trace(code, arch, &mut lines);
        queues::blame_waste(code, &mut lines);
        let mut profile = Self {
            samples: lines.iter().map(LineProfile::samples).sum(),
            lines,
            idle_share: sampled.idle as f64 / sampled.total().max(1) as f64,
            busy_share: None,
            launches: sampled.launches,
            dropped: sampled.dropped,
            unlisted,
            unsampled: vec![],
            counts: counted.map(|counted| sum(counted.values().copied())),
        };
        profile.unsampled = profile.unsampled_callees(code);
        if profile.unsampled.is_empty()
            && let Some(sm_cycles) = sm_cycles
        {
            let sampled_cycles = (sampled.total() + sampled.dropped) as f64 * sampled.period_cycles as f64;
            let busy_share = sampled_cycles / f64::from(sampled.launches) / sm_cycles;
            profile.busy_share = (busy_share < LEAST_BUSY).then_some(busy_share);
        }
        profile
    }

    fn unsampled_callees(&self, code: &Code) -> Vec<String> {
        let graph = &code.graph;
        let mut callees = Vec::new();
        for function in graph.functions.iter().skip(1) {
            let lines: Vec<_> = graph.blocks[function.blocks.clone()].iter().flat_map(|b| b.lines.clone()).collect();
            let has_own_section = lines.iter().any(|&line| code.lines()[line].address == Some(0));
            let has_samples = lines.iter().any(|&line| self.lines[line].samples() > 0);
            let is_negligible = match (self.counts_of(&lines), self.counts) {
                (Some(own), Some(all)) => (own.executed as f64) < NOTABLE_SHARE * all.executed as f64,
                _ => false,
            };
            if has_own_section && !has_samples && !is_negligible {
                callees.push(code.listing.function_name(lines[0]));
            }
        }
        callees
    }

    /// So many samples as a share of all.
    pub fn share(&self, samples: f64) -> f64 {
        samples / self.samples.max(1) as f64
    }

    /// The share of the samples that these lines are to blame for.
    pub fn caused_share(&self, lines: &[usize]) -> f64 {
        self.share(lines.iter().fold(0.0, |sum, &line| sum + self.lines[line].caused_samples()))
    }

    /// The reason of most of the samples that these lines are to blame for.
    pub fn main_cause(&self, lines: &[usize]) -> Option<&str> {
        let mut caused = BTreeMap::<&str, f64>::new();
        for (reason, samples) in lines.iter().flat_map(|&line| &self.lines[line].caused) {
            *caused.entry(reason).or_default() += samples;
        }
        caused.into_iter().max_by(|a, b| a.1.total_cmp(&b.1)).map(|(reason, _)| reason)
    }

    /// The counts of these lines together, once the launch has been counted.
    pub fn counts_of(&self, lines: &[usize]) -> Option<Counts> {
        self.counts?;
        Some(sum(lines.iter().filter_map(|&line| self.lines[line].counts)))
    }

    /// Each reason's share of the samples, the largest first.
    pub fn stalls(&self) -> Vec<(String, f64)> {
        let mut all = LineProfile::default();
        for (reason, samples) in self.lines.iter().flat_map(|line| &line.stalls) {
            *all.stalls.entry(reason.clone()).or_default() += samples;
        }
        all.reasons().into_iter().map(|(reason, samples)| (reason.into(), self.share(samples as f64))).collect()
    }

    /// Whether the instruction at `line` is known to have run.
    pub fn has_run(&self, line: usize) -> bool {
        self.lines[line].counts.is_some_and(|counts| counts.executed > 0)
    }
}

fn sum(counts: impl Iterator<Item = Counts>) -> Counts {
    let mut sum = Counts::default();
    for own in counts {
        sum += own;
    }
    sum
}

/// Each instruction's line, with what CUPTI calls it. Addresses start anew with each function that has its own section.
pub fn program_counters(code: &Code) -> Vec<(usize, Pc)> {
    let (mut heading, mut section) = ("", "");
    let mut all = Vec::new();
    for (index, line) in code.lines().iter().enumerate() {
        if line.kind == Kind::Function {
            heading = line.text.trim_end_matches(':');
        }
        let Some(address) = line.address else { continue };
        if address == 0 {
            section = heading;
        }
        all.push((index, Pc { function: section.into(), address }));
    }
    all
}
