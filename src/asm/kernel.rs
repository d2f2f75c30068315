//! What is known of one compiled kernel without disassembling it.

use serde::{Deserialize, Serialize};

use crate::support::hash::ContentHash;

/// Where one argument lies in the kernel's parameter block.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Parameter {
    pub offset: u32,
    pub size: u32,
}

/// The bytes that a function's code moves to and from local memory for lack of registers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Spills {
    pub stores: u32,
    pub loads: u32,
}

impl Spills {
    pub fn plus(self, other: Self) -> Self {
        Self { stores: self.stores.saturating_add(other.stores), loads: self.loads.saturating_add(other.loads) }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Kernel {
    /// It is demangled, and has its template arguments and parameter types.
    pub name: String,
    pub symbol: String,
    pub registers: u32,
    /// Spills are in bytes. Only the assembler's log has them, so a cubin from elsewhere has none.
    pub spill_stores: Option<u32>,
    pub spill_loads: Option<u32>,
    /// It includes the callees' stack, and is unknown if the kernel recurses or is not linked yet.
    pub stack_bytes: Option<u32>,
    /// Static shared memory, without the part that the system reserves.
    pub shared_bytes: u32,
    /// The module's `__constant__` data and this kernel's literal pool.
    pub constant_bytes: u32,
    pub barriers: u32,
    /// The count includes the callees, but not the padding at the end.
    pub instructions: u32,
    /// It is equal for equal instructions, callees, data, relocations and resource sizes.
    pub code_hash: ContentHash,
    /// It covers all that `code_hash` does, except the instructions and the register count.
    pub data_hash: ContentHash,
    pub parameters: Vec<Parameter>,
    /// It comes from `__launch_bounds__` or `.maxntid`.
    pub max_threads: Option<u32>,
    /// It comes from `.reqntid`.
    pub required_block: Option<[u32; 3]>,
    /// It comes from `__cluster_dims__`.
    pub cluster: Option<[u32; 3]>,
}

impl Kernel {
    pub fn set_spills(&mut self, spills: Option<Spills>) {
        self.spill_stores = spills.map(|spills| spills.stores);
        self.spill_loads = spills.map(|spills| spills.loads);
    }

    /// It counts stores and loads together.
    pub fn spill_bytes(&self) -> Option<u32> {
        Some(self.spill_stores? + self.spill_loads?)
    }

    /// The name without its return type and parameters.
    pub fn short_name(&self) -> &str {
        super::names::without_signature(&self.name)
    }

    /// The block size that the code itself states.
    pub fn stated_threads(&self) -> Option<u32> {
        match self.required_block {
            Some([x, y, z]) => Some(x.saturating_mul(y).saturating_mul(z)),
            None => self.max_threads,
        }
    }
}
