//! The front ends, which make PTX of CUDA source, and what they share.

mod advice;
mod choice;
mod header_table;
mod nvcc;
mod nvrtc;

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::assemble::Emitted;
use super::{Compiler, FrontEnd, Invocation, Request, failure};
use crate::options;
use crate::source;
use crate::source::dependency::{self, Dependency};
use crate::source::overrides;
use crate::source::tree::{BLOW_UP, Tree};
use crate::support::cache::Key;
use crate::support::diagnostic::{Cause, Diagnostic, Error, Result};
use crate::support::process::{Cancel, Limits};
use crate::toolchain::Tool;

/// The code of an error in the template arguments that were asked for.
pub const BAD_INSTANCE: &str = "instance";
/// Where NVRTC places such errors. The source that nvcc gets says the same.
const INSTANCE_FILE: &str = "__nv_name_map";
/// How the compilers, and the programs that nvcc starts, say that they ran out of memory or stack.
const EXHAUSTION: [&str; 5] =
    ["out of memory", "bad_alloc", "died due to signal", "Segmentation fault", "memory exhausted"];

#[derive(Clone)]
pub struct Translation {
    pub front_end: FrontEnd,
    pub ptx: String,
    pub emitted: Option<Emitted>,
    pub instance: Option<String>,
    pub diagnostics: Vec<Diagnostic>,
    pub command: Invocation,
}

/// A request with its files read, and its macros applied to those that define them themselves.
struct Prepared {
    request: Request,
    tree: Tree,
    limits: Limits,
    notes: Vec<Diagnostic>,
}

/// One run of a front end, as it is cached. A compile error is an outcome like any other.
#[derive(Serialize, Deserialize)]
struct Run {
    args: Vec<String>,
    ptx: Option<String>,
    emitted: Option<Emitted>,
    instance: Option<String>,
    diagnostics: Vec<Diagnostic>,
    dependencies: Vec<Dependency>,
}

impl Run {
    /// Meeting a limit is an error and no outcome, since the limit may be raised.
    fn new(tool: Tool, args: Vec<String>, ptx: Option<String>, log: &str, limits: Limits) -> Result<Self> {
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
        Ok(Self { args, ptx, emitted: None, instance: None, diagnostics, dependencies: vec![] })
    }

    fn into_translation(self, front_end: FrontEnd, request: &Request) -> Result<Translation> {
        let Self { args, ptx, emitted, instance, diagnostics, .. } = self;
        let diagnostics = blame_instance(diagnostics, request.instantiate.as_deref());
        let command = Invocation { tool: front_end.tool(), args };
        match ptx {
            Some(ptx) => Ok(Translation { front_end, ptx, emitted, instance, diagnostics, command }),
            None => Err(Error { cause: Cause::Failed, diagnostics }),
        }
    }
}

impl Compiler {
    /// `text` is that of the source.
    fn prepare(&self, front_end: FrontEnd, request: &Request, text: Vec<u8>) -> Result<Prepared> {
        let Request { input, settings, .. } = request;
        let raw = (front_end == FrontEnd::Nvcc).then(|| nvcc::Flags::new(request)).transpose()?;
        let (first, folders) = raw.map_or_else(|| (vec![], input.include.clone()), |raw| (raw.first, raw.folders));
        let mut tree = Tree::gather(&input.source, text, &first, &folders, settings);
        self.consult(tree.files.iter().map(|file| file.path.clone()));
        let (settings, notes) = overrides::apply(&mut tree, settings, &input.as_built);
        tree.refuse_macro_blow_up()?;
        Ok(Prepared {
            request: Request { settings, ..request.clone() },
            limits: tree.limits(self.limits)?,
            tree,
            notes,
        })
    }

    /// Runs a front end unless the cache has a run of it that still holds. `args` stand for all the settings.
    fn cached(
        &self,
        front_end: FrontEnd,
        request: &Request,
        args: &[String],
        cancel: &Cancel,
        run: impl FnOnce(&mut Prepared) -> Result<Run>,
    ) -> Result<Translation> {
        let Request { input, settings, arch, toolchain, instantiate, .. } = request;
        let text = source::read(&input.source)?;
        options::check(settings, Some(front_end.consumer()), toolchain.release, *arch)?;
        let source = (&input.source, blake3::hash(&text).to_string(), &input.as_built);
        let inputs = (toolchain.identity(front_end.tool())?, args, source, instantiate);
        let is_current = |run: &Run| run.dependencies.iter().all(Dependency::holds);
        let run = self.cache.get_or_make(Key::new("ptx", &inputs), cancel, is_current, || {
            let mut prepared = self.prepare(front_end, request, text)?;
            let mut run = run(&mut prepared)?;
            run.diagnostics.extend(prepared.notes);
            run.dependencies.extend(prepared.tree.dependencies);
            run.dependencies.sort_by(|a, b| a.path.cmp(&b.path));
            run.dependencies.dedup();
            Ok(run)
        })?;
        let unwatched: Vec<PathBuf> =
            toolchain.include.iter().cloned().chain(["/usr".into(), toolchain.root.clone()]).collect();
        self.consult(dependency::outside(&run.dependencies, &unwatched));
        run.into_translation(front_end, request)
    }
}

/// Moves errors in the template arguments from the compiler's made-up file to what the user typed.
fn blame_instance(mut diagnostics: Vec<Diagnostic>, typed: Option<&str>) -> Vec<Diagnostic> {
    let Some(typed) = typed else { return diagnostics };
    let in_instance = |d: &Diagnostic| d.file.as_ref().is_some_and(|file| file.ends_with(INSTANCE_FILE));
    // What follows from the first is about the compiler's own wrapping.
    let mut first = true;
    diagnostics.retain(|d| !in_instance(d) || (d.is_error() && std::mem::take(&mut first)));
    for diagnostic in diagnostics.iter_mut().filter(|d| in_instance(d)) {
        *diagnostic =
            Diagnostic::error(format!("in the kernel name `{typed}`: {}", diagnostic.message)).with_code(BAD_INSTANCE);
    }
    diagnostics
}

/// The include flags for the user's folders.
pub fn include_flags<'a>(folders: impl IntoIterator<Item = &'a PathBuf>) -> impl Iterator<Item = String> {
    folders.into_iter().map(|folder| format!("-I{}", folder.display()))
}
