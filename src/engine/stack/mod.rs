//! Why a kernel has a stack: the limit that made it spill, and the arrays that live there. Neither needs the disassembler.

mod arrays;
mod spill_cause;

pub use arrays::{StackArray, stack_arrays};
pub use spill_cause::{LimitOrigin, SpillCause};
