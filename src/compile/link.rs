//! From relocatable objects to code that can be launched.

use std::collections::HashMap;
use std::path::Path;

use super::assemble::{CUBIN_FILE, Emitted, Object, Unit};
use super::library::{self, nvjitlink, nvjitlink::Kind};
use super::outline::Program;
use super::{Compilation, Invocation, Language, failure};
use crate::asm::{Kernel, log};
use crate::support::diagnostic::{Error, Result};
use crate::support::files;
use crate::support::release::Release;
use crate::toolchain::Tool;

pub fn is_cubin(path: &Path) -> bool {
    Language::of(path) == Ok(Language::Cubin)
}

/// Whether a kernel launches kernels, or calls CUDA's API in another way.
pub fn calls_device_runtime(units: &[Unit]) -> bool {
    let externs = Program::new(units.iter().map(|unit| unit.ptx.as_str())).externs();
    externs.iter().any(|name| name.trim_start_matches('_').starts_with("cuda"))
}

impl Compilation<'_> {
    /// Links with nvlink, or with nvJitLink in a toolchain that lacks it, as the wheels of CUDA 12 do.
    pub(super) fn link(self, objects: &[Object], with_runtime: bool) -> Result<Object> {
        let (settings, toolchain) = (&self.spec.settings, &self.spec.toolchain);
        let cubins = objects.iter().map(|object| object.emitted.cubin.as_slice());
        let debug = (settings.is_on("debug") && !settings.is_on("debug_optimize")).then(|| "-g".to_owned());
        let preserve = settings.is_on("ptxas.preserve_relocations");
        if !toolchain.has(Tool::Nvlink) && toolchain.has(Tool::Nvjitlink) {
            return match preserve {
                true => Err(Error::input("ptxas.preserve_relocations = true: this needs nvlink, which CUDA 13 has")),
                false => self.nvjitlink(
                    debug.into_iter().collect(),
                    cubins.map(|c| (Kind::Cubin, c)).collect(),
                    with_runtime,
                ),
            };
        }
        let names: Vec<_> = (1..=objects.len()).map(|n| format!("source{n}.cubin")).collect();
        let mut files: Vec<_> = names.iter().map(String::as_str).zip(cubins).collect();
        let runtime = self.device_runtime(with_runtime)?;
        files.extend(runtime.as_deref().map(|bytes| ("libcudadevrt.a", bytes)));

        let mut args = vec![format!("--arch={}", self.spec.arch)];
        args.extend_from_slice(toolchain.prepended(Tool::Nvlink));
        args.extend(debug.into_iter().chain(preserve.then(|| "--preserve-relocs".into())));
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
        let inputs: Vec<_> = inputs.into_iter().chain(runtime.as_deref().map(|bytes| (Kind::Library, bytes))).collect();
        let mut args = vec![format!("-arch={}", self.spec.arch)];
        // A hit in its own cache has no figures in the log.
        args.extend((toolchain.release >= Release::new(12, 5)).then(|| "-no-cache".into()));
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
        wanted.then(|| files::read(self.spec.toolchain.path(Tool::Cudadevrt)?)).transpose()
    }
}

/// Gives each kernel the spills of all that it calls. For relocatable code a log lists each function once, by itself.
pub fn count_spills(kernels: &mut [Kernel], units: &[Unit], logs: &[&str]) {
    let mut own = HashMap::new();
    for part in logs.iter().flat_map(|log| log.split("Function properties for ").skip(1)) {
        let mut lines = part.lines();
        let (name, figures) = (lines.next().unwrap_or_default().trim(), lines.next().unwrap_or_default());
        let figure = |label| figures.split(',').find_map(|part| part.trim().strip_suffix(label)?.parse::<u32>().ok());
        own.extend(figure(" bytes spill stores").zip(figure(" bytes spill loads")).map(|spills| (name, spills)));
    }
    let any_spills = own.values().any(|&spills| spills != (0, 0));
    let program = Program::new(units.iter().filter(|_| any_spills).map(|unit| unit.ptx.as_str()));
    for kernel in kernels {
        let spills = program.reachable(&kernel.symbol).into_iter().filter_map(|name| own.get(name).copied());
        let total = spills.reduce(|a, b| (a.0.saturating_add(b.0), a.1.saturating_add(b.1)));
        (kernel.spill_stores, kernel.spill_loads) = total.unzip();
    }
}
