//! What the GPU reports of a launch, by function and address, before it is laid on a listing.

use std::collections::BTreeMap;
use std::ops::AddAssign;

use serde::{Deserialize, Serialize};

/// An instruction as CUPTI names it. A callee that lies in its kernel's own section counts as part of the kernel.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Pc {
    pub function: String,
    pub address: u32,
}

/// Samples by CUPTI's name for what the warp was doing, such as `long_scoreboard`. GPUs differ in the names they have.
pub type Stalls = BTreeMap<String, u64>;

/// Where the warps were found, over all the launches that were sampled.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Sampled {
    pub stalls: BTreeMap<Pc, Stalls>,
    /// In so many of the samples, the warp's scheduler issued no instruction of any warp.
    pub idle: u64,
    /// The hardware lost so many samples.
    pub dropped: u64,
    pub launches: u32,
    /// Each SM that has a warp gives one sample in so many cycles.
    pub period_cycles: u64,
}

impl Sampled {
    pub fn total(&self) -> u64 {
        self.stalls.values().flat_map(Stalls::values).sum()
    }
}

/// The exact counts of one launch.
pub type Counted = BTreeMap<Pc, Counts>;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Counts {
    /// So many times a warp executed it.
    pub executed: u64,
    /// This is the sum of those warps' active threads, whatever their predicates. Counting those too takes 40% longer.
    pub thread_executed: u64,
    /// So many times a branch sent the threads of a warp different ways.
    pub diverged: u64,
    /// A sector is 32 bytes of global memory.
    pub sectors: u64,
    pub ideal_sectors: u64,
    /// A wavefront is one pass through shared memory, in which each bank serves one word.
    pub wavefronts: u64,
    pub ideal_wavefronts: u64,
    pub local_sectors: u64,
}

impl Counts {
    pub const SECTOR_BYTES: u64 = 32;

    /// The mean number of active threads in a warp. It is unknown for what never ran.
    pub fn active_threads(&self) -> Option<f64> {
        (self.executed > 0).then(|| self.thread_executed as f64 / self.executed as f64)
    }

    pub fn wasted_sectors(&self) -> u64 {
        waste(self.sectors, self.ideal_sectors)
    }

    /// A copy from global to shared memory takes a wavefront for each stray sector, however its banks lie.
    pub fn wasted_wavefronts(&self) -> u64 {
        if self.wasted_sectors() > 0 { 0 } else { waste(self.wavefronts, self.ideal_wavefronts) }
    }
}

/// Anything under one and a half times the ideal, as from a misaligned start, does not count.
fn waste(used: u64, ideal: u64) -> u64 {
    if ideal > 0 && 2 * used >= 3 * ideal { used - ideal } else { 0 }
}

impl AddAssign for Counts {
    fn add_assign(&mut self, other: Self) {
        self.executed += other.executed;
        self.thread_executed += other.thread_executed;
        self.diverged += other.diverged;
        self.sectors += other.sectors;
        self.ideal_sectors += other.ideal_sectors;
        self.wavefronts += other.wavefronts;
        self.ideal_wavefronts += other.ideal_wavefronts;
        self.local_sectors += other.local_sectors;
    }
}
