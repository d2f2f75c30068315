//! libNVVM as the front end for NVVM IR.

use std::path::Path;

use super::assemble::Unit;
use super::library::{self, nvvm};
use super::{Compilation, FrontEnd, Invocation, failure};
use crate::asm::log;
use crate::options::{self, Consumer, Key, Settings};
use crate::support::cache::CacheKey;
use crate::support::diagnostic::{Diagnostic, Result};
use crate::toolchain::Tool;

/// From this target on, libNVVM is built on an LLVM that reads today's IR.
const MODERN_IR_FROM: u32 = 100;
/// libNVVM takes a module without this metadata for one of version 1.0, and refuses it.
const VERSION: &str = "!nvvmir.version";

impl Compilation<'_> {
    pub(super) fn nvvm_ir(self) -> Result<Unit> {
        let spec = self.spec;
        let (path, settings) = (&spec.input.source, &spec.settings);
        options::check(settings, Some(Consumer::Nvvm), spec.toolchain.release, spec.arch)?;
        let mut module = spec.snapshot.main_text(path)?.to_vec();
        let states_version =
            module.split(|&byte| byte == b'\n').any(|line| line.trim_ascii().starts_with(VERSION.as_bytes()));
        let mut note = None;
        if !states_version {
            // No module numbers its metadata this high.
            module.extend(format!("\n{VERSION} = !{{!1000000000}}\n!1000000000 = !{{i32 2, i32 0}}\n").bytes());
            let message = format!("this module has no `{VERSION}`, so it is taken for NVVM IR 2.0");
            note = Some(Diagnostic::note(message).with_code("ir-version").at(path, None));
        }
        let error = match self.nvvm(path, &module, settings) {
            Ok(mut unit) => {
                unit.diagnostics.extend(note);
                return Ok(unit);
            }
            Err(error) => error,
        };
        if error.message().contains("incompatible with current version") {
            let message = format!("libNVVM takes only a module whose `{VERSION}` is `!{{i32 2, i32 0}}`");
            return Err(error.with(Diagnostic::note(message).with_code("ir-version")));
        }
        let has_opaque_pointers = module.split(|byte| !byte.is_ascii_alphanumeric()).any(|word| word == b"ptr");
        if has_opaque_pointers && spec.arch.number < MODERN_IR_FROM && error.message() == "expected type" {
            return Err(error.with(Diagnostic::note(format!(
                "below sm_{MODERN_IR_FROM} libNVVM reads the IR of LLVM 7, which has `float*` where later ones have `ptr`"
            ))));
        }
        Err(error)
    }

    /// Compiles `module`, which messages call `path`.
    pub(super) fn nvvm(self, path: &Path, module: &[u8], settings: &Settings) -> Result<Unit> {
        let (toolchain, compiler) = (&self.spec.toolchain, self.compiler);
        let mut args = vec![format!("-arch={}", self.spec.virtual_arch.virtual_name())];
        args.extend_from_slice(toolchain.prepended(Tool::Nvvm));
        args.extend(options::flags(settings, Consumer::Nvvm));
        let with_libdevice = settings.is_on(&Key::LINK_LIBDEVICE);
        let libdevice = with_libdevice.then(|| toolchain.identity(Tool::Libdevice)).transpose()?;
        let call = nvvm::Call {
            library: toolchain.path(Tool::Nvvm)?.into(),
            name: path.to_string_lossy().into(),
            module: module.to_vec().into(),
            libdevice: if with_libdevice { Some(toolchain.path(Tool::Libdevice)?.into()) } else { None },
            options: args.clone(),
        };
        let key = CacheKey::new("ptx", &(toolchain.identity(Tool::Nvvm)?, libdevice, &call));
        let run = || library::run(call, toolchain, compiler.limits, self.cancel);
        let done = compiler.cache.get_or_make(key, self.cancel, |_| true, run)?;
        let diagnostics = log::diagnostics(&done.log);
        let Some(ptx) = done.ptx else { return Err(failure(Tool::Nvvm, diagnostics, &done.log).at(path, None)) };
        let command = Some(Invocation { tool: Tool::Nvvm, args });
        Ok(Unit { front_end: Some(FrontEnd::Nvvm), diagnostics, command, ..Unit::new(path.into(), ptx) })
    }
}
