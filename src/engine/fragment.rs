//! A file that compiles only as part of the one that includes it.

use std::path::{Path, PathBuf};

use super::Workspace;
use crate::asm::{Kernel, names};
use crate::compile::{Build, SourceLanguage, VariantSpec};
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
        let text = self.snapshot.file(fragment)?.text()?;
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
        let own_names = cxx::kernel_names(&text);
        if own_names.is_empty() {
            return Ok(());
        }
        let is_own =
            |kernel: &Kernel| own_names.contains(&names::template_name(&names::unqualified(kernel.short_name())));
        let own: Vec<_> = build.module.kernels.iter().filter(|kernel| is_own(kernel)).collect();
        build.diagnostics = build.diagnostics_on(&own);
        build.module.kernels.retain(is_own);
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
        if has_suffix(file, &["cu"]) {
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
            let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
            let mut paths: Vec<_> = entries.map(|entry| entry.path()).collect();
            paths.retain(|path| has_suffix(path, &["cu", "cuh", "h", "hpp"]));
            paths.sort_by_key(|path| (!has_suffix(path, &["cu"]), path.clone()));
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

fn has_suffix(path: &Path, suffixes: &[&str]) -> bool {
    path.extension().is_some_and(|own| suffixes.iter().any(|suffix| own.eq_ignore_ascii_case(suffix)))
}
