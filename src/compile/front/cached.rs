//! Running a front end through the cache, and holding it to the snapshot.
//!
//! A compiler reads headers from the disk, which may have moved on since the snapshot. So it is handed the snapshot's
//! text of each file that was edited, and what it read is checked afterwards.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use serde::Serialize;

use super::{Prepared, Run};
use crate::compile::{Compilation, named_files};
use crate::source::dependency::Dependency;
use crate::source::tree::Tree;
use crate::support::cache::CacheKey;
use crate::support::diagnostic::Result;
use crate::support::files::tidy;
use crate::toolchain::Tool;

impl Compilation<'_> {
    /// The outcome of `run`, which hands `tool` the `job` and the files of a tree. Those two make the cache's key, so
    /// `job` must hold all else that the tool gets. An entry also records what the tool found by itself.
    pub(super) fn run_cached(
        self,
        tool: Tool,
        job: &impl Serialize,
        prepared: &Prepared,
        run: impl Fn(&Tree) -> Result<Run>,
    ) -> Result<Run> {
        let key = CacheKey::new("ptx", &(prepared.spec.toolchain.identity(tool)?, job, prepared.tree.hash()));
        let is_current =
            |run: &Run| run.dependencies.as_ref().is_some_and(|all| all.iter().all(|one| prepared.holds(one)));
        self.compiler.cache.get_or_make(key, self.cancel, is_current, || prepared.run_on_snapshot(run))
    }
}

impl Prepared {
    fn run_on_snapshot(&self, run: impl Fn(&Tree) -> Result<Run>) -> Result<Run> {
        self.tree.refuse_macro_blow_up()?;
        let mut is_second_try = false;
        loop {
            let tree = self.tree_with_edits_undone();
            let mut outcome = run(&tree)?;
            let in_memory: HashSet<_> = tree.files.iter().filter(|f| f.in_memory).map(|f| tidy(&f.path)).collect();
            if let Some(dependencies) = &mut outcome.dependencies {
                dependencies.retain(|dependency| !in_memory.contains(&tidy(dependency.path())));
            }
            match self.edit_seen_by(&outcome, &tree) {
                None => return Ok(outcome),
                Some(path) if is_second_try => return Err(named_files::edited(&path)),
                // It was saved while the tool ran. The next try hands it over from memory.
                Some(_) => is_second_try = true,
            }
        }
    }

    fn tree_with_edits_undone(&self) -> Tree {
        let mut tree = self.tree.clone();
        for file in &mut tree.files {
            file.in_memory = file.in_memory || self.spec.snapshot.is_edited(&file.path);
        }
        tree
    }

    /// A path at which the tool may have found something else than the snapshot has.
    fn edit_seen_by(&self, run: &Run, tree: &Tree) -> Option<PathBuf> {
        let snapshot = &self.spec.snapshot;
        let on_disk = tree.files.iter().filter(|file| !file.in_memory).map(|file| &file.path);
        if let Some(path) = on_disk.chain(&tree.vacant).find(|path| snapshot.is_edited(path)) {
            return Some(path.clone());
        }
        for dependency in run.dependencies.iter().flatten().filter(|dependency| self.is_users(dependency.path())) {
            let is_other = if dependency.is_uncertain() {
                snapshot.is_edited(dependency.path())
            } else {
                !dependency.holds_in(snapshot)
            };
            if is_other {
                return Some(dependency.path().into());
            }
        }
        None
    }

    fn holds(&self, dependency: &Dependency) -> bool {
        if self.is_users(dependency.path()) {
            dependency.holds_in(&self.spec.snapshot)
        } else {
            dependency.holds_on_disk()
        }
    }

    /// The toolchain's and the system's headers are many and nobody edits them, so they stay out of the snapshot.
    pub(super) fn is_users(&self, path: &Path) -> bool {
        let is_installed = path.starts_with("/usr") || self.spec.toolchain.owns(path);
        !is_installed || self.spec.snapshot.has_seen(path)
    }
}
