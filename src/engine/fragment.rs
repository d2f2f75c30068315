//! A file that compiles only as part of the one that includes it.

use std::path::{Path, PathBuf};

use super::Workspace;
use crate::asm::{Kernel, names};
use crate::compile::{Build, SourceLanguage, VariantSpec};
use crate::project::import;
use crate::source::Snapshot;
use crate::source::cxx::{self, Include};
use crate::support::diagnostic::{Diagnostic, Error, Result};
use crate::support::files;

/// The folders above a fragment in which its parent is looked for, and the headers that may lie between the two.
const LEVELS_UP: usize = 3;
const MAX_FILES_READ: usize = 500;
/// What a compiler says of a file that lacks its parent's declarations.
const SIGNS_OF_A_FRAGMENT: [&str; 2] = ["is undefined", "namespace name"];

impl Workspace {
    /// Leaves a build that was made through a parent with the fragment's own kernels, if it has some.
    pub(super) fn narrow_to_fragment(&self, spec: &VariantSpec, build: &mut Build) -> Result<()> {
        let Some(fragment) = &spec.input.fragment else { return Ok(()) };
        let is_fragment = |path: &PathBuf| {
            path.file_name() == fragment.file_name() && path.canonicalize().ok() == fragment.canonicalize().ok()
        };
        if !build.dependencies.iter().any(is_fragment) {
            let parent = files::short(&spec.input.source);
            return Err(Error::input(format!(
                "{parent} does not include {}, and so cannot be compiled in its place",
                files::short(fragment)
            )));
        }
        let all = build.kernel_names();
        let own = kernels_defined_in(&spec.snapshot, fragment, all)?;
        if let Some(of_base) = self.input.fragment.as_ref().filter(|of_base| *of_base != fragment)
            && let Some(kernel) =
                kernels_defined_in(&self.snapshot, of_base, all)?.into_iter().find(|kernel| own.contains(kernel))
        {
            return Err(Error::input(format!(
                "`{}` may be a kernel of {} or of {}, so `source` cannot choose it; name it with `kernel` instead",
                names::DistinctNames::among(all).of(kernel),
                files::short(of_base),
                files::short(fragment)
            )));
        }
        let (diagnostics, own) = (build.diagnostics_on(&own), Vec::from_iter(own.into_iter().cloned()));
        build.diagnostics = diagnostics;
        build.module.kernels.retain(|kernel| own.iter().any(|other| other.symbol == kernel.symbol));
        if build.file_kernels.is_some() {
            build.file_kernels = Some(own.into());
        }
        Ok(())
    }

    /// Adds the file that includes the source to a compile error, if that is about a missing declaration.
    pub(super) fn suggest_parent_if_undeclared(&self, spec: &VariantSpec, error: Error) -> Error {
        let is_sign = |d: &Diagnostic| SIGNS_OF_A_FRAGMENT.iter().any(|sign| d.message.contains(sign));
        if error.diagnostics.iter().any(is_sign) { self.suggest_parent(spec, error) } else { error }
    }

    /// Adds the file that includes the source to the error of compiling it alone.
    pub(super) fn suggest_parent(&self, spec: &VariantSpec, error: Error) -> Error {
        let source = &spec.input.source;
        if spec.input.language != SourceLanguage::Cuda
            || spec.input.fragment.is_some()
            || *source != self.project.source
        {
            return error;
        }
        let Some(parent) = parent_of(source) else { return error };
        let parent = files::short(&parent);
        let message = format!("{parent} includes this file; pass --through {parent} to compile it as part of that");
        error.with(Diagnostic::note(message).with_code("fragment"))
    }
}

/// Whether `kernel` is called `name`, in whatever namespaces the parent has put around that.
fn ends_in(kernel: &Kernel, name: &str) -> bool {
    let own = names::template_name(kernel.short_name()).replace("(anonymous namespace)::", "");
    own == name || own.ends_with(&format!("::{name}"))
}

/// The nearest `.cu` file that includes `fragment`, directly or through headers. Failing that, the header that does.
pub(super) fn parent_of(fragment: &Path) -> Option<PathBuf> {
    let mut candidates = vec![];
    for path in neighbours(fragment).into_iter().take(MAX_FILES_READ) {
        if let Ok(text) = files::read(&path) {
            candidates.push((path, cxx::includes(&text)));
        }
    }
    let nearest = includer_of(fragment, &candidates)?;
    let mut file = nearest;
    for _ in 0..LEVELS_UP {
        if import::is_cuda(file) {
            return Some(file.into());
        }
        let Some(includer) = includer_of(file, &candidates) else { break };
        file = includer;
    }
    Some(nearest.into())
}

/// The sources and headers around `fragment`: the nearest folder first, and in each the sources first.
fn neighbours(fragment: &Path) -> Vec<PathBuf> {
    let mut all = vec![];
    for above in fragment.ancestors().skip(1).take(LEVELS_UP) {
        for folder in [above.into(), above.join("src")] {
            let mut paths = files::children(&folder);
            paths.retain(|path| files::has_extension(path, &["cu", "cuh", "h", "hpp"]));
            paths.sort_by_key(|path| !import::is_cuda(path));
            all.extend(paths);
        }
    }
    all
}

fn includer_of<'a>(header: &Path, candidates: &'a [(PathBuf, Vec<Include>)]) -> Option<&'a Path> {
    let names_it = |include: &Include| header.ends_with(include.name.trim_start_matches(['.', '/']));
    let (path, _) = candidates.iter().find(|(path, includes)| path != header && includes.iter().any(names_it))?;
    Some(path)
}

/// Those of the parent's kernels that have the name of one in the text of `fragment`.
fn kernels_defined_in<'a>(snapshot: &Snapshot, fragment: &Path, all: &'a [Kernel]) -> Result<Vec<&'a Kernel>> {
    let written = cxx::kernel_names(&snapshot.file(fragment)?.text()?);
    if written.is_empty() {
        return Ok(all.iter().collect());
    }
    let mut endings = vec![];
    for name in written {
        // A namespace that a macro names is not known by its text.
        let is_known = all.iter().any(|kernel| ends_in(kernel, &name));
        endings.push(if is_known { name } else { names::unqualified(&name) });
    }
    Ok(all.iter().filter(|kernel| endings.iter().any(|ending| ends_in(kernel, ending))).collect())
}
