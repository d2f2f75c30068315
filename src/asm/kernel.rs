//! What is known of one compiled kernel without disassembling it.

use std::fmt;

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

/// Whether a kernel, or a function that it calls, uses shared memory whose size the launch gives.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum DynamicShared {
    #[default]
    Unused,
    Used,
    /// A cubin without its PTX does not always tell.
    Possible,
}

/// Why a kernel's stack has no known bound.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum UnknownStack {
    Recursion,
    /// A virtual call or one through a pointer may recurse, or lead to code that is not here.
    IndirectCall,
    Alloca,
    /// The kernel's registers and shared memory leave out its callees' too.
    Unlinked,
    /// The cubin says that there is no bound, and its calls show no cause.
    Undetermined,
}

/// What the kernel does, as in `k recurses`.
impl fmt::Display for UnknownStack {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Recursion => "recurses",
            Self::IndirectCall => "makes virtual or indirect calls that may recurse",
            Self::Alloca => "uses alloca",
            Self::Undetermined => "has calls that the assembler found no bound for",
            Self::Unlinked => "is not linked to what it calls",
        })
    }
}

/// A function that a kernel can call.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Callee {
    /// A kernel's own copy of a function is called `$kernel$function`.
    pub symbol: String,
    /// It is false for a function that is known to have no stack frame.
    pub may_spill: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Kernel {
    /// It is demangled, and has its template arguments and parameter types.
    pub name: String,
    pub symbol: String,
    pub registers: u32,
    /// The limit that the assembler held `registers` to, whatever set it.
    pub max_registers: Option<u32>,
    /// The most registers that a `setmaxnreg` gives one of its warps.
    pub setmaxnreg: Option<u32>,
    /// Spills are in bytes. They are from the assembler's log, or else from its marks in the cubin.
    pub spill_stores: Option<u32>,
    pub spill_loads: Option<u32>,
    /// It includes the callees' stack, and is unknown for the reason in `unknown_stack`.
    pub stack_bytes: Option<u32>,
    pub unknown_stack: Option<UnknownStack>,
    /// Static shared memory, without the part that the system reserves.
    pub shared_bytes: u32,
    pub dynamic_shared: DynamicShared,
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
    /// It comes from the third argument of `__launch_bounds__`.
    pub max_cluster_blocks: Option<u32>,
    /// They leave out the functions of the driver, of the device runtime and of ptxas itself.
    pub callees: Vec<Callee>,
}

impl Kernel {
    /// A kernel of which only the name is known.
    pub fn named(symbol: String) -> Self {
        Self { name: super::names::demangle(&symbol), symbol, ..Self::default() }
    }

    /// Whether more is known of it than its name.
    pub fn is_assembled(&self) -> bool {
        self.instructions > 0
    }

    pub fn set_spills(&mut self, spills: Spills) {
        self.spill_stores = Some(spills.stores);
        self.spill_loads = Some(spills.loads);
    }

    pub fn set_unknown_stack(&mut self, why: UnknownStack) {
        self.stack_bytes = None;
        self.unknown_stack = Some(why);
    }

    /// The most registers that one of its threads can have.
    pub fn register_limit(&self) -> u32 {
        self.registers.max(self.setmaxnreg.unwrap_or(0))
    }

    /// It counts stores and loads together.
    pub fn spill_bytes(&self) -> Option<u32> {
        Some(self.spill_stores? + self.spill_loads?)
    }

    /// The name without its return type and parameters.
    pub fn short_name(&self) -> &str {
        super::names::without_signature(&self.name)
    }

    /// The symbols of its own copies of functions start with this.
    pub fn own_copy_prefix(&self) -> String {
        format!("${}$", self.symbol)
    }

    /// Whether its name holds the number of a lambda, which an edit may pass on to another.
    pub fn has_lambda(&self) -> bool {
        self.name.contains('#') || self.name.contains("$_")
    }

    /// The block size that the code itself states.
    pub fn stated_threads(&self) -> Option<u32> {
        match self.required_block {
            Some([x, y, z]) => Some(x.saturating_mul(y).saturating_mul(z)),
            None => self.max_threads,
        }
    }
}
