//! From relocatable objects to code that can be launched.

use std::path::Path;

use super::assemble::{CUBIN_FILE, Emitted, Object, Unit, call_graph};
use super::library::{self, nvjitlink, nvjitlink::Kind};
use super::{Compilation, Invocation, SourceLanguage, failure};
use crate::asm::log;
use crate::options::Key;
use crate::support::diagnostic::{Error, Result};
use crate::support::files;
use crate::support::release::Release;
use crate::toolchain::Tool;

pub fn is_cubin(path: &Path) -> bool {
    SourceLanguage::of(path) == Ok(SourceLanguage::Binary)
}

/// What a linker is told to call the input with this index.
pub fn object_name(index: usize) -> String {
    format!("source{}.cubin", index + 1)
}

/// Whether a kernel launches kernels, or calls CUDA's API in another way.
pub fn calls_device_runtime(units: &[Unit]) -> bool {
    call_graph(units).externs("cuda").iter().any(|name| name.trim_start_matches('_').starts_with("cuda"))
}

impl Compilation<'_> {
    /// Links with nvlink, or with nvJitLink in a toolchain that lacks it, as the wheels of CUDA 12 do.
    pub(super) fn link(self, objects: &[Object], with_runtime: bool) -> Result<Object> {
        let (settings, toolchain) = (&self.spec.settings, &self.spec.toolchain);
        let cubins = objects.iter().map(|object| object.emitted.cubin.as_slice());
        let mut flags = Vec::new();
        if settings.is_on(&Key::DEBUG) && !settings.is_on(&Key::DEBUG_OPTIMIZE) {
            flags.push("-g".to_owned());
        }
        let preserves_relocations = settings.is_on(&Key::PTXAS_PRESERVE_RELOCATIONS);
        if !toolchain.has(Tool::Nvlink) && toolchain.has(Tool::Nvjitlink) {
            if preserves_relocations {
                return Err(Error::input("ptxas.preserve_relocations = true: this needs nvlink, which CUDA 13 has"));
            }
            return self.nvjitlink(flags, cubins.map(|cubin| (Kind::Cubin, cubin)).collect(), with_runtime);
        }
        if preserves_relocations {
            flags.push("--preserve-relocs".into());
        }
        let names: Vec<_> = (0..objects.len()).map(object_name).collect();
        let mut files: Vec<_> = names.iter().map(String::as_str).zip(cubins).collect();
        let runtime = self.device_runtime(with_runtime)?;
        if let Some(runtime) = &runtime {
            files.push(("libcudadevrt.a", runtime));
        }

        let mut args = vec![format!("--arch={}", self.spec.arch)];
        args.extend_from_slice(toolchain.prepended(Tool::Nvlink));
        args.extend(flags);
        args.extend(files.iter().map(|(name, _)| *name).chain(["-o", CUBIN_FILE]).map(String::from));
        let inputs: Vec<_> = files.iter().map(|(_, bytes)| *bytes).collect();
        self.object(Invocation { tool: Tool::Nvlink, args }, &inputs, |args| self.emit(Tool::Nvlink, args, &files))
    }

    pub(super) fn nvjitlink(
        self,
        flags: Vec<String>,
        inputs: Vec<(Kind, &[u8])>,
        with_runtime: bool,
    ) -> Result<Object> {
        let toolchain = &self.spec.toolchain;
        let runtime = self.device_runtime(with_runtime)?;
        let mut inputs = inputs;
        if let Some(runtime) = &runtime {
            inputs.push((Kind::Library, runtime));
        }
        let mut args = vec![format!("-arch={}", self.spec.arch)];
        // A hit in its own cache has no figures in the log.
        if toolchain.release >= Release::new(12, 5) {
            args.push("-no-cache".into());
        }
        args.extend(toolchain.prepended(Tool::Nvjitlink).iter().cloned().chain(flags));
        let bytes: Vec<_> = inputs.iter().map(|(_, bytes)| *bytes).collect();
        self.object(Invocation { tool: Tool::Nvjitlink, args }, &bytes, |args| {
            let call = nvjitlink::Call {
                library: toolchain.path(Tool::Nvjitlink)?.into(),
                options: args.into(),
                inputs: inputs.iter().map(|(kind, bytes)| (*kind, bytes.to_vec().into())).collect(),
            };
            let nvjitlink::Done { cubin, log } = library::run(call, toolchain, self.compiler.limits, self.cancel)?;
            match cubin {
                Some(cubin) => Ok(Emitted { cubin: cubin.into_vec(), log }),
                None => Err(failure(Tool::Nvjitlink, log::diagnostics(&log), &log)),
            }
        })
    }

    fn device_runtime(self, wanted: bool) -> Result<Option<Vec<u8>>> {
        if !wanted {
            return Ok(None);
        }
        files::read(self.spec.toolchain.path(Tool::Cudadevrt)?).map(Some)
    }
}
