//! From a source and its settings to PTX, a cubin and SASS. Each run of a tool is cached by what the tool is handed.

mod assemble;
mod audit;
mod binary;
mod disassemble;
mod explain;
mod extent;
mod figures;
mod front;
mod libdevice;
mod library;
mod link;
mod named_files;
mod nvvm;
mod program;
pub mod shared_spills;
mod spec;

use std::collections::HashSet;
use std::path::PathBuf;
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::asm::Kernel;
use crate::asm::cubin::Module;
use crate::asm::{names, ptx};
pub use crate::source::overrides::{OVERRIDE, OVERRIDE_HIDDEN};
use crate::support::arch::Arch;
use crate::support::cache::Cache;
use crate::support::diagnostic::{Cause, Diagnostic, Error, Result};
use crate::support::pool;
use crate::support::process::{self, Cancel, Limits};
use crate::support::{files, text};
use crate::toolchain::{Tool, Toolchain};
pub use assemble::nvrtc_assembler_options;
pub use audit::{SPILL, new_spills};
pub use figures::complete_from_ptx;
pub use front::{
    AsmPlace, EditRequest, EditStyle, EditedFiles, FRONT_END_CHOICE, Preview, folder_of_missing_header, include_flags,
    prerequisites,
};
pub use library::{ROLE, serve};
pub use program::{UNLINKED, linkable};
pub use spec::{Base, BinaryModule, Extent, FrontEnd, Input, SourceLanguage, VariantSpec};

const DEFAULT_TIME_LIMIT: Duration = Duration::from_secs(300);
const DEFAULT_MEMORY_LIMIT_MB: u64 = 8192;

/// One run of a tool. For a library, the arguments are its options.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Invocation {
    pub tool: Tool,
    pub args: Vec<String>,
}

impl Invocation {
    pub fn line(&self) -> String {
        text::shell_line(std::iter::once(self.tool.key()).chain(self.args.iter().map(String::as_str)))
    }
}

/// A compiled variant.
#[derive(Clone, Debug)]
pub struct Build {
    /// `None` for PTX and binaries.
    pub front_end: Option<FrontEnd>,
    /// How long nvcc took, also if its result has since come from the cache.
    pub front_end_time: Duration,
    pub arch: Arch,
    pub toolchain: Arc<Toolchain>,
    /// What the assembler read, and the kernels that it was spared. For a binary's own code it is the PTX beside that,
    /// if there is any.
    pub ptx: Option<Arc<str>>,
    /// The PTX of the further sources, and of libdevice where that was linked late.
    pub linked_ptx: Vec<Arc<str>>,
    /// Linked, unless a warning says that it could not be.
    pub cubin: Arc<[u8]>,
    /// Its kernels are those of the variant's [`Extent`] at least.
    pub module: Module,
    /// All kernels of the file by name only, if some were not assembled.
    pub file_kernels: Option<Arc<[Kernel]>>,
    /// What it was before it was linked, if it was one object then.
    pub unlinked: Option<Module>,
    /// The symbol of the template that was instantiated on request.
    pub instance: Option<String>,
    pub diagnostics: Vec<Diagnostic>,
    pub commands: Vec<Invocation>,
    /// The user's files that it was made of: the sources first, and then their headers.
    pub dependencies: Vec<PathBuf>,
}

/// All threads share one, and each call blocks its own thread.
pub struct Compiler {
    cache: Arc<Cache>,
    limits: Limits,
    kept: library::Kept,
    name_hashes: front::NameHashes,
}

/// What a build is for. That never changes its code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// The source is likely to be edited and compiled again, so NVRTC's work on its headers stays in memory.
    Editing,
    Once,
    /// No warning about a kernel will be shown, so none is worth a further compile.
    Scan,
}

impl Compiler {
    /// `timeout` bounds each run of a tool.
    pub fn new(cache: Arc<Cache>, timeout: Option<Duration>) -> Result<Self> {
        let memory_mb = Some(files::limit("WARPDIAL_MAX_MEMORY_MB", DEFAULT_MEMORY_LIMIT_MB)?);
        let limits = Limits { time: timeout.unwrap_or(DEFAULT_TIME_LIMIT), memory_mb };
        Ok(Self { cache, limits, kept: library::Kept::default(), name_hashes: front::NameHashes::default() })
    }

