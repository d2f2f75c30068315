//! The ptxas program.

use super::{Assembler, CUBIN_FILE, Object, PTX_FILE, Unit};
use crate::compile::{Invocation, Job, Request};
use crate::options::Consumer;
use crate::support::diagnostic::Result;
use crate::support::pool;
use crate::toolchain::Tool;

pub struct Program;

impl Assembler for Program {
    fn refusal(&self, _: &Request) -> Option<(&'static str, &'static str)> {
        None
    }

    fn assemble(&self, job: Job, units: &[Unit]) -> Result<Vec<Object>> {
        let mut args = vec![format!("--gpu-name={}", job.request.arch), "--verbose".into()];
        args.extend(job.request.flags(Consumer::Ptxas));
        args.extend([PTX_FILE, "-o", CUBIN_FILE].map(String::from));
        let one = |unit: &Unit| {
            let (command, ptx) = (Invocation { tool: Tool::Ptxas, args: args.clone() }, unit.ptx.as_bytes());
            job.explained(unit, job.object(command, &[ptx], |args| job.emit(Tool::Ptxas, args, &[(PTX_FILE, ptx)])))
        };
        pool::map(units, one).into_iter().collect()
    }
}
