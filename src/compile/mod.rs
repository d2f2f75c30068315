//! From a source and its settings to PTX, a cubin and SASS. Each stage is cached by all its inputs.

mod assemble;
mod audit;
mod disassemble;
mod explain;
mod front;
mod libdevice;
mod library;
mod link;
mod nvvm;
mod outline;
mod program;
mod request;

use std::collections::{BTreeSet, HashSet};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::asm::Kernel;
use crate::asm::cubin::Module;
use crate::options::{self, Consumer};
pub use crate::source::overrides::OVERRIDE;
use crate::support::arch::Arch;
use crate::support::cache::Cache;
use crate::support::diagnostic::{Cause, Diagnostic, Error, Result};
use crate::support::process::{Cancel, Limits};
use crate::support::{files, text};
use crate::toolchain::{Tool, Toolchain};
pub use assemble::nvrtc_assembler_options;
pub use audit::{SPILL, new_spills};
pub use front::{BAD_INSTANCE, include_flags};
pub use library::{ROLE, serve};
pub use request::{FrontEnd, Input, Language, Request};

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
        text::shell_line(std::iter::once(&self.tool.key()).chain(&self.args))
    }
}

/// A compiled variant.
#[derive(Clone, Debug)]
pub struct Build {
    /// `None` for PTX and cubins.
    pub front_end: Option<FrontEnd>,
    pub arch: Arch,
    pub toolchain: Arc<Toolchain>,
    /// Byte for byte what the assembler read. A cubin has none.
    pub ptx: Option<Arc<str>>,
    /// The PTX of the further sources, and of libdevice where that was linked late.
    pub linked_ptx: Vec<Arc<str>>,
    /// Linked, unless a warning says that it could not be.
    pub cubin: Arc<[u8]>,
    pub module: Module,
    /// The symbol of the template that was instantiated on request.
    pub instance: Option<String>,
    pub diagnostics: Vec<Diagnostic>,
    pub commands: Vec<Invocation>,
}

/// Shared by all threads; each call blocks its own.
pub struct Compiler {
    cache: Arc<Cache>,
    limits: Limits,
    consulted: Mutex<BTreeSet<PathBuf>>,
    kept: library::Kept,
}

impl Compiler {
    /// `timeout` bounds each run of a tool.
    pub fn new(cache: Arc<Cache>, timeout: Option<Duration>) -> Result<Self> {
        let memory_mb = Some(files::limit("WARPDIAL_MAX_MEMORY_MB", DEFAULT_MEMORY_LIMIT_MB)?);
        let limits = Limits { time: timeout.unwrap_or(DEFAULT_TIME_LIMIT), memory_mb };
        Ok(Self { cache, limits, consulted: Mutex::default(), kept: library::Kept::default() })
    }

    /// Builds `request`. With `front_end=auto` it gets the front end that `leader` gets, so that the two compare.
    pub fn build(&self, request: &Request, leader: Option<&Request>, cancel: &Cancel) -> Result<Build> {
        self.consult(std::iter::once(&request.input.source).chain(&request.input.link).cloned());
        let mut build = Job { compiler: self, request, cancel }.build(leader)?;
        build.diagnostics.extend(self.cache.warning());
        Ok(build)
    }

    /// Every file of the user's that a compile has read or looked for. A change to one may change a result.
    pub fn consulted(&self) -> BTreeSet<PathBuf> {
        self.consulted.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    fn consult(&self, paths: impl IntoIterator<Item = PathBuf>) {
        self.consulted.lock().unwrap_or_else(PoisonError::into_inner).extend(paths);
    }
}

/// One build under way.
#[derive(Clone, Copy)]
struct Job<'a> {
    compiler: &'a Compiler,
    request: &'a Request,
    cancel: &'a Cancel,
}

impl Request {
    /// The tool's flags from the project's `[toolchain]` and then from the settings, without the target.
    pub fn flags(&self, consumer: Consumer) -> Vec<String> {
        let tool = match consumer {
            Consumer::Nvrtc => Tool::Nvrtc,
            Consumer::Nvcc => Tool::Nvcc,
            Consumer::Nvvm => Tool::Nvvm,
            Consumer::Ptxas => Tool::Ptxas,
        };
        [self.toolchain.prepended(tool), &options::flags(&self.settings, consumer)].concat()
    }

    /// The flags for ptxas that NVRTC or nvcc would not derive from their own.
    pub fn assembler_flags(&self) -> Vec<String> {
        [self.toolchain.prepended(Tool::Ptxas), &options::assembler_flags(&self.settings)].concat()
    }
}

impl Build {
    /// The PTX that defines `kernel`, which in a linked build need not be the first source's.
    pub fn ptx_of(&self, kernel: &Kernel) -> Option<&Arc<str>> {
        let entry = format!(".entry {}(", kernel.symbol);
        let defines = |ptx: &&Arc<str>| ptx.lines().any(|line| line.contains(&entry) && !line.contains(".extern"));
        self.linked_ptx.iter().find(defines).or(self.ptx.as_ref())
    }

    /// The diagnostics that are about one of `kernels`, or about no kernel in particular.
    pub fn diagnostics_on(&self, kernels: &[&Kernel]) -> Vec<Diagnostic> {
        let hidden: HashSet<_> = self.module.kernels.iter().map(|kernel| &kernel.name).collect();
        let hidden = &hidden - &kernels.iter().map(|kernel| &kernel.name).collect();
        self.diagnostics
            .iter()
            .filter(|d| d.kernel.as_ref().is_none_or(|name| !hidden.contains(name)))
            .cloned()
            .collect()
    }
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
