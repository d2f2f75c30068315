//! A kernel's figures as the JSON of every command has them. Saved sweeps hold this too: only add to it.

use serde::{Deserialize, Serialize};

use super::Block;
use crate::asm::kernel::{DynamicShared, UnknownStack};
use crate::asm::{Kernel, names};
use crate::support::arch::Arch;
use crate::support::hash::ContentHash;

/// What an older sweep lacks is unknown.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Figures {
    pub name: String,
    pub symbol: String,
    pub registers: u32,
    pub setmaxnreg: Option<u32>,
    pub spill_stores: Option<u32>,
    pub spill_loads: Option<u32>,
    pub stack_bytes: Option<u32>,
    pub unknown_stack: Option<UnknownStack>,
    pub shared_bytes: u32,
    pub dynamic_shared: Option<DynamicShared>,
    pub constant_bytes: Option<u32>,
    pub barriers: Option<u32>,
    pub instructions: u32,
    pub occupancy: Option<f64>,
    pub blocks_per_sm: Option<u32>,
    pub limited_by: Option<Vec<String>>,
    pub occupancy_ceiling: Option<Ceiling>,
    pub block: Option<Block>,
    /// The size of a block is unknown where the occupancy rests on a guess.
    pub threads: Option<u32>,
    pub code_hash: ContentHash,
}

/// The most that an occupancy can be while the size of the dynamic shared memory is unknown.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Ceiling {
    pub occupancy: f64,
    /// The occupancy holds up to this size.
    pub dynamic_shared_bytes: u32,
}

impl Figures {
    pub fn new(arch: Arch, kernel: &Kernel, block: Block) -> Self {
        let occupancy = block.occupancy(arch, kernel);
        let ceiling = if occupancy.is_none() { block.occupancy_ceiling(arch, kernel) } else { None };
        Self {
            name: kernel.name.clone(),
            symbol: kernel.symbol.clone(),
            registers: kernel.registers,
            setmaxnreg: kernel.setmaxnreg,
            spill_stores: kernel.spill_stores,
            spill_loads: kernel.spill_loads,
            stack_bytes: kernel.stack_bytes,
            unknown_stack: kernel.unknown_stack,
            shared_bytes: kernel.shared_bytes,
            dynamic_shared: Some(kernel.dynamic_shared),
            constant_bytes: Some(kernel.constant_bytes),
            barriers: Some(kernel.barriers),
            instructions: kernel.instructions,
            occupancy: occupancy.map(|known| known.fraction()),
            blocks_per_sm: occupancy.map(|known| known.blocks),
            limited_by: occupancy.map(|known| known.limited_by().iter().map(ToString::to_string).collect()),
            occupancy_ceiling: ceiling
                .map(|most| Ceiling { occupancy: most.fraction(), dynamic_shared_bytes: most.spare_shared() }),
            block: Some(block),
            threads: if block.is_guessed() { None } else { Some(block.threads) },
            code_hash: kernel.code_hash,
        }
    }

    /// The kernel, as far as these figures tell of it: enough to pair it with another, and to hold it to limits.
    pub fn kernel(&self) -> Kernel {
        Kernel {
            name: self.name.clone(),
            symbol: self.symbol.clone(),
            registers: self.registers,
            spill_stores: self.spill_stores,
            spill_loads: self.spill_loads,
            stack_bytes: self.stack_bytes,
            unknown_stack: self.unknown_stack,
            shared_bytes: self.shared_bytes,
            code_hash: self.code_hash,
            ..Kernel::default()
        }
    }

    /// The name without its return type and parameters.
    pub fn short_name(&self) -> &str {
        names::without_signature(&self.name)
    }

    pub fn spill_bytes(&self) -> Option<u32> {
        Some(self.spill_stores?.saturating_add(self.spill_loads?))
    }
}
