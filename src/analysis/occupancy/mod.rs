//! How many blocks of a kernel fit on one SM, what limits that, and what would let one more fit.

#[cfg(test)]
mod tests;

use std::fmt;

use serde::Serialize;

use crate::asm::Kernel;
use crate::support::arch::Arch;
use crate::support::text;

pub const WARP: u32 = 32;
pub const MAX_THREADS_PER_BLOCK: u32 = 1024;
pub const MAX_REGISTERS_PER_THREAD: u32 = 255;
pub const REGISTERS_PER_SM: u32 = 64 * 1024;
/// Each quarter of an SM has its own registers, and holds whole warps.
const QUARTERS: u32 = 4;
pub const REGISTER_STEP: u32 = 8;

/// The most registers that a thread can have if so many blocks of so many threads are to fit on an SM.
pub fn registers_for(threads: u32, blocks: u32) -> u32 {
    let warps_per_quarter = threads.div_ceil(WARP).saturating_mul(blocks).div_ceil(QUARTERS).max(1);
    let share = REGISTERS_PER_SM / QUARTERS / WARP / warps_per_quarter;
    (share / REGISTER_STEP * REGISTER_STEP).min(MAX_REGISTERS_PER_THREAD)
}

/// What one SM of a target has. The limits that all targets share are the constants above.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    pub threads_per_sm: u32,
    pub blocks_per_sm: u32,
    shared_per_sm: u32,
    /// The system takes this much of each block's shared memory.
    shared_reserved: u32,
    shared_step: u32,
    /// Before sm_90 barriers never limit anything.
    barriers_per_sm: Option<u32>,
}

impl Limits {
    pub fn of(arch: Arch) -> Option<Self> {
        let (threads_per_sm, blocks_per_sm, shared_kib, barriers_per_sm) = match arch.number {
            70 | 72 => (2048, 32, 96, None),
            75 => (1024, 16, 64, None),
            80 => (2048, 32, 164, None),
            86 | 88 => (1536, 16, 100, None),
            87 => (1536, 16, 164, None),
            89 => (1536, 24, 100, None),
            90 | 100 => (2048, 32, 228, Some(64)),
            101 | 110 => (1536, 24, 228, Some(24)),
            103 => (2048, 32, 228, Some(32)),
            107 => (1024, 16, 228, Some(16)),
            120 | 121 => (1536, 24, 100, Some(24)),
            _ => return None,
        };
        let (shared_reserved, shared_step) = if arch.number >= 80 { (1024, 128) } else { (0, 256) };
        let shared_per_sm = shared_kib * 1024;
        Some(Self { threads_per_sm, blocks_per_sm, shared_per_sm, shared_reserved, shared_step, barriers_per_sm })
    }

    /// Static and dynamic together, with the opt-in.
    pub fn shared_per_block(&self) -> u32 {
        self.shared_per_sm - self.shared_reserved
    }

    /// How many blocks each resource has room for, if it alone counted.
    fn room(&self, demand: Demand) -> [(Resource, u32); 6] {
        [
            (Resource::Registers, self.blocks_by_registers(demand)),
            (Resource::SharedMemory, self.blocks_by_shared(demand)),
            (Resource::Barriers, self.blocks_by_barriers(demand)),
            (Resource::Warps, self.blocks_by_warps(demand)),
            (Resource::Blocks, self.blocks_per_sm),
            (Resource::LaunchBounds, if demand.breaks_bound.is_some() { 0 } else { u32::MAX }),
        ]
    }

    fn blocks_by_registers(&self, demand: Demand) -> u32 {
        if demand.registers == 0 {
            return u32::MAX;
        }
        let per_thread = demand.registers.div_ceil(REGISTER_STEP).saturating_mul(REGISTER_STEP);
        let warps_per_quarter = REGISTERS_PER_SM / QUARTERS / WARP / per_thread;
        warps_per_quarter * QUARTERS / demand.warps()
    }

    fn blocks_by_shared(&self, demand: Demand) -> u32 {
        match demand.shared.saturating_add(self.shared_reserved).checked_next_multiple_of(self.shared_step) {
            Some(0) => u32::MAX,
            Some(per_block) => self.shared_per_sm / per_block,
            None => 0,
        }
    }

    fn blocks_by_barriers(&self, demand: Demand) -> u32 {
        match self.barriers_per_sm {
            Some(barriers) if demand.barriers > 0 => barriers / demand.barriers,
            _ => u32::MAX,
        }
    }

    fn blocks_by_warps(&self, demand: Demand) -> u32 {
        if demand.threads > MAX_THREADS_PER_BLOCK { 0 } else { self.threads_per_sm / WARP / demand.warps() }
    }

    /// The most shared memory that each of so many blocks can have.
    fn shared_for_each_of(&self, blocks: u32) -> Option<u32> {
        let share = self.shared_per_sm.checked_div(blocks)? / self.shared_step * self.shared_step;
        share.checked_sub(self.shared_reserved)
    }

    fn blocks(&self, demand: Demand) -> u32 {
        self.room(demand).into_iter().map(|(_, blocks)| blocks).min().unwrap_or(0)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Resource {
    Registers,
    SharedMemory,
    Barriers,
    Warps,
    Blocks,
    LaunchBounds,
}

impl fmt::Display for Resource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Registers => "registers",
            Self::SharedMemory => "shared memory",
            Self::Barriers => "barriers",
            Self::Warps => "the SM's warp slots",
            Self::Blocks => "the SM's block slots",
            Self::LaunchBounds => "the kernel's launch bounds",
        })
    }
}

