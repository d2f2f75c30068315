//! What a profile shows to be wrong with a kernel, in plain words. docs/profile.md lists the thresholds.

mod search;

use super::{Profile, Traffic};
use crate::analysis::Code;
use crate::asm::listing::{Line, Place};
use crate::asm::opcodes::Class;
use search::Search;

/// Warps always wait, which costs time only if their scheduler has nothing to issue for this share of the samples.
const LEAST_IDLE: f64 = 0.5;
/// Nor does it cost much while the kernel's traffic is above this share of the copy rate.
const MOST_OF_COPY_RATE: f64 = 1.0 / 3.0;
/// Nor is it the thing to mend once wasteful accesses, which hold up all others, cause this share.
const MOST_WASTE: f64 = 0.15;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Uncoalesced,
    BankConflict,
    Divergence,
    Spill,
    /// The stack is used for something other than spills.
    LocalArray,
    Atomic,
    Barrier,
    Latency,
}

impl Kind {
    pub fn code(self) -> &'static str {
        match self {
            Self::Uncoalesced => "uncoalesced",
            Self::BankConflict => "bank-conflict",
            Self::Divergence => "divergence",
            Self::Spill => "spill",
            Self::LocalArray => "local-array",
            Self::Atomic => "atomic",
            Self::Barrier => "barrier",
            Self::Latency => "latency",
        }
    }

    pub fn cure(self) -> &'static str {
        match self {
            Self::Uncoalesced => {
                "Let neighbouring threads touch neighbouring addresses, or pass the data through shared memory."
            }
            Self::BankConflict => {
                "Pad the rows or swizzle the index, so that the threads of a warp use different banks."
            }
            Self::Divergence => "Give the threads of a warp similar work, so that they take the same branches.",
            Self::Spill => "Allow more registers, keep fewer values live, or spill to shared memory.",
            Self::LocalArray => {
                "Index the array by constants, unrolling its loops, so that it stays in registers; or use shared memory."
            }
            Self::Atomic => {
                "Combine the values within the warp or the block first, or spread them over more addresses."
            }
            Self::Barrier => {
                "Even out the warps' work before it, or use smaller blocks, so that others run while one waits."
            }
            Self::Latency => "Keep more loads in flight: unroll, give each thread several elements, or run more warps.",
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Finding {
    pub kind: Kind,
    /// This line of the listing is the one to look at first.
    pub instruction: usize,
    pub place: Option<Place>,
    /// This is the share of the samples that it accounts for.
    pub share: f64,
    /// It is one or two whole sentences.
    pub evidence: String,
}

/// What is known of a kernel besides its profile.
#[derive(Clone, Copy)]
pub struct Circumstances {
    pub time_us: f64,
    pub copy_gb_per_s: Option<f64>,
    /// It is unknown for a cubin that does not mark its spills.
    pub spills: Option<bool>,
    /// It is unknown until the launch has been counted.
    pub traffic: Option<Traffic>,
}

/// The findings, the largest share first. They are unknown without the counts, or without the samples of a callee.
pub fn of(code: &Code, profile: &Profile, circumstances: Circumstances) -> Option<Vec<Finding>> {
    let traffic = circumstances.traffic?;
    if profile.samples == 0 || !profile.unsampled.is_empty() {
        return None;
    }
    let mut search = Search::new(code, profile);
    search.uncoalesced();
    search.bank_conflicts();
    search.stack(circumstances.spills);
    // Warps that feed asynchronous tensor cores are meant to wait, and to leave the work to one thread.
    if !search.has_run(|line| line.class == Class::Tensor && is_asynchronous(line)) {
        let waste: f64 = search.findings.iter().map(|finding| finding.share).sum();
        search.divergence();
        if waste < MOST_WASTE && waits_needlessly(profile, traffic, circumstances) && !search.atomics() {
            search.barriers();
            search.latency();
        }
    }
    search.findings.sort_by(|a, b| b.share.total_cmp(&a.share));
    Some(search.findings)
}

fn is_asynchronous(line: &Line) -> bool {
    line.opcode().ends_with("GMMA") || line.opcode().starts_with("UTC")
}

fn waits_needlessly(profile: &Profile, traffic: Traffic, circumstances: Circumstances) -> bool {
    let (Some(rate), Some(copy_rate)) = (traffic.ideal_rate(circumstances.time_us), circumstances.copy_gb_per_s) else {
        return false;
    };
    profile.busy_share.is_none() && profile.idle_share >= LEAST_IDLE && rate < copy_rate * MOST_OF_COPY_RATE
}
