//! From a source and its settings to PTX, a cubin and SASS. Each stage is cached by all its inputs.

mod assemble;
mod dependency;
mod disassemble;
mod front;
mod library;
mod request;
mod source;

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::arch::Arch;
use crate::asm::cubin::{self, Module};
use crate::diagnostic::{Cause, Diagnostic, Error, Result};
use crate::options::{self, Consumer};
use crate::process::{Cancel, Limits};
use crate::store::Store;
use crate::toolchain::{Tool, Toolchain};
use crate::{files, text};
pub use front::BAD_INSTANCE;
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
    pub cubin: Arc<[u8]>,
    pub module: Module,
    /// The symbol of the template that was instantiated on request.
    pub instance: Option<String>,
    pub diagnostics: Vec<Diagnostic>,
    pub commands: Vec<Invocation>,
}

/// Shared by all threads; each call blocks its own.
pub struct Compiler {
    store: Arc<Store>,
    limits: Limits,
    consulted: Mutex<BTreeSet<PathBuf>>,
}

impl Compiler {
    /// `timeout` bounds each run of a tool.
    pub fn new(store: Arc<Store>, timeout: Option<Duration>) -> Result<Self> {
        let memory_mb = Some(files::limit("WARPDIAL_MAX_MEMORY_MB", DEFAULT_MEMORY_LIMIT_MB)?);
        let limits = Limits { time: timeout.unwrap_or(DEFAULT_TIME_LIMIT), memory_mb };
        Ok(Self { store, limits, consulted: Mutex::default() })
    }

    /// Builds `request`. With `front_end=auto` it gets the front end that `leader` gets, so that the two compare.
    pub fn build(&self, request: &Request, leader: Option<&Request>, cancel: &Cancel) -> Result<Build> {
        let Request { input, settings, arch, toolchain, .. } = request;
        self.consult([input.source.clone()]);
        let mut build = match input.language {
            Language::Cubin => {
                options::check(settings, None, toolchain.release, *arch)?;
                let cubin = files::read(&input.source)?;
                let module = cubin::parse(&cubin).map_err(|e| e.at(&input.source, None))?;
                if module.arch != *arch {
                    return Err(Error::input(format!("arch = {arch}: this cubin was compiled for {}", module.arch)));
                }
                Build::new(request, cubin, module)
            }
            Language::Ptx => {
                options::check(settings, Some(Consumer::Ptxas), toolchain.release, *arch)?;
                toolchain.check_target(*arch)?;
                self.assemble(request, &files::decode(&source::read(&input.source)?), cancel)?
            }
            Language::Cuda | Language::NvvmIr => {
                toolchain.check_target(*arch)?;
                let front = self.translate(request, leader, cancel)?;
                let after_front = |mut error: Error| {
                    error.diagnostics.extend(front.diagnostics.iter().cloned());
                    error
                };
                let mut build = self.assemble(request, &front.ptx, cancel).map_err(after_front)?;
                build.diagnostics.splice(..0, front.diagnostics);
                build.commands.insert(0, front.command);
                Build { front_end: Some(front.front_end), instance: front.instance, ..build }
            }
        };
        build.diagnostics.extend(self.store.warning());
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

impl Build {
    fn new(request: &Request, cubin: Vec<u8>, module: Module) -> Self {
        Self {
            front_end: None,
            arch: request.arch,
            toolchain: request.toolchain.clone(),
            ptx: None,
            cubin: cubin.into(),
            module,
            instance: None,
            diagnostics: vec![],
            commands: vec![],
        }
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
