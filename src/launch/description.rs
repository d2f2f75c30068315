//! How to call a kernel, as the project file's `[launch]` table says it: with sizes still as expressions.

use std::path::PathBuf;
use std::sync::Arc;

use super::recording::StoredRecording;
use super::{Element, Role, Tolerance, Type};
use crate::support::diagnostic::{Error, Result};
use crate::support::expr::{Expr, Names};

#[derive(Clone, Debug, PartialEq)]
pub struct Launch {
    /// These are the project file, and the line of the table in it.
    pub path: PathBuf,
    pub line: u32,
    /// It gives the launch its memory, and the values of the arguments that are [`Kind::Recorded`].
    pub recording: Option<Arc<StoredRecording>>,
    /// Sizes are empty where the table does not say: a block alone is enough for occupancy, and the code may state it.
    pub grid: Vec<Formula>,
    pub block: Vec<Formula>,
    pub cluster: Vec<Formula>,
    pub shared_bytes: Option<Formula>,
    /// Each thread gets this much stack, for a kernel whose need the driver cannot know.
    pub stack_bytes: Option<Formula>,
    pub cooperative: bool,
    pub flops: Option<Formula>,
    pub bytes: Option<Formula>,
    pub timeout_s: f64,
    pub seed: u64,
    pub args: Vec<Argument>,
    pub args_line: u32,
    /// These set `__constant__` and `__device__` variables.
    pub symbols: Vec<Argument>,
}

/// An expression, and the line that it stands on.
#[derive(Clone, Debug, PartialEq)]
pub struct Formula {
    pub expr: Expr,
    pub line: u32,
}

/// One parameter of the kernel, one field of a struct, or one variable.
#[derive(Clone, Debug, PartialEq)]
pub struct Argument {
    pub name: String,
    pub line: u32,
    /// A field lies this many bytes into its struct, where C's rules would not put it there.
    pub at: Option<Formula>,
    pub kind: Kind,
    /// Its type is meant to differ from the one that the kernel declares.
    pub reinterpret: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Kind {
    /// There is one value for each lane, or one for all. More make an array.
    Value(Type, Vec<Formula>),
    Null,
    Buffer(Buffer),
    /// A pointer into another argument's buffer, `offset` elements in.
    Alias {
        target: String,
        offset: Option<Formula>,
    },
    Struct {
        fields: Vec<Argument>,
        align: Option<Formula>,
    },
    TensorMap(TensorMap),
    /// It is what the program passed for the argument of this name.
    Recorded(Recorded),
}

/// How the memory that a recorded argument or variable leads to is checked, where that is not as the recording says.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Recorded {
    pub element: Option<Element>,
    pub is_scratch: bool,
    pub tolerance: Tolerance,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Buffer {
    pub of: Type,
    /// It is left out where a file, a list, a tensor's shape or a variable's size gives it.
    pub len: Option<Formula>,
    pub role: Role,
    pub fill: Option<Fill>,
    pub seed: Option<u64>,
    pub expect: Option<Fill>,
    pub tolerance: Tolerance,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Fill {
    /// The values repeat to the buffer's end.
    Values(Vec<Formula>),
    Uniform([Formula; 2]),
    Normal([Formula; 2]),
    Integers([Formula; 2]),
    Sequence([Formula; 2]),
    Permutation,
    File {
        path: PathBuf,
        tensor: Option<String>,
    },
}

/// A TMA descriptor. Dimensions are listed fastest first, as the driver takes them.
#[derive(Clone, Debug, PartialEq)]
pub struct TensorMap {
    /// This is a [`Kind::Buffer`] of its own, or a [`Kind::Alias`].
    pub data: Box<Kind>,
    pub shape: Vec<Formula>,
    /// They are in elements, for each dimension but the first. With none, the tensor is dense.
    pub strides: Vec<Formula>,
    pub tile: Vec<Formula>,
    pub swizzle: Option<Formula>,
    pub l2_promotion: Option<Formula>,
    pub nan_outside: bool,
}

impl Kind {
    fn add_data_files<'a>(&'a mut self, paths: &mut Vec<&'a mut PathBuf>) {
        match self {
            Self::Buffer(buffer) => {
                for fill in buffer.fill.iter_mut().chain(&mut buffer.expect) {
                    if let Fill::File { path, .. } = fill {
                        paths.push(path);
                    }
                }
            }
            Self::Struct { fields, .. } => {
                for field in fields {
                    field.kind.add_data_files(paths);
                }
            }
            Self::TensorMap(map) => map.data.add_data_files(paths),
            Self::Value(..) | Self::Null | Self::Alias { .. } | Self::Recorded(_) => {}
        }
    }
}

impl Launch {
    /// The number of threads in a block, unless the table leaves that to the code.
    pub fn threads(&self, names: &Names) -> Result<Option<u32>> {
        if self.block.is_empty() {
            return Ok(None);
        }
        let mut threads: u64 = 1;
        for size in &self.block {
            threads = threads.saturating_mul(self.count(size, names)?);
        }
        Ok(Some(threads.try_into().unwrap_or(u32::MAX)))
    }

    /// The dynamic shared memory of one block.
    pub fn dynamic_shared_bytes(&self, names: &Names) -> Result<u32> {
        let bytes = self.shared_bytes.as_ref().map_or(Ok(0), |bytes| self.count(bytes, names))?;
        Ok(bytes.try_into().unwrap_or(u32::MAX))
    }

    pub fn integer(&self, formula: &Formula, names: &Names) -> Result<i64> {
        formula.expr.eval(names).map_err(|error| error.at(&self.path, Some(formula.line)))
    }

    pub fn real(&self, formula: &Formula, names: &Names) -> Result<f64> {
        formula.expr.eval_real(names).map_err(|error| error.at(&self.path, Some(formula.line)))
    }

    /// A size, which cannot be negative.
    pub fn count(&self, formula: &Formula, names: &Names) -> Result<u64> {
        let value = self.integer(formula, names)?;
        let negative = |_| self.error(formula.line, format!("`{}` is {value}, and no size is negative", formula.expr));
        value.try_into().map_err(negative)
    }

    /// The path of each file that it fills a buffer from or expects.
    pub fn data_files(&mut self) -> Vec<&mut PathBuf> {
        let mut paths = Vec::new();
        for argument in self.args.iter_mut().chain(&mut self.symbols) {
            argument.kind.add_data_files(&mut paths);
        }
        paths
    }

    pub fn error(&self, line: u32, message: impl Into<String>) -> Error {
        Error::input(message).at(&self.path, Some(line))
    }
}
