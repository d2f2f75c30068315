//! libNVVM as the front end for NVVM IR.

use std::path::Path;

use super::assemble::Unit;
use super::library::{self, nvvm};
use super::{FrontEnd, Invocation, Job, failure};
use crate::asm::log;
use crate::options::{self, Consumer, Settings};
use crate::source;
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
        let module = source::read(path)?;
        let has_opaque_pointers = || module.split(|byte| !byte.is_ascii_alphanumeric()).any(|word| word == b"ptr");
        self.nvvm(path, &module, settings).map_err(|error| {
            match request.arch.number < MODERN_IR_FROM && error.message() == "expected type" && has_opaque_pointers() {
                true => error.with(Diagnostic::note(format!(
                    "below sm_{MODERN_IR_FROM} libNVVM reads the IR of LLVM 7, which has `float*` where later ones have `ptr`"
                ))),
                false => error,
            }
        })
    }

    /// Compiles `module`, which messages call `path`.
    pub(super) fn nvvm(self, path: &Path, module: &[u8], settings: &Settings) -> Result<Unit> {
        let (toolchain, compiler) = (&self.request.toolchain, self.compiler);
        let mut args = vec![format!("-arch={}", self.request.arch.virtual_name())];
        args.extend_from_slice(toolchain.prepended(Tool::Nvvm));
        args.extend(options::flags(settings, Consumer::Nvvm));
        let with_libdevice = settings.is_on("link_libdevice");
        let libdevice = with_libdevice.then(|| toolchain.identity(Tool::Libdevice)).transpose()?;
        let inputs = (toolchain.identity(Tool::Nvvm)?, libdevice, &args, path, blake3::hash(module).to_string());
        let run = || {
            let job = nvvm::Job {
                library: toolchain.path(Tool::Nvvm)?.into(),
                name: path.to_string_lossy().into(),
                module: module.to_vec().into(),
                libdevice: with_libdevice.then(|| toolchain.path(Tool::Libdevice).map(Into::into)).transpose()?,
                options: args.clone(),
            };
            library::run(job, toolchain, compiler.limits, self.cancel)
        };
        let done = compiler.cache.get_or_make(Key::new("ptx", &inputs), self.cancel, |_| true, run)?;
        let diagnostics = log::diagnostics(&done.log);
        let Some(ptx) = done.ptx else { return Err(failure(Tool::Nvvm, diagnostics, &done.log).at(path, None)) };
        let command = Some(Invocation { tool: Tool::Nvvm, args });
        Ok(Unit { front_end: Some(FrontEnd::Nvvm), diagnostics, command, ..Unit::new(path.into(), ptx) })
    }
}
