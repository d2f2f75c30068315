//! nvcc as a front end, stopped at PTX.

mod dependencies;
mod flags;
mod host_code;
mod host_compiler;
mod preview;
mod pytorch;
mod stage;
mod typed;

use std::collections::BTreeSet;
use std::path::PathBuf;

use super::{INSTANCE_FILE, Prepared, Run};
use crate::asm::ptx;
use crate::compile::assemble::Unit;
use crate::compile::named_files::NamedFiles;
use crate::compile::{Compilation, Extent, FrontEnd, VariantSpec, libdevice, run_program};
use crate::options::{self, Consumer};
use crate::source::tree::Tree;
use crate::support::diagnostic::{Error, Result};
use crate::support::files;
use crate::support::release::Release;
use crate::toolchain::Tool;
pub use dependencies::prerequisites;
pub(super) use flags::Flags;
use host_compiler::HostCompiler;
pub use preview::{NameHashes, PREVIEW, Preview};
use stage::{NvccInput, Stage};

/// A variable that points at the instantiated kernel, and so names it in the PTX.
const INSTANCE_MARK: &str = "warpdial_instance";

impl Compilation<'_> {
    pub(super) fn nvcc(self) -> Result<Unit> {
        let mut prepared = self.prepare(FrontEnd::Nvcc)?;
        if let Some(error) = &prepared.tree.refused {
            return Err(error.clone());
        }
        let args = command_as_typed(&prepared.spec)?;
        // Whatever stops a preview, the whole file follows, and reports it if it meets it too.
        if let Extent::Preview(preview) = &self.spec.extent
            && let Ok(Some((prepared, run))) = self.preview(preview, &prepared)
        {
            return prepared.into_unit(FrontEnd::Nvcc, args, run);
        }
        let run = self.run_nvcc(&mut prepared)?;
        prepared.into_unit(FrontEnd::Nvcc, args, run)
    }

    /// The last of as many runs as it takes to leave out the host code that cannot compile here.
    fn run_nvcc(self, prepared: &mut Prepared) -> Result<Run> {
        let stand_ins = pytorch::stand_ins(&prepared.tree);
        let attempt = |prepared: &Prepared| self.attempt_nvcc(prepared, &stand_ins);
        if !stand_ins.is_empty() {
            return pytorch::compile(prepared, attempt);
        }
        let run = attempt(prepared)?;
        if host_code::uses_retired_api(&run) { host_code::prune(prepared, run, attempt) } else { Ok(run) }
    }

    /// One run on the files as they are, with no host code left out.
    pub(super) fn nvcc_once(self, prepared: &Prepared) -> Result<Run> {
        self.attempt_nvcc(prepared, &pytorch::stand_ins(&prepared.tree))
    }

    fn attempt_nvcc(self, prepared: &Prepared, stand_ins: &[(String, Vec<u8>)]) -> Result<Run> {
        let spec = &prepared.spec;
        let flags = Flags::new(spec)?;
        let input = input(prepared, &flags, stand_ins);
        let named = NamedFiles::of(&input.options, &spec.snapshot);
        let host = HostCompiler::of(spec, &flags);
        self.run_cached(Tool::Nvcc, &(&input, &named, &host), prepared, |tree| {
            let stage = Stage::new(tree, &input)?;
            let mut nvcc = spec.toolchain.command(Tool::Nvcc)?;
            // Its temporary files are named on the shell's command line too.
            nvcc.current_dir(stage.path()).env("TMPDIR", ".").args(&input.options).args(&stage.args);
            host.hand_to(&mut nvcc);
            let started = files::now();
            let output = run_program(Tool::Nvcc, &mut nvcc, prepared.limits, self.cancel)?;
            named.refuse_edits(&spec.snapshot)?;

            let log = stage.unstaged(&output.log());
            host.check(&log)?;
            let ptx = if output.success { stage.read(stage::PTX) } else { None };
            let mut run = Run::new(Tool::Nvcc, ptx.map(|ptx| stage.unstaged(&ptx)), &log, prepared.limits)?;
            run.time = output.time;
            if spec.instantiate().is_some() {
                run.instance = run.ptx.as_mut().and_then(take_instance);
            }
            if let Some(rule) = stage.read(stage::RULE) {
                let read = headers_read(&rule, &stage, tree)?;
                run.dependencies =
                    Some(dependencies::beyond_tree(&spec.snapshot, tree, &read, &flags.folders, started));
            }
            Ok(run)
        })
    }
}

