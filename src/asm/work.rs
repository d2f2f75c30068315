//! The kinds of work by which a loop is judged: its arithmetic, its loads, and what drives a pipeline of tiles.

use std::fmt;

use super::listing::Line;
use super::opcodes::Class;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Arithmetic {
    /// A matrix multiply-add on the tensor cores.
    Tensor,
    Float,
    Integer,
}

impl Arithmetic {
    pub fn of(line: &Line) -> Option<Self> {
        match line.class {
            Class::Tensor if multiplies_matrices(line) => Some(Self::Tensor),
            // ptxas loads constants through the half-precision unit, as `HFMA2 R0, -RZ, RZ, 0, 1`.
            Class::Fp16 if line.operand(1) == "-RZ" && line.operand(2) == "RZ" => None,
            Class::Fp32 | Class::Fp64 | Class::Fp16 | Class::Special => Some(Self::Float),
            Class::Integer if !line.has("MOV") => Some(Self::Integer),
            _ => None,
        }
    }
}

fn multiplies_matrices(line: &Line) -> bool {
    line.opcode().ends_with("MMA") || line.opcode() == "mma" || line.has("mma") || line.has("mma_async")
}

impl fmt::Display for Arithmetic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Tensor => "tensor-core",
            Self::Float => "floating-point",
            Self::Integer => "integer",
        })
    }
}

/// Where a thread's load reads, other than its stack. A TMA copy moves a whole tile for the block, and is none of these.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Load {
    Shared,
    /// It includes an asynchronous copy to shared memory.
    Global,
    Generic,
    Texture,
}

impl Load {
    pub const ALL: [Self; 4] = [Self::Shared, Self::Global, Self::Generic, Self::Texture];

    pub fn of(line: &Line) -> Option<Self> {
        match (line.opcode(), line.class) {
            // ptxas puts loads that never run beside `cp.async`.
            _ if line.never_runs() => None,
            ("LDS" | "LDSM" | "ldmatrix", _) | ("ld", Class::Shared) => Some(Self::Shared),
            ("LDG" | "LDGSTS" | "ldu", _) => Some(Self::Global),
            ("ld" | "cp", Class::Global) if line.has("global") && !line.has("bulk") => Some(Self::Global),
            ("LD" | "ld", Class::Global) => Some(Self::Generic),
            ("TEX" | "TLD" | "TLD4" | "TXD" | "SULD" | "tex" | "tld4" | "suld", _) => Some(Self::Texture),
            _ => None,
        }
    }
}

impl fmt::Display for Load {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Shared => "shared",
            Self::Global => "global",
            Self::Generic => "generic",
            Self::Texture => "texture",
        })
    }
}

/// The instructions that set a loop's pace however few they are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Pipeline {
    TensorCore,
    Tma,
    /// A barrier of the block, the cluster or a warpgroup, or one in shared memory.
    Barrier,
}

impl Pipeline {
    pub const ALL: [Self; 3] = [Self::TensorCore, Self::Tma, Self::Barrier];

    pub fn of(line: &Line) -> Option<Self> {
        match line.opcode() {
            "BAR" | "SYNCS" | "ARRIVES" | "UCGABAR_ARV" | "UCGABAR_WAIT" | "WARPGROUP" | "UTCBAR" => {
                Some(Self::Barrier)
            }
            "bar" | "barrier" | "mbarrier" if !line.has("warp") => Some(Self::Barrier),
            "wgmma" if !multiplies_matrices(line) => Some(Self::Barrier),
            "UTMALDG" | "UTMASTG" | "UTMAREDG" | "UTMAPF" | "UBLKCP" | "UBLKRED" | "UBLKPF" => Some(Self::Tma),
            "cp" if line.has("bulk") && !line.operands.is_empty() && !line.has("wait_group") => Some(Self::Tma),
            _ if line.class == Class::Tensor => Some(Self::TensorCore),
            _ => None,
        }
    }
}

impl fmt::Display for Pipeline {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::TensorCore => "tensor core",
            Self::Tma => "TMA",
            Self::Barrier => "barriers",
        })
    }
}
