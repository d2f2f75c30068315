//! The global memory that a launch asked for, from its sectors.

use super::{Counts, Profile};
use crate::analysis::Code;
use crate::asm::opcodes::Class;
use crate::asm::work::Pipeline;

/// These are requests, which a cache may serve without going to the device's memory.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Traffic {
    /// These are the bytes of the sectors that were touched.
    pub bytes: u64,
    /// So many would have done, had each warp's accesses lain side by side.
    pub ideal_bytes: u64,
    pub local_bytes: u64,
    /// CUPTI counts no sectors for this kind of access, which the kernel made too.
    pub uncounted: Option<&'static str>,
}

impl Traffic {
    /// It is unknown until the launch has been counted.
    pub fn of(code: &Code, profile: &Profile) -> Option<Self> {
        let counts = profile.counts?;
        let mut uncounted = None;
        for (index, line) in code.lines().iter().enumerate() {
            if profile.has_run(index) && Pipeline::of(line) == Some(Pipeline::Tma) {
                uncounted = Some("TMA copies");
            } else if profile.has_run(index) && line.class == Class::Texture {
                uncounted = Some("texture and surface accesses");
            }
        }
        Some(Self {
            bytes: counts.sectors * Counts::SECTOR_BYTES,
            ideal_bytes: counts.ideal_sectors * Counts::SECTOR_BYTES,
            local_bytes: counts.local_sectors * Counts::SECTOR_BYTES,
            uncounted,
        })
    }

    /// The rate in GB/s of the bytes that were needed. It is unknown where some were not counted.
    pub fn ideal_rate(&self, time_us: f64) -> Option<f64> {
        self.uncounted.is_none().then(|| self.ideal_bytes as f64 / time_us / 1e3)
    }
}
