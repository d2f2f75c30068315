//! The ptxas program.

use super::{Assembler, CUBIN_FILE, Object, PTX_FILE, Unit};
use crate::compile::{Compilation, Invocation, VariantSpec};
use crate::options::{Consumer, Key};
use crate::support::diagnostic::Result;
use crate::support::pool;
use crate::toolchain::Tool;

pub struct Program;

impl Assembler for Program {
    fn refusal(&self, _: &VariantSpec) -> Option<(Key, &'static str)> {
        None
    }

    fn assemble(&self, compilation: Compilation, units: &[Unit]) -> Result<Vec<Object>> {
        let mut args = vec![format!("--gpu-name={}", compilation.spec.arch), "--verbose".into()];
        args.extend(compilation.spec.flags(Consumer::Ptxas));
        args.extend([PTX_FILE, "-o", CUBIN_FILE].map(String::from));
        let one = |unit: &Unit| {
            let (command, ptx) = (Invocation { tool: Tool::Ptxas, args: args.clone() }, unit.ptx.as_bytes());
            compilation.explained(
                unit,
                compilation.object(command, &[ptx], |args| compilation.emit(Tool::Ptxas, args, &[(PTX_FILE, ptx)])),
            )
        };
        pool::map(units, one).into_iter().collect()
    }
}
