//! A file that compiles only as part of the one that includes it.

use std::path::{Path, PathBuf};

use super::Workspace;
use crate::asm::{Kernel, names};
use crate::compile::{Build, Language};
use crate::source::cxx;
use crate::support::diagnostic::{Cause, Diagnostic, Error, Result};
use crate::support::files;

/// The folders above a fragment in which its parent is looked for.
const LEVELS_UP: usize = 3;
const MAX_FILES_READ: usize = 500;

impl Workspace {
    /// Leaves a build that was made through a parent with the fragment's own kernels, if it has some.
    pub(super) fn narrow_to_fragment(&self, build: &mut Build) -> Result<()> {
        let (fragment, parent) = (&self.project.source, &self.input.source);
        if fragment == parent {
            return Ok(());
        }
        let text = files::read_text(fragment)?;
        let is_fragment = |path: &PathBuf| {
            path.file_name() == fragment.file_name() && path.canonicalize().ok() == fragment.canonicalize().ok()
        };
        if !self.machine.compiler.consulted().iter().any(is_fragment) {
            return Err(Error::input(format!("{} does not include {}", files::short(parent), files::short(fragment))));
        }
        let own = cxx::kernel_names(text.as_bytes());
        if !own.is_empty() {
            let is_own =
                |kernel: &Kernel| own.contains(&names::template_name(&names::unqualified(kernel.short_name())));
            build.diagnostics =
                build.diagnostics_on(&build.module.kernels.iter().filter(|k| is_own(k)).collect::<Vec<_>>());
            build.module.kernels.retain(is_own);
        }
        Ok(())
    }

    /// Adds the files that include the source to the error of compiling it alone.
    pub(super) fn suggest_parent(&self, error: Error) -> Error {
        let source = &self.input.source;
        let lacks = |d: &Diagnostic| {
            ["is undefined", "namespace name", "no kernel in"].iter().any(|sign| d.message.contains(sign))
        };
        let is_alone = self.input.language == Language::Cuda && *source == self.project.source;
        if !is_alone || error.cause == Cause::Cancelled || !error.diagnostics.iter().any(lacks) {
            return error;
        }
        match parent_of(source) {
            Some(parent) => {
                let parent = files::short(&parent);
                let message =
                    format!("{parent} includes this file; pass --through {parent} to compile it as part of that");
                error.with(Diagnostic::note(message).with_code("fragment"))
            }
            None => error,
        }
    }
}

/// The nearest `.cu` file that includes `fragment`, directly or through headers. Failing that, the header that does.
pub(super) fn parent_of(fragment: &Path) -> Option<PathBuf> {
    let is_source = |path: &Path| path.extension().is_some_and(|suffix| suffix.eq_ignore_ascii_case("cu"));
    let folders = fragment.ancestors().skip(1).take(LEVELS_UP).flat_map(|folder| [folder.into(), folder.join("src")]);
    let neighbours = folders.flat_map(|folder: PathBuf| {
        let mut paths: Vec<_> =
            std::fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()).collect();
        paths.retain(|path| {
            is_source(path)
                || path.extension().is_some_and(|suffix| ["cuh", "h", "hpp"].iter().any(|known| suffix == *known))
        });
        paths.sort_by_key(|path| (!is_source(path), path.clone()));
        paths
    });
    let read = |path: PathBuf| Some((cxx::includes(&files::read(&path).ok()?), path));
    let neighbours: Vec<_> = neighbours.take(MAX_FILES_READ).filter_map(read).collect();
    let includer = |wanted: &Path| {
        let names_it = |include: &cxx::Include| wanted.ends_with(include.name.trim_start_matches(['.', '/']));
        neighbours
            .iter()
            .find(|(includes, path)| path != wanted && includes.iter().any(names_it))
            .map(|(_, path)| path.as_path())
    };
    let chain: Vec<_> = std::iter::successors(includer(fragment), |header| includer(header)).take(LEVELS_UP).collect();
    chain.iter().find(|path| is_source(path)).or(chain.first()).map(PathBuf::from)
}
