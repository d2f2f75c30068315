//! The front ends, which make PTX, and the choice among them.

mod nvcc;
mod nvrtc;

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::assemble::{self, Emitted};
use super::dependency::{self, Dependency};
use super::{Compiler, FrontEnd, Invocation, Request, failure};
use crate::diagnostic::{Cause, Diagnostic, Error, Result};
use crate::options::{self, Consumer, TABLE};
use crate::process::Cancel;
use crate::store::Key;
use crate::toolchain::Tool;

/// The code of an error in the template arguments that were asked for.
pub const BAD_INSTANCE: &str = "instance";
/// Where NVRTC places such errors. The source that nvcc gets says the same.
const INSTANCE_FILE: &str = "__nv_name_map";

pub struct Translation {
    pub front_end: FrontEnd,
    pub ptx: String,
    pub emitted: Option<Emitted>,
    pub instance: Option<String>,
    pub diagnostics: Vec<Diagnostic>,
    pub command: Invocation,
}

/// One run of a front end, as it is cached. A compile error is an outcome like any other.
#[derive(Serialize, Deserialize)]
struct Run {
    ptx: Option<String>,
    emitted: Option<Emitted>,
    instance: Option<String>,
    diagnostics: Vec<Diagnostic>,
    dependencies: Vec<Dependency>,
}

impl Run {
    fn new(tool: Tool, ptx: Option<String>, log: &str) -> Self {
        let mut diagnostics = crate::asm::log::diagnostics(log);
        if ptx.is_none() {
            diagnostics = failure(tool, diagnostics, log).diagnostics;
        }
        Self { ptx, emitted: None, instance: None, diagnostics, dependencies: vec![] }
    }
}

impl Compiler {
    pub(super) fn translate(
        &self,
        request: &Request,
        leader: Option<&Request>,
        cancel: &Cancel,
    ) -> Result<Translation> {
        match request.settings.text("front_end").as_deref() {
            Some("nvcc") => self.nvcc(request, cancel),
            Some("nvrtc") => self.nvrtc(request, cancel).map_err(suggest_nvcc),
            _ => self.automatic(request, leader.filter(|leader| leader.settings != request.settings), cancel),
        }
    }

    /// NVRTC where that works for the leader, and nvcc otherwise.
    fn automatic(&self, request: &Request, leader: Option<&Request>, cancel: &Cancel) -> Result<Translation> {
        let own = self.nvrtc(request, cancel);
        let refusal = match leader {
            Some(leader) => match leader.settings.text("front_end").as_deref() {
                Some("nvcc") => Some("the variant that it is compared with uses nvcc".into()),
                Some("nvrtc") => None,
                _ => why_not_nvrtc(leader, &self.nvrtc(leader, cancel)),
            },
            None => why_not_nvrtc(request, &own),
        };
        cancel.check()?;
        let Some(why) = refusal else { return own.map_err(suggest_nvcc) };
        let note = Diagnostic::note(format!("compiled by nvcc, because {why}")).with_code("front-end");
        match (self.nvcc(request, cancel), own) {
            (Ok(mut translation), _) => {
                translation.diagnostics.insert(0, note);
                Ok(translation)
            }
            (Err(nvcc), Err(nvrtc)) if nvcc.cause == Cause::Missing && nvrtc.cause == Cause::Failed => {
                Err(nvrtc.with(Diagnostic::note(format!("nvcc, which takes more files, could not be tried: {nvcc}"))))
            }
            (Err(nvcc), _) => Err(nvcc),
        }
    }

    /// Runs a front end unless the cache has a run of it that still holds.
    fn cached(
        &self,
        front_end: FrontEnd,
        request: &Request,
        source: &[u8],
        args: Vec<String>,
        cancel: &Cancel,
        run: impl FnOnce(&[String]) -> Result<Run>,
    ) -> Result<Translation> {
        let Request { input, settings, arch, toolchain, instantiate } = request;
        options::check(settings, Some(front_end.consumer()), toolchain.release, *arch)?;
        let tool = front_end.tool();
        let inputs = (toolchain.identity(tool)?, &args, &input.source, blake3::hash(source).to_string(), instantiate);
        let is_current = |run: &Run| run.dependencies.iter().all(Dependency::holds);
        let run = self.store.get_or_make(Key::new("ptx", &inputs), cancel, is_current, || run(&args))?;
        let unwatched: Vec<PathBuf> =
            toolchain.include.iter().cloned().chain(["/usr".into(), toolchain.root.clone()]).collect();
        self.consult(dependency::outside(&run.dependencies, &unwatched));
        let diagnostics = blame_instance(run.diagnostics, instantiate.as_deref());
        match run.ptx {
            Some(ptx) => Ok(Translation {
                front_end,
                ptx,
                emitted: run.emitted,
                instance: run.instance,
                diagnostics,
                command: Invocation { tool, args },
            }),
            None => Err(Error { cause: Cause::Failed, diagnostics }),
        }
    }
}

/// Why `auto` goes on to nvcc after this outcome of NVRTC, if it does.
fn why_not_nvrtc(request: &Request, outcome: &Result<Translation>) -> Option<String> {
    let settings = &request.settings;
    let is_set = |spec: &&options::Spec| settings.value(spec.key) != settings.unset_value(spec.key);
    let needs_nvrtc =
        !settings.list("raw.nvrtc").is_empty() || TABLE.iter().filter(is_set).any(|spec| !Consumer::Nvcc.honours(spec));
    if needs_nvrtc || assemble::is_built_in(settings) {
        return None;
    } else if !settings.list("raw.nvcc").is_empty() {
        return Some("raw.nvcc is set".into());
    }
    let error = outcome.as_ref().err()?;
    match (error.cause, error.first()?.code.as_deref()) {
        (_, Some("timeout" | "crash" | BAD_INSTANCE)) => None,
        (Cause::Failed, _) => Some(format!("NVRTC refused this file ({error})")),
        (Cause::Missing, _) if request.toolchain.has(Tool::Nvcc) => Some(format!("NVRTC is not usable ({error})")),
        _ => None,
    }
}

fn suggest_nvcc(error: Error) -> Error {
    let is_host_matter = |d: &Diagnostic| {
        ["host", "could not open source file", "cannot open source file"].iter().any(|sign| d.message.contains(sign))
    };
    match error.cause == Cause::Failed && error.diagnostics.iter().any(is_host_matter) {
        true => error.with(Diagnostic::note(
            "NVRTC takes device code only, without the host's headers; front_end=nvcc takes both",
        )),
        false => error,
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
fn include_flags(folders: &[PathBuf]) -> impl Iterator<Item = String> {
    folders.iter().map(|folder| format!("-I{}", folder.display()))
}