fn input(prepared: &Prepared, flags: &Flags, stand_ins: &[(String, Vec<u8>)]) -> NvccInput {
    let spec = &prepared.spec;
    let mut options = options(spec, option_flags(spec, flags));
    // This stops nvcc's own check by ptxas, which takes time and calls every register cap too big.
    options.push("-Xptxas=--version".into());

    let mut tail = libdevice::forwarders(&spec.settings) + "\n";
    if let Some(kernel) = spec.instantiate() {
        tail += &format!("#line 1 \"{INSTANCE_FILE}\"\n");
        tail += &format!("extern \"C\" {{ __device__ void* {INSTANCE_MARK} = (void*)&{kernel}; }}\n");
    }
    NvccInput {
        options,
        macros: flags.macros.clone(),
        folders: flags.folders.iter().cloned().chain(spec.toolchain.libraries.clone()).map(Into::into).collect(),
        first: flags.first.iter().map(Into::into).collect(),
        stand_ins: stand_ins.to_vec(),
        head: prepared.head,
        tail,
    }
}

/// The flags for nvcc itself: those of the typed options, and the raw ones that are not for the preprocessor.
fn option_flags(spec: &VariantSpec, flags: &Flags) -> Vec<String> {
    let typed = spec.settings.filtered(|key, _| key.spec().is_some());
    let own = [options::flags(&typed, Consumer::Nvcc), flags.raw.clone()].concat();
    spec.default_standard(Consumer::Nvcc, &own).into_iter().chain(own).collect()
}

/// nvcc's arguments as the user would give them, which is how they are shown. A path that nvcc would hand to its
/// shell as a command is left out, as someone may paste them.
fn command_as_typed(spec: &VariantSpec) -> Result<Vec<String>> {
    let mut args = options(spec, typed::flags(spec)?.into_iter().flatten().collect());
    args.extend(typed::source(&spec.input.source));
    Ok(args)
}

fn options(spec: &VariantSpec, flags: Vec<String>) -> Vec<String> {
    let target = format!("--gpu-architecture={}", spec.virtual_arch.virtual_name());
    let mut args = vec!["--ptx".into(), "-x".into(), "cu".into(), target];
    args.extend(flags);
    if spec.toolchain.release >= Release::new(12, 9) {
        args.push("--frandom-seed=1".into());
    }
    args
}

/// Removes the mark, which would count as the module's data, and gives the symbol that it pointed at.
fn take_instance(text: &mut String) -> Option<String> {
    let mark = ptx::find(text, INSTANCE_MARK)?;
    let (symbol, span) = (mark.pointee()?.to_owned(), mark.span);
    let line_break = usize::from(text[span.end..].starts_with('\n'));
    text.replace_range(span.start..span.end + line_break, "");
    Some(symbol)
}

/// The files that the make `rule` lists, by the user's own paths.
fn headers_read(rule: &str, stage: &Stage, tree: &Tree) -> Result<BTreeSet<PathBuf>> {
    let mut read = BTreeSet::new();
    for listed in dependencies::prerequisites(rule) {
        let Some((path, through_mirror)) = stage.real(&listed) else { continue };
        // An absolute `#include` leads past the mirror, to the text on disk. A byte-order mark there does no harm.
        if !through_mirror
            && let Some(file) = tree.files.iter().find(|file| file.in_memory && file.path == path)
            && !files::read(&path).is_ok_and(|saved| saved.ends_with(&file.text))
        {
            return Err(Error::input(format!(
                "{} is included by its absolute path, so it cannot be changed in memory for nvcc; include it through -I",
                files::short(&path)
            )));
        }
        read.insert(path);
    }
    Ok(read)
}
