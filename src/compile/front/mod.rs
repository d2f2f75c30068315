//! The front ends, which make PTX of CUDA source, and what they share.

mod advice;
mod cached;
mod choice;
mod edits;
mod header_table;
mod nvcc;
mod nvrtc;
mod overriding;
mod typo;

use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::assemble::{Emitted, Unit};
use super::{Compilation, FrontEnd, Invocation, VariantSpec, failure, libdevice};
use crate::options::{self, Key};
use crate::source::dependency::Dependency;
use crate::source::lines::Layout;
use crate::source::overrides::{self, Defaults};
use crate::source::tree::{BLOW_UP, Search, Tree};
use crate::source::unroll;
use crate::support::diagnostic::{Cause, Diagnostic, Error, Result};
use crate::support::process::Limits;
use crate::toolchain::Tool;
pub use advice::folder_of_missing_header;
pub use choice::CODE as FRONT_END_CHOICE;
pub use edits::{AsmPlace, EditRequest, EditStyle, EditedFiles};
pub use nvcc::{NameHashes, PREVIEW, Preview, prerequisites};

/// The code of an error in the template arguments that were asked for.
pub const BAD_INSTANCE: &str = "instance";
/// Where NVRTC places such errors. The source that nvcc gets says the same.
const INSTANCE_FILE: &str = "__nv_name_map";
/// How the compilers, and the programs that nvcc starts, say that they ran out of memory or stack.
const EXHAUSTION: [&str; 5] =
    ["out of memory", "bad_alloc", "died due to signal", "Segmentation fault", "memory exhausted"];

/// A variant with its files gathered, and its overrides and unroll counts applied to them.
#[derive(Clone)]
struct Prepared {
    /// Its settings are those that are left for the command line.
    spec: VariantSpec,
    tree: Tree,
    /// nvcc compiles this before the source.
    head: &'static str,
    limits: Limits,
    notes: Vec<Diagnostic>,
}

/// One run of a front end, as it is cached. A compile error is an outcome like any other.
#[derive(Serialize, Deserialize)]
struct Run {
    ptx: Option<String>,
    emitted: Option<Emitted>,
    instance: Option<String>,
    diagnostics: Vec<Diagnostic>,
    /// It is `None` if the tool gave up without saying what it had read. Such a run is never used again.
    dependencies: Option<Vec<Dependency>>,
    /// It is known only for nvcc.
    time: Duration,
}

impl Run {
    /// Meeting a limit is an error and no outcome, since the limit may be raised.
    fn new(tool: Tool, ptx: Option<String>, log: &str, limits: Limits) -> Result<Self> {
        let mut diagnostics = crate::asm::log::diagnostics(log);
        if ptx.is_none() {
            // An indented line quotes the source.
            if log.lines().any(|line| !line.starts_with(' ') && EXHAUSTION.iter().any(|sign| line.contains(sign))) {
                let message = format!(
                    "{tool} ran out of memory or stack; the usual causes are very deep nesting, or a macro or template \
                     that expands past the memory limit of {} MB (WARPDIAL_MAX_MEMORY_MB raises it)",
                    limits.memory_mb.unwrap_or_default()
                );
                return Err(Error::new(Cause::Failed, Diagnostic::error(message).with_code(BLOW_UP)));
            }
            diagnostics = failure(tool, diagnostics, log).diagnostics;
        }
        Ok(Self { ptx, emitted: None, instance: None, diagnostics, dependencies: None, time: Duration::ZERO })
    }
}

impl VariantSpec {
    /// Its source and the user's headers, as far as their text shows what `front_end` would read.
    pub fn tree(&self, front_end: FrontEnd) -> Result<Tree> {
        let (mut first, mut folders) = (vec![], self.input.include.clone());
        if front_end == FrontEnd::Nvcc {
            nvcc::Flags { first, folders, .. } = nvcc::Flags::new(self)?;
        }
        let search = Search { first: &first, folders: &folders, settings: &self.settings };
        Tree::gather(&self.snapshot, &self.input.source, &search)
    }
}

impl Compilation<'_> {
    fn prepare(self, front_end: FrontEnd) -> Result<Prepared> {
        let mut prepared = self.with_overrides(front_end, self.gather(front_end)?, Defaults::LeaveToFlags)?;
        let VariantSpec { input, settings, .. } = self.spec;
        prepared.notes.extend(unroll::apply(&mut prepared.tree, input.named(), settings, Layout::SameLines)?);
        Ok(prepared)
    }

    /// The variant with its files as they are.
    fn gather(self, front_end: FrontEnd) -> Result<Prepared> {
        let VariantSpec { settings, arch, toolchain, .. } = self.spec;
        let settings = libdevice::keeping_calls(settings);
        let tree = self.spec.tree(front_end)?;
        options::check(&settings, Some(front_end.consumer()), toolchain.release, *arch)?;
        let limits = tree.limits(self.compiler.limits)?;
        Ok(Prepared { spec: self.spec.with_settings(settings), tree, head: "", limits, notes: vec![] })
    }
}

impl Prepared {
    /// The PTX that `run` made with `args`, or its compile errors.
    fn into_unit(self, front_end: FrontEnd, args: Vec<String>, run: Run) -> Result<Unit> {
        let headers = self.headers(&run);
        let mut diagnostics = blame_instance(run.diagnostics, self.spec.instantiate());
        diagnostics.extend(self.notes);
        let Some(mut ptx) = run.ptx else {
            diagnostics.extend(overrides::on_declared_name(&diagnostics, &self.tree, &self.spec.settings));
            return Err(Error { cause: Cause::Failed, diagnostics });
        };
        if !self.spec.settings.is_on(&Key::LINK_LIBDEVICE) {
            ptx = libdevice::name_calls(&ptx);
        }
        Ok(Unit {
            difference: None,
            source: self.spec.input.source.clone(),
            front_end: Some(front_end),
            ptx,
            emitted: run.emitted,
            instance: run.instance,
            diagnostics,
            command: Some(Invocation { tool: front_end.tool(), args }),
            headers,
            front_end_time: run.time,
        })
    }

    /// The user's headers: those that the text shows, and those that only the compiler found.
    fn headers(&self, run: &Run) -> Vec<PathBuf> {
        let mut headers: Vec<_> = self.tree.files.iter().skip(1).map(|file| file.path.clone()).collect();
        for dependency in run.dependencies.iter().flatten() {
            if !dependency.is_absent() && self.is_users(dependency.path()) {
                headers.push(dependency.path().into());
            }
        }
        headers
    }
}

/// Moves errors in the template arguments from the compiler's made-up file to what the user typed.
fn blame_instance(diagnostics: Vec<Diagnostic>, typed: Option<&str>) -> Vec<Diagnostic> {
    let Some(typed) = typed else { return diagnostics };
    let (mut kept, mut is_blamed) = (vec![], false);
    for diagnostic in diagnostics {
        if !diagnostic.file.as_ref().is_some_and(|file| file.ends_with(INSTANCE_FILE)) {
            kept.push(diagnostic);
        } else if diagnostic.is_error() && !is_blamed {
            // What follows from the first is about the compiler's own wrapping.
            is_blamed = true;
            let message = format!("in the kernel name `{typed}`: {}", diagnostic.message);
            kept.push(Diagnostic::error(message).with_code(BAD_INSTANCE));
        }
    }
    kept
}

/// The include flags for the user's folders.
pub fn include_flags<'a>(folders: impl IntoIterator<Item = &'a PathBuf>) -> impl Iterator<Item = String> {
    folders.into_iter().map(|folder| format!("-I{}", folder.display()))
}
