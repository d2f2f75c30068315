//! Why a kernel has a stack, in words and as JSON.

use serde_json::{Value, json};

use crate::asm::Kernel;
use crate::asm::listing::Place;
use crate::engine::stack::{SpillCause, StackArray, stack_arrays};
use crate::engine::{Compiled, Workspace};
use crate::support::text::count;

/// So many arrays are listed for a kernel, and so many lines for each. JSON has them all.
const LISTED: usize = 4;

/// What there is to say of one kernel's stack.
pub struct Stack<'a> {
    pub kernel: &'a Kernel,
    spill_cause: Option<SpillCause>,
    arrays: Vec<StackArray>,
}

impl<'a> Stack<'a> {
    /// There is one for each kernel that spills or has an array on its stack.
    pub fn of_each(workspace: &Workspace, compiled: &'a Compiled) -> Vec<Self> {
        let kernels = compiled.kernels();
        let arrays = stack_arrays(&compiled.build, &compiled.spec.snapshot, &kernels);
        let mut stacks = Vec::new();
        for (kernel, arrays) in kernels.into_iter().zip(arrays) {
            let spill_cause = workspace.spill_cause(compiled, kernel);
            if spill_cause.is_some() || !arrays.is_empty() {
                stacks.push(Self { kernel, spill_cause, arrays });
            }
        }
        stacks
    }

    /// Each remark follows the kernel's name.
    pub fn remarks(&self) -> Vec<String> {
        let mut remarks = Vec::from_iter(self.spill_cause.as_ref().map(spills));
        if !self.arrays.is_empty() {
            let size = count(self.arrays.len(), "array");
            remarks.push(format!("has {size} in local memory: {}", arrays(&self.arrays).join("; ")));
        }
        remarks
    }

    pub fn json(&self) -> Value {
        let place = |place: &Place| json!({ "file": place.file, "line": place.line });
        let mut arrays = Vec::new();
        for array in &self.arrays {
            arrays.push(json!({
                "bytes": array.bytes,
                "lines": array.lines.iter().map(place).collect::<Vec<_>>(),
                "likely_name": array.likely_variable.as_ref().map(|(name, _)| name),
                "likely_declaration": array.likely_variable.as_ref().map(|(_, declared)| place(declared)),
            }));
        }
        json!({ "symbol": self.kernel.symbol, "spill_cause": self.spill_cause, "arrays": arrays })
    }
}

/// ``spills: `__launch_bounds__(256, 6)` allows 40 registers``
pub fn spills(cause: &SpillCause) -> String {
    format!("spills: {}", cause.message)
}

/// ``128 bytes, probably `counts` (k.cu:3), used at k.cu:5, k.cu:7``, for the largest few.
pub fn arrays(all: &[StackArray]) -> Vec<String> {
    let mut listed: Vec<_> = all.iter().take(LISTED).map(array).collect();
    if all.len() > LISTED {
        listed.push(format!("and {} more", all.len() - LISTED));
    }
    listed
}

fn array(array: &StackArray) -> String {
    let mut words = format!("{} bytes", array.bytes);
    if let Some((name, declared)) = &array.likely_variable {
        words += &format!(", probably `{name}` ({declared})");
    }
    if !array.lines.is_empty() {
        let lines: Vec<_> = array.lines.iter().take(LISTED).map(Place::to_string).collect();
        let more = if array.lines.len() > LISTED { ", …" } else { "" };
        words += &format!(", used at {}{more}", lines.join(", "));
    }
    words
}
