//! From PTX to a cubin and its kernels' figures.

use serde::{Deserialize, Serialize};

use super::{Build, Compiler, Invocation, Language, Request, failure};
use crate::asm::cubin::{self, Module};
use crate::asm::log;
use crate::diagnostic::{Diagnostic, Error, Result};
use crate::options::{self, Consumer};
use crate::process::{self, Cancel, scratch};
use crate::store::Key;
use crate::toolchain::Tool;

const PTX_FILE: &str = "kernel.ptx";
const CUBIN_FILE: &str = "kernel.cubin";

#[derive(Serialize, Deserialize)]
struct Assembled {
    #[serde(with = "serde_bytes")]
    cubin: Vec<u8>,
    module: Module,
    diagnostics: Vec<Diagnostic>,
}

impl Assembled {
    fn new(cubin: Vec<u8>, log: &str) -> Result<Self> {
        let mut module = cubin::parse(&cubin)?;
        let spills = log::spills(log);
        for kernel in &mut module.kernels {
            (kernel.spill_stores, kernel.spill_loads) = spills.get(&kernel.symbol).copied().unzip();
        }
        Ok(Self { cubin, module, diagnostics: log::diagnostics(log) })
    }
}

impl Compiler {
    pub(super) fn assemble(&self, request: &Request, ptx: &str, cancel: &Cancel) -> Result<Build> {
        let Request { input, settings, arch, toolchain, .. } = request;
        let mut args = vec![format!("--gpu-name={arch}"), "--verbose".into()];
        args.extend(options::flags(settings, Consumer::Ptxas));
        args.extend([PTX_FILE, "-o", CUBIN_FILE].map(String::from));
        let key = Key::new("cubin", &(toolchain.identity(Tool::Ptxas)?, &args, ptx));
        let made = self.store.get_or_make(
            key,
            cancel,
            |_| true,
            || {
                let work = scratch::folder()?;
                scratch::write(&work.path().join(PTX_FILE), ptx)?;
                let output =
                    process::run(toolchain.command(Tool::Ptxas)?.args(&args).current_dir(&work), self.limits, cancel);
                let output = output.map_err(|stop| stop.into_error("ptxas", self.limits))?;
                let log = output.log();
                match std::fs::read(work.path().join(CUBIN_FILE)) {
                    Ok(cubin) if output.success => Assembled::new(cubin, &log),
                    _ => Err(failure(Tool::Ptxas, log::diagnostics(&log), &log)),
                }
            },
        );
        let placed = |diagnostics: Vec<Diagnostic>| {
            let place = |d: Diagnostic| match (d.file.as_deref(), d.line) {
                (Some(PTX_FILE), line) if input.language == Language::Ptx => d.at(&input.source, line),
                (Some(PTX_FILE), Some(line)) => {
                    let context = ptx
                        .lines()
                        .nth((line as usize).saturating_sub(1))
                        .map(|text| format!("  PTX line {line}: {}", text.trim()));
                    Diagnostic { file: None, line: None, context: context.into_iter().collect(), ..d }
                }
                _ => d,
            };
            diagnostics.into_iter().map(place).collect()
        };
        let Assembled { cubin, module, diagnostics } =
            made.map_err(|e| Error { diagnostics: placed(e.diagnostics), ..e })?;
        Ok(Build {
            ptx: Some(ptx.into()),
            diagnostics: placed(diagnostics),
            commands: vec![Invocation { tool: Tool::Ptxas, args }],
            ..Build::new(request, cubin, module)
        })
    }
}
