//! Works a plan out from a launch's description, and checks it against the cubin with no GPU.

mod arguments;
mod buffers;
mod recorded;
mod tensor_file;
mod tensor_map;
#[cfg(test)]
mod tests;

use super::plan::{Buffer, Plan};
use super::{Argument, Blob, Formula, Kind, Launch, Signature};
use crate::asm::Kernel;
use crate::asm::cubin::Module;
use crate::asm::kernel::DynamicShared;
use crate::support::diagnostic::{Cause, Diagnostic, Error, Result};
use crate::support::expr::Names;

/// The code of the warning that a launch may not suit its kernel.
const LAUNCH_MISMATCH: &str = "launch-mismatch";

/// A plan, and the parts of local files that it refers to by their hashes.
#[derive(Debug)]
pub struct PlannedLaunch {
    pub plan: Plan,
    pub blobs: Vec<Blob>,
    pub warnings: Vec<Diagnostic>,
}

impl Launch {
    /// An error is a mistake in the description, and points at its line.
    pub fn plan(
        &self,
        names: &Names,
        module: &Module,
        kernel: &Kernel,
        signature: &Signature,
    ) -> Result<PlannedLaunch> {
        let mut planner = Planner { launch: self, names, buffers: vec![], blobs: vec![], diagnostics: vec![] };
        let missing = |key| self.error(self.line, format!("[launch] needs `{key}`: one to three sizes, x first"));
        let grid = planner.dimensions(&self.grid, None)?.ok_or_else(|| missing("grid"))?;
        let block = planner.dimensions(&self.block, kernel.required_block)?.ok_or_else(|| missing("block"))?;
        let mut variables = planner.add_recorded_memory(module)?;
        let parameters = planner.parameters(kernel, signature)?;
        for symbol in self.symbols.iter().filter(|symbol| !matches!(symbol.kind, Kind::Recorded(_))) {
            variables.push(planner.variable(symbol, module)?);
        }
        let plan = Plan {
            grid,
            block,
            cluster: planner.dimensions(&self.cluster, kernel.cluster)?,
            shared_bytes: planner.count_or(&self.shared_bytes, 0)?,
            stack_bytes: self.stack_bytes.as_ref().map(|bytes| planner.count(bytes)).transpose()?,
            cooperative: self.cooperative,
            timeout_s: self.timeout_s,
            flops: planner.amount_of_work(&self.flops)?,
            bytes: planner.amount_of_work(&self.bytes)?,
            parameters,
            variables,
            carveout: self.recording.as_ref().and_then(|stored| stored.recording.carveout),
            buffers: planner.buffers,
        };
        let mut diagnostics = planner.diagnostics;
        if kernel.dynamic_shared == DynamicShared::Used && self.shared_bytes.is_none() {
            let message = "the kernel uses dynamic shared memory, and the launch gives it none; set `shared_bytes`";
            diagnostics.push(Diagnostic::warning(message).with_code(LAUNCH_MISMATCH).at(&self.path, Some(self.line)));
        }
        if diagnostics.iter().any(Diagnostic::is_error) {
            diagnostics.sort_by_key(|diagnostic| !diagnostic.is_error());
            return Err(Error { cause: Cause::Input, diagnostics });
        }
        Ok(PlannedLaunch { plan, blobs: planner.blobs, warnings: diagnostics })
    }
}

/// The state of working out one plan. Buffers and blobs are added as the arguments name them.
struct Planner<'a> {
    launch: &'a Launch,
    names: &'a Names,
    buffers: Vec<Buffer>,
    blobs: Vec<Blob>,
    /// These tell of the arguments that do not suit their parameters, so that all are reported at once.
    diagnostics: Vec<Diagnostic>,
}

impl Planner<'_> {
    fn error(&self, argument: &Argument, message: String) -> Error {
        self.launch.error(argument.line, message)
    }

    fn count(&self, formula: &Formula) -> Result<u64> {
        self.launch.count(formula, self.names)
    }

    fn count_or(&self, formula: &Option<Formula>, default: u64) -> Result<u64> {
        formula.as_ref().map_or(Ok(default), |formula| self.count(formula))
    }

    fn counts(&self, formulas: &[Formula]) -> Result<Vec<u64>> {
        formulas.iter().map(|formula| self.count(formula)).collect()
    }

    /// The sizes as written, or else those that the code itself states.
    fn dimensions(&self, formulas: &[Formula], stated: Option<[u32; 3]>) -> Result<Option<[u64; 3]>> {
        if formulas.is_empty() {
            return Ok(stated.map(|sizes| sizes.map(u64::from)));
        }
        let sizes = self.counts(formulas)?;
        Ok(Some(std::array::from_fn(|axis| sizes.get(axis).copied().unwrap_or(1))))
    }

    /// Zero counts as unknown, since it gives no rate.
    fn amount_of_work(&self, formula: &Option<Formula>) -> Result<Option<f64>> {
        let Some(formula) = formula else { return Ok(None) };
        let amount = self.launch.real(formula, self.names)?;
        Ok(if amount > 0.0 { Some(amount) } else { None })
    }
}
