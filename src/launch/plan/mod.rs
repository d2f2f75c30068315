//! One launch with every size worked out, checked against the cubin with no GPU.

mod arguments;
mod buffers;
mod contents;
mod limits;
mod matching;
mod tensor_file;
mod tensor_map;
#[cfg(test)]
mod tests;

pub use contents::Contents;
pub use matching::Difference;
use serde::{Deserialize, Serialize};
pub use tensor_map::TensorMap;

use crate::asm::Kernel;
use crate::asm::cubin::Module;
use crate::launch::{Element, Formula, Launch, Role, Tolerance};
use crate::support::diagnostic::Result;
use crate::support::expr::Names;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Plan {
    /// As written, even beyond what a GPU takes: see [`Plan::obstacle`].
    pub grid: [u64; 3],
    pub block: [u64; 3],
    pub cluster: Option<[u64; 3]>,
    pub shared_bytes: u64,
    pub cooperative: bool,
    pub timeout_s: f64,
    pub flops: Option<f64>,
    pub bytes: Option<f64>,
    pub buffers: Vec<Buffer>,
    pub parameters: Vec<Value>,
    pub variables: Vec<Variable>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Buffer {
    pub name: String,
    pub element: Element,
    /// In elements: each lane of a vector counts.
    pub len: u64,
    pub role: Role,
    /// An output with none starts as poison.
    pub contents: Option<Contents>,
    pub expect: Option<Contents>,
    pub seed: u64,
    pub tolerance: Tolerance,
}

/// The bytes of a parameter or a variable, with gaps for what only the GPU process can know.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Value {
    pub bytes: Vec<u8>,
    pub gaps: Vec<Gap>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Gap {
    pub at: usize,
    pub buffer: usize,
    /// In bytes from the buffer's start.
    pub offset: u64,
    pub form: Form,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Form {
    Pointer,
    Map(TensorMap),
    /// The kernel takes a pointer to a tensor map that lies in global memory.
    MapPointer(TensorMap),
}

/// A `__constant__` or `__device__` variable that is set before each launch.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Variable {
    pub symbol: String,
    pub source: Source,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Source {
    Value(Value),
    Buffer(usize),
}

impl Buffer {
    pub fn bytes(&self) -> u64 {
        self.len * self.element.size() as u64
    }

    pub fn is_output(&self) -> bool {
        matches!(self.role, Role::Out | Role::InOut)
    }

    /// Whether a launch both depends on its contents and changes them.
    pub fn is_restored(&self) -> bool {
        self.role != Role::In && self.contents.is_some()
    }

    /// The byte that an output starts as. Floats get a NaN that no arithmetic produces. For integers all ones
    /// would be -1, which is too common a result.
    pub fn poison(&self) -> u8 {
        if self.element.is_float() { 0xff } else { 0xa5 }
    }
}

/// The state of working out one plan.
struct Planner<'a> {
    launch: &'a Launch,
    names: &'a Names,
    buffers: Vec<Buffer>,
}

impl Plan {
    /// An error is a mistake in the project file, and points at its line.
    pub fn new(launch: &Launch, names: &Names, module: &Module, kernel: &Kernel) -> Result<Self> {
        let mut planner = Planner { launch, names, buffers: vec![] };
        let stated = |sizes: Option<[u32; 3]>| sizes.map(|sizes| sizes.map(u64::from));
        let missing = |key| launch.error(launch.line, format!("[launch] needs `{key}`: one to three sizes, x first"));
        let amount = |formula: &Option<Formula>| formula.as_ref().map(|f| launch.real(f, names)).transpose();
        Ok(Self {
            grid: planner.dimensions(&launch.grid)?.ok_or_else(|| missing("grid"))?,
            block: planner
                .dimensions(&launch.block)?
                .or(stated(kernel.required_block))
                .ok_or_else(|| missing("block"))?,
            cluster: planner.dimensions(&launch.cluster)?.or(stated(kernel.cluster)),
            shared_bytes: planner.count_or(&launch.shared_bytes, 0)?,
            cooperative: launch.cooperative,
            timeout_s: launch.timeout_s,
            flops: amount(&launch.flops)?.filter(|flops| *flops > 0.0),
            bytes: amount(&launch.bytes)?.filter(|bytes| *bytes > 0.0),
            parameters: planner.parameters(kernel)?,
            variables: launch.symbols.iter().map(|symbol| planner.variable(symbol, module)).collect::<Result<_>>()?,
            buffers: planner.buffers,
        })
    }
}

impl Planner<'_> {
    fn count(&self, formula: &Formula) -> Result<u64> {
        self.launch.count(formula, self.names)
    }

    fn count_or(&self, formula: &Option<Formula>, default: u64) -> Result<u64> {
        formula.as_ref().map_or(Ok(default), |formula| self.count(formula))
    }

    fn counts(&self, formulas: &[Formula]) -> Result<Vec<u64>> {
        formulas.iter().map(|formula| self.count(formula)).collect()
    }

    fn dimensions(&self, formulas: &[Formula]) -> Result<Option<[u64; 3]>> {
        let sizes = self.counts(formulas)?;
        Ok((!sizes.is_empty()).then(|| std::array::from_fn(|axis| sizes.get(axis).copied().unwrap_or(1))))
    }
}
