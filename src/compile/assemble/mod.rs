//! From PTX to machine code, through the assembler that the settings name.

mod nvjitlink;
mod nvrtc;
mod ptxas;

use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::named_files::NamedFiles;
use super::{Compilation, FrontEnd, Invocation, SourceLanguage, VariantSpec, failure, run_program, shared_spills};
use crate::asm::cubin::{self, Module};
use crate::asm::log;
use crate::asm::ptx::CallGraph;
use crate::options::{AssemblerChoice, Consumer, Key, Settings};
use crate::source::dialect::Difference;
use crate::support::cache::CacheKey;
use crate::support::diagnostic::{Diagnostic, Error, Result};
use crate::support::hash::ContentHash;
use crate::support::process::scratch;
use crate::toolchain::Tool;
pub use nvrtc::{passed_on as nvrtc_assembler_options, target_flags as nvrtc_target_flags};

pub const PTX_FILE: &str = "kernel.ptx";
pub const CUBIN_FILE: &str = "kernel.cubin";

pub trait Assembler: Sync {
    /// The setting that it cannot honour and why, if there is one.
    fn refusal(&self, spec: &VariantSpec) -> Option<(Key, &'static str)>;

    /// The machine code of `units`, as one object or as several to be linked.
    fn assemble(&self, compilation: Compilation, units: &[Unit]) -> Result<Vec<Object>>;
}

/// The assembler of `spec`, which honours all its settings.
pub fn choose(spec: &VariantSpec) -> Result<&'static dyn Assembler> {
    let settings = &spec.settings;
    // A front end that stops at PTX would drop these without a word.
    for (consumer, key) in [(Consumer::Nvcc, "raw.nvcc"), (Consumer::Nvrtc, "raw.nvrtc")] {
        let for_ptxas = |flag: &String| flag.starts_with("-Xptxas") || flag.starts_with("--ptxas-options");
        if let Some(flag) = spec.flags(consumer).into_iter().find(for_ptxas) {
            return Err(Error::input(format!(
                "{key}: `{flag}` would not reach the assembler; its flags go in raw.ptxas"
            )));
        }
    }
    shared_spills::check(spec)?;
    let assembler: &dyn Assembler = match settings.assembler() {
        AssemblerChoice::Ptxas => &ptxas::Program,
        AssemblerChoice::Nvrtc => &nvrtc::BuiltIn,
        AssemblerChoice::Nvjitlink => &nvjitlink::Library,
    };
    let Some((key, why)) = assembler.refusal(spec) else { return Ok(assembler) };
    let value = settings.value(&key).map(|value| value.to_string()).unwrap_or_default();
    Err(Error::input(format!("{key} = {value}: {why}; set assembler=ptxas")))
}

/// Whether NVRTC is to go on from PTX to a cubin.
pub fn is_built_in(settings: &Settings) -> bool {
    settings.assembler() == AssemblerChoice::Nvrtc
}

/// The PTX of one source.
pub struct Unit {
    pub source: PathBuf,
    /// `None` where the source is that PTX, or holds it.
    pub front_end: Option<FrontEnd>,
    pub ptx: String,
    /// What NVRTC's own assembler made of it.
    pub emitted: Option<Emitted>,
    pub instance: Option<String>,
    pub diagnostics: Vec<Diagnostic>,
    pub command: Option<Invocation>,
    /// The user's headers that it was made of.
    pub headers: Vec<PathBuf>,
    /// Where NVRTC made it, this is what would mean something else under nvcc.
    pub difference: Option<Difference>,
    /// How long nvcc took when it made this.
    pub front_end_time: Duration,
}

impl Unit {
    /// Whether the user has this PTX as a file, which a front end's and a binary's are not.
    pub fn is_users_ptx(&self) -> bool {
        SourceLanguage::of(&self.source) == Ok(SourceLanguage::Ptx)
    }

    /// The same unit with other text, which an assembler has yet to read.
    pub fn with_ptx(&self, ptx: String) -> Self {
        Self {
            front_end: self.front_end,
            instance: self.instance.clone(),
            diagnostics: self.diagnostics.clone(),
            command: self.command.clone(),
            front_end_time: self.front_end_time,
            ..Self::new(self.source.clone(), ptx)
        }
    }

    pub fn new(source: PathBuf, ptx: String) -> Self {
        Self {
            source,
            front_end: None,
            ptx,
            emitted: None,
            instance: None,
            diagnostics: vec![],
            command: None,
            headers: vec![],
            difference: None,
            front_end_time: Duration::ZERO,
        }
    }
}

pub fn call_graph(units: &[Unit]) -> CallGraph<'_> {
    CallGraph::new(units.iter().map(|unit| unit.ptx.as_str()))
}

/// A cubin as a tool hands it over.
#[derive(Clone, Serialize, Deserialize)]
pub struct Emitted {
    #[serde(with = "serde_bytes")]
    pub cubin: Vec<u8>,
    pub log: String,
}

/// A cubin with what has been read from it and from its log.
#[derive(Clone, Serialize, Deserialize)]
pub struct Object {
    pub emitted: Emitted,
    pub module: Module,
    pub diagnostics: Vec<Diagnostic>,
    pub command: Option<Invocation>,
}

impl Object {
    pub fn new(emitted: Emitted, command: Option<Invocation>) -> Result<Self> {
        let module = cubin::parse(&emitted.cubin)?;
        let diagnostics = if command.is_some() { log::diagnostics(&emitted.log) } else { vec![] };
        Ok(Self { emitted, module, diagnostics, command })
    }
}

impl Compilation<'_> {
    /// The object that `run` makes of `inputs` with the command's arguments, unless the cache has it.
    pub(super) fn object(
        self,
        command: Invocation,
        inputs: &[&[u8]],
        run: impl FnOnce(&[String]) -> Result<Emitted>,
    ) -> Result<Object> {
        let inputs: Vec<_> = inputs.iter().map(|bytes| ContentHash::of_bytes(bytes)).collect();
        let named = NamedFiles::of(&command.args, &self.spec.snapshot);
        let key = CacheKey::new("cubin", &(self.spec.toolchain.identity(command.tool)?, &command.args, inputs, &named));
        let make = || {
            let emitted = run(&command.args)?;
            named.refuse_edits(&self.spec.snapshot)?;
            Object::new(emitted, Some(command.clone()))
        };
        self.compiler.cache.get_or_make(key, self.cancel, |_| true, make)
    }

    /// Runs a program that reads these files and writes [`CUBIN_FILE`].
    pub(super) fn emit(self, tool: Tool, args: &[String], files: &[(&str, &[u8])]) -> Result<Emitted> {
        let work = scratch::folder()?;
        for (name, bytes) in files {
            scratch::write(&work.path().join(name), bytes)?;
        }
        let mut command = self.spec.toolchain.command(tool)?;
        let output = run_program(tool, command.args(args).current_dir(&work), self.compiler.limits, self.cancel)?;
        let log = output.log();
        match std::fs::read(work.path().join(CUBIN_FILE)) {
            Ok(cubin) if output.success => Ok(Emitted { cubin, log }),
            _ => Err(failure(tool, log::diagnostics(&log), &log)),
        }
    }
}