    pub fn build(&self, spec: &VariantSpec, purpose: Purpose, cancel: &Cancel) -> Result<Build> {
        let compilation = Compilation { compiler: self, spec, purpose, cancel };
        let mut outcome = match compilation.build() {
            Err(error) if error.has_code(front::BAD_INSTANCE) => compilation.build_with_own_instance(error),
            other => other,
        };
        explain::without_unknown_ptx(match &mut outcome {
            Ok(build) => &mut build.diagnostics,
            Err(error) => &mut error.diagnostics,
        });
        let mut build = outcome?;
        if let Extent::Preview(preview) = &spec.extent
            && is_of_preview(&build.diagnostics)
        {
            build.keep_only(&preview.symbol);
        }
        build.diagnostics.extend(self.cache.warning());
        Ok(build)
    }
}

/// One build under way.
#[derive(Clone, Copy)]
struct Compilation<'a> {
    compiler: &'a Compiler,
    spec: &'a VariantSpec,
    purpose: Purpose,
    cancel: &'a Cancel,
}

impl<'a> Compilation<'a> {
    /// The same build, going on with a part of the variant or with its base.
    fn of(self, spec: &'a VariantSpec) -> Self {
        Self { spec, ..self }
    }

    /// After `error` in a kernel's template arguments: the file may instantiate that kernel itself, under a name that
    /// cannot be written in C++.
    fn build_with_own_instance(self, error: Error) -> Result<Build> {
        let wanted = self.spec.kernel.as_deref().unwrap_or_default();
        let extent = match self.spec.extent {
            Extent::WholeFile => Extent::WholeFile,
            _ => Extent::Named(wanted.into()),
        };
        let plain = self.of(&VariantSpec { kernel: None, extent, ..self.spec.clone() }).build();
        self.cancel.check()?;
        match plain {
            Ok(build) if !names::matching(&build.module.kernels, wanted).is_empty() => Ok(build),
            _ => Err(error),
        }
    }
}

/// Runs a tool that is a program, when the pool has a slot for it.
fn run_program(tool: Tool, command: &mut Command, limits: Limits, cancel: &Cancel) -> Result<process::Output> {
    let _slot = pool::slot(cancel)?;
    process::run(command, limits, cancel).map_err(|stop| stop.into_error(&tool.to_string(), limits))
}

impl Build {
    /// All kernels of the file, to look names up among. Their figures are in `module`, for those that it has.
    pub fn kernel_names(&self) -> &[Kernel] {
        self.file_kernels.as_deref().unwrap_or(&self.module.kernels)
    }

    /// Leaves the other kernels nothing but their names.
    fn keep_only(&mut self, symbol: &str) {
        self.file_kernels.get_or_insert_with(|| self.module.kernels.as_slice().into());
        self.module.kernels.retain(|kernel| kernel.symbol == symbol);
    }

    /// What a build's object file would hold of it.
    pub fn object_module(&self) -> &Module {
        self.unlinked.as_ref().unwrap_or(&self.module)
    }

    /// The PTX that defines `kernel`, which in a linked build need not be the first source's.
    pub fn ptx_of(&self, kernel: &Kernel) -> Option<&Arc<str>> {
        let defines = |text: &&Arc<str>| ptx::find(text, &kernel.symbol).is_some_and(|entry| entry.body.is_some());
        self.linked_ptx.iter().find(defines).or(self.ptx.as_ref())
    }

    /// The diagnostics that are about one of `kernels`, or about no kernel in particular.
    pub fn diagnostics_on(&self, kernels: &[&Kernel]) -> Vec<Diagnostic> {
        let hidden: HashSet<_> = self.kernel_names().iter().map(|kernel| &kernel.name).collect();
        let hidden = &hidden - &kernels.iter().map(|kernel| &kernel.name).collect();
        self.diagnostics
            .iter()
            .filter(|d| d.kernel.as_ref().is_none_or(|name| !hidden.contains(name)))
            .cloned()
            .collect()
    }
}

/// Whether these are the diagnostics of a preview, or of its failure.
pub fn is_of_preview(diagnostics: &[Diagnostic]) -> bool {
    diagnostics.iter().any(|diagnostic| diagnostic.code.as_deref() == Some(front::PREVIEW))
}

/// The error of a tool that failed with these messages, or with a `log` in which none could be made out.
fn failure(tool: Tool, mut diagnostics: Vec<Diagnostic>, log: &str) -> Error {
    if !diagnostics.iter().any(Diagnostic::is_error) {
        let mut lines =
            log.lines().filter(|line| !line.trim().is_empty()).map(|line| text::clip(line, 500).into_owned());
        let first = lines.next().unwrap_or("it gave no reason".into());
        diagnostics.push(Diagnostic {
            context: lines.take(10).collect(),
            ..Diagnostic::error(format!("{tool} failed: {first}"))
        });
    }
    Error { cause: Cause::Failed, diagnostics }
}
