//! libNVVM as the front end for NVVM IR.

use std::path::Path;

use super::assemble::Unit;
use super::library::{self, nvvm};
use super::{FrontEnd, Invocation, Job, failure};
use crate::asm::log;
use crate::options::{self, Consumer, Settings};
use crate::support::cache::Key;
use crate::support::diagnostic::{Diagnostic, Result};
use crate::toolchain::Tool;

/// From this target on, libNVVM is built on an LLVM that reads today's IR.
const MODERN_IR_FROM: u32 = 100;

impl Job<'_> {
    pub(super) fn nvvm_ir(self) -> Result<Unit> {
        let request = self.request;
        let (path, settings) = (&request.input.source, &request.settings);
        options::check(settings, Some(Consumer::Nvvm), request.toolchain.release, request.arch)?;
        let module = request.snapshot.main_text(path)?;
        let error = match self.nvvm(path, &module, settings) {
            Ok(unit) => return Ok(unit),
            Err(error) => error,
        };
        let has_opaque_pointers = module.split(|byte| !byte.is_ascii_alphanumeric()).any(|word| word == b"ptr");
        if has_opaque_pointers && request.arch.number < MODERN_IR_FROM && error.message() == "expected type" {
            return Err(error.with(Diagnostic::note(format!(
                "below sm_{MODERN_IR_FROM} libNVVM reads the IR of LLVM 7, which has `float*` where later ones have `ptr`"
            ))));
        }
        Err(error)
    }

    /// Compiles `module`, which messages call `path`.
    pub(super) fn nvvm(self, path: &Path, module: &[u8], settings: &Settings) -> Result<Unit> {
        let (toolchain, compiler) = (&self.request.toolchain, self.compiler);
        let mut args = vec![format!("-arch={}", self.request.arch.virtual_name())];
        args.extend_from_slice(toolchain.prepended(Tool::Nvvm));
        args.extend(options::flags(settings, Consumer::Nvvm));
        let with_libdevice = settings.is_on("link_libdevice");
        let libdevice = with_libdevice.then(|| toolchain.identity(Tool::Libdevice)).transpose()?;
        let job = nvvm::Job {
            library: toolchain.path(Tool::Nvvm)?.into(),
            name: path.to_string_lossy().into(),
            module: module.to_vec().into(),
            libdevice: if with_libdevice { Some(toolchain.path(Tool::Libdevice)?.into()) } else { None },
            options: args.clone(),
        };
        let key = Key::new("ptx", &(toolchain.identity(Tool::Nvvm)?, libdevice, &job));
        let run = || library::run(job, toolchain, compiler.limits, self.cancel);
        let done = compiler.cache.get_or_make(key, self.cancel, |_| true, run)?;
        let diagnostics = log::diagnostics(&done.log);
        let Some(ptx) = done.ptx else { return Err(failure(Tool::Nvvm, diagnostics, &done.log).at(path, None)) };
        let command = Some(Invocation { tool: Tool::Nvvm, args });
        Ok(Unit { front_end: Some(FrontEnd::Nvvm), diagnostics, command, ..Unit::new(path.into(), ptx) })
    }
}