/// What one block asks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Demand {
    threads: u32,
    registers: u32,
    shared: u32,
    barriers: u32,
    /// The kernel allows at most, or requires exactly, so many threads, and the block has another number.
    breaks_bound: Option<u32>,
}

impl Demand {
    fn warps(self) -> u32 {
        self.threads.div_ceil(WARP).max(1)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Occupancy {
    /// This many blocks run on one SM at a time. With 0 the kernel cannot launch.
    pub blocks: u32,
    limits: Limits,
    demand: Demand,
    /// With `setmaxnreg` the warps trade registers by a plan of the kernel's author, which needs all that they have.
    trades_registers: bool,
}

impl Occupancy {
    /// `None` for a target whose limits are not known. The kernel is taken to opt in to large shared memory.
    pub fn of(arch: Arch, kernel: &Kernel, threads: u32, dynamic_shared: u32) -> Option<Self> {
        let shared = kernel.shared_bytes.saturating_add(dynamic_shared);
        let is_exact = kernel.required_block.is_some();
        let breaks_bound = kernel.stated_threads().filter(|&bound| threads > bound || (is_exact && threads != bound));
        let demand = Demand { threads, registers: kernel.registers, shared, barriers: kernel.barriers, breaks_bound };
        let trades_registers = kernel.setmaxnreg.is_some();
        Limits::of(arch).map(|limits| Self { blocks: limits.blocks(demand), limits, demand, trades_registers })
    }

    /// The same launch of a kernel that uses this many registers.
    pub fn with_registers(&self, registers: u32) -> Self {
        let demand = Demand { registers, ..self.demand };
        Self { blocks: self.limits.blocks(demand), demand, ..*self }
    }

    pub fn warps(&self) -> u32 {
        self.blocks * self.demand.warps()
    }

    /// The share of the SM's warp slots in use, from 0 to 1.
    pub fn fraction(&self) -> f64 {
        f64::from(self.warps()) / f64::from(self.limits.threads_per_sm / WARP)
    }

    /// How much more shared memory a block can take before fewer fit.
    pub fn spare_shared(&self) -> u32 {
        self.limits.shared_for_each_of(self.blocks).map_or(0, |most| most.saturating_sub(self.demand.shared))
    }

    /// Every resource that has no room for one more block.
    pub fn limited_by(&self) -> Vec<Resource> {
        let room = self.limits.room(self.demand);
        room.into_iter().filter(|&(_, blocks)| blocks == self.blocks).map(|(resource, _)| resource).collect()
    }

    /// The least that the kernel must give up for one more block. `None` when only another launch would help.
    pub fn next_step(&self) -> Option<Step> {
        let Self { limits, demand, .. } = *self;
        let wanted = self.blocks + 1;
        let bare = Demand { registers: 0, shared: 0, barriers: 0, ..demand };
        let fits = |demand: Demand| limits.blocks(demand) >= wanted;
        let registers = (1..=demand.registers.min(MAX_REGISTERS_PER_THREAD))
            .rfind(|&registers| fits(Demand { registers, ..bare }))?;
        if self.trades_registers && registers < demand.registers {
            return None;
        }
        let shared = demand.shared.min(limits.shared_for_each_of(wanted)?);
        let barriers = limits.barriers_per_sm.map_or(demand.barriers, |all| demand.barriers.min(all / wanted));
        Some(Step {
            fewer_registers: demand.registers - registers,
            less_shared: demand.shared - shared,
            fewer_barriers: demand.barriers - barriers,
            from: self.blocks,
            to: limits.blocks(Demand { registers, shared, barriers, ..demand }),
        })
    }
}

/// `4 blocks of 256 threads per SM (50%), limited by registers`.
impl fmt::Display for Occupancy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let limits = self.limited_by().iter().map(Resource::to_string).collect::<Vec<_>>().join(" and ");
        let (threads, percent) = (self.demand.threads, self.fraction() * 100.0);
        if let Some(bound) = self.demand.breaks_bound {
            return write!(f, "a block of {threads} threads cannot be launched, as the kernel's bounds are {bound}");
        }
        match self.blocks as usize {
            0 if threads > MAX_THREADS_PER_BLOCK => write!(f, "a block of {threads} threads is over the limit of 1024"),
            0 => write!(f, "a block of {threads} threads does not fit on an SM, for lack of {limits}"),
            n => write!(
                f,
                "{} of {threads} threads per SM ({percent:.0}%), limited by {limits}",
                text::count(n, "block")
            ),
        }
    }
}

/// Savings that together take an SM `from` so many blocks `to` more.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Step {
    pub fewer_registers: u32,
    pub less_shared: u32,
    pub fewer_barriers: u32,
    pub from: u32,
    pub to: u32,
}

/// `8 fewer registers gives a third block`.
impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const ORDINALS: [&str; 7] = ["a second", "a third", "a fourth", "a fifth", "a sixth", "a seventh", "an eighth"];
        let savings = [
            (self.fewer_registers, "register", ""),
            (self.less_shared, "byte", " of shared memory"),
            (self.fewer_barriers, "barrier", ""),
        ];
        let savings = savings.into_iter().filter(|(n, ..)| *n > 0);
        let savings = savings.map(|(n, unit, of)| text::count(n as usize, &format!("fewer {unit}")) + of);
        write!(f, "{} ", savings.collect::<Vec<_>>().join(" and "))?;
        match (self.from, ORDINALS.get((self.to as usize).wrapping_sub(2))) {
            (0, _) => write!(f, "lets it launch"),
            (from, Some(ordinal)) if from + 1 == self.to => write!(f, "gives {ordinal} block"),
            _ => write!(f, "gives {} blocks", self.to),
        }
    }
}
