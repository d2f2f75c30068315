//! One launch with every size worked out. It is plain data, which names no file and no line.

mod contents;
mod limits;
mod matching;

pub use contents::{Contents, Pattern};
pub use matching::Difference;
use serde::{Deserialize, Serialize};

use super::{BlobId, Element};
use crate::support::hash::ContentHash;

/// The driver gives each thread this much stack, unless it knows that the kernel needs more.
pub const DEFAULT_STACK_BYTES: u64 = 1024;
/// A launch may take this long, unless its `timeout_s` says otherwise.
pub const DEFAULT_TIMEOUT_S: f64 = 10.0;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Plan {
    /// The sizes are as written, even beyond what a GPU takes: see [`Plan::obstacle`].
    pub grid: [u64; 3],
    pub block: [u64; 3],
    pub cluster: Option<[u64; 3]>,
    pub shared_bytes: u64,
    pub stack_bytes: Option<u64>,
    pub cooperative: bool,
    pub timeout_s: f64,
    pub flops: Option<f64>,
    pub bytes: Option<f64>,
    /// Each has a name of its own.
    pub buffers: Vec<Buffer>,
    /// They are in the order that the kernel takes them.
    pub parameters: Vec<Parameter>,
    pub variables: Vec<Variable>,
    /// This is the share of L1 that is wanted as shared memory, in percent. The hashes in saved sweeps do without it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub carveout: Option<u32>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Buffer {
    pub name: String,
    pub element: Element,
    /// The length is in elements, and each lane of a vector counts.
    pub len: u64,
    pub role: Role,
    /// An output with none starts as poison.
    pub contents: Option<Contents>,
    pub expect: Option<Contents>,
    pub seed: u64,
    pub tolerance: Tolerance,
    /// The hashes in saved sweeps do without it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub replayed: Option<Replayed>,
}

/// What a buffer has that comes from a recording.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Replayed {
    /// Plans in which this is equal have the same buffers at the same addresses.
    pub memory: ContentHash,
    /// A variable has none.
    pub address: Option<u64>,
    /// The recorded launch changed so many of its elements.
    pub changed: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    In,
    Out,
    InOut,
    /// Working space is reset before each launch, never compared, and free to differ in size between variants.
    Scratch,
}

/// How far an output may be from its reference. What is not given has a default that suits the type.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Tolerance {
    pub abs: Option<f64>,
    pub rel: Option<f64>,
    pub ulp: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Parameter {
    pub name: String,
    pub value: Value,
}

/// The bytes of a parameter or a variable. They are zero where a relocation applies.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Value {
    pub bytes: Vec<u8>,
    pub relocations: Vec<Relocation>,
}

/// A place in a value that depends on a buffer's address, and so is patched once the buffer is allocated.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Relocation {
    /// The patch starts this many bytes into the value.
    pub at: usize,
    pub target: BufferOffset,
    pub kind: RelocationKind,
}

/// A position in one of a plan's buffers.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct BufferOffset {
    /// This is an index into [`Plan::buffers`].
    pub buffer: usize,
    pub bytes: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum RelocationKind {
    Pointer,
    TensorMap(TensorMap),
    /// The kernel takes a pointer to a tensor map that lies in global memory.
    TensorMapPointer(TensorMap),
}

/// A TMA descriptor, less its address. Dimensions are listed fastest first, as the driver takes them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TensorMap {
    pub shape: Vec<u64>,
    /// The first dimension is dense, and has no stride here.
    pub stride_bytes: Vec<u64>,
    pub tile: Vec<u64>,
    pub swizzle_bytes: u64,
    pub promotion_bytes: u64,
    pub nan_outside: bool,
}

/// A `__constant__` or `__device__` variable that is set before each launch.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Variable {
    pub symbol: String,
    pub initializer: Initializer,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Initializer {
    Value(Value),
    /// The variable is an array, which mirrors the buffer with this index.
    Buffer(usize),
}

impl Buffer {
    pub fn bytes(&self) -> u64 {
        self.len * self.element.size() as u64
    }

    /// Where it must lie, if it cannot lie anywhere.
    pub fn address(&self) -> Option<u64> {
        self.replayed?.address
    }

    pub fn is_output(&self) -> bool {
        matches!(self.role, Role::Out | Role::InOut)
    }

    /// Whether a launch both depends on its contents and changes them.
    pub fn is_restored(&self) -> bool {
        self.role != Role::In && self.contents.is_some()
    }

    /// The stated `rel`, or else the default of its type.
    pub fn relative_tolerance(&self) -> f64 {
        self.tolerance.rel.unwrap_or(self.element.default_tolerance())
    }

    /// Whether it is an output whose tolerance has no stated `abs`, and so must make room for sums that cancel.
    pub fn allows_for_cancellation(&self) -> bool {
        let Tolerance { abs, rel, .. } = self.tolerance;
        self.is_output() && self.element.is_float() && abs.is_none() && rel != Some(0.0)
    }

    /// Whether it starts as floats that have digits enough to be changed slightly.
    pub fn can_be_nudged(&self) -> bool {
        self.contents.is_some() && self.role != Role::Scratch && self.element.is_float() && self.element.size() > 1
    }

    /// The byte that an output starts as. Floats get a NaN that no arithmetic produces. For integers all ones
    /// would be -1, which is too common a result.
    pub fn poison(&self) -> u8 {
        if self.element.is_float() { 0xff } else { 0xa5 }
    }

    /// The blobs that fill it or hold its expected values.
    pub fn blobs(&self) -> impl Iterator<Item = BlobId> {
        self.contents.iter().chain(&self.expect).flat_map(|contents| match contents {
            Contents::Blob(id) => vec![*id],
            Contents::Chunks { chunks, .. } => chunks.clone(),
            Contents::Pattern(_) => vec![],
        })
    }
}

impl Plan {
    /// The [`Replayed::memory`] of a launch that comes from a recording.
    pub fn recorded_memory(&self) -> Option<ContentHash> {
        Some(self.buffers.first()?.replayed?.memory)
    }
}
