//! Running a front end through the cache, and holding it to the snapshot.
//!
//! A compiler reads headers from the disk, which may have moved on since the snapshot. So it is handed the snapshot's
//! text of each file that was edited, and what it read is checked afterwards.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use serde::Serialize;

use super::{Prepared, Run};
use crate::compile::{Compilation, named_files};
use crate::source::dependency::Dependency;
use crate::source::tree::Tree;
use crate::support::cache::CacheKey;
use crate::support::diagnostic::{Error, Result};
use crate::support::files::{self, tidy};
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
        // These lie beyond the tree, and the tool has been seen to find something else there than the snapshot has.
        let mut unforeseen: Vec<PathBuf> = vec![];
        let mut seen_before = HashSet::new();
        loop {
            let tree = self.tree_with_edits_undone(&unforeseen);
            let mut outcome = run(&tree)?;
            let in_memory: HashSet<_> = tree.files.iter().filter(|f| f.in_memory).map(|f| tidy(&f.path)).collect();
            if let Some(dependencies) = &mut outcome.dependencies {
                dependencies.retain(|dependency| !in_memory.contains(&tidy(dependency.path())));
                let beyond_tree = &tree.files[self.tree.files.len()..];
                dependencies.extend(beyond_tree.iter().map(|file| Dependency::of_hash(&file.path, file.hash)));
            }
            let edits = self.edits_seen_by(&outcome, &tree);
            if edits.is_empty() {
                return Ok(outcome);
            }
            // The next try hands them over from memory.
            for path in edits {
                if !seen_before.insert(path.clone()) {
                    return Err(self.cannot_hand_over(&path));
                }
                if self.tree.files.iter().all(|file| tidy(&file.path) != tidy(&path)) {
                    unforeseen.push(path);
                }
            }
        }
    }

    fn tree_with_edits_undone(&self, unforeseen: &[PathBuf]) -> Tree {
        let (snapshot, mut tree) = (&self.spec.snapshot, self.tree.clone());
        for path in unforeseen {
            tree.add(snapshot, path);
        }
        for file in &mut tree.files {
            file.in_memory = file.in_memory || snapshot.is_edited(&file.path);
        }
        tree.hidden = tree.vacant.iter().filter(|path| path.is_file()).cloned().collect();
        tree
    }

    /// The paths at which the tool may have found something else than the snapshot has.
    fn edits_seen_by(&self, run: &Run, tree: &Tree) -> BTreeSet<PathBuf> {
        let snapshot = &self.spec.snapshot;
        let on_disk = tree.files.iter().filter(|file| !file.in_memory).map(|file| &file.path);
        let mut edits: BTreeSet<_> = on_disk.filter(|path| snapshot.is_edited(path)).cloned().collect();
        edits.extend(tree.vacant.iter().filter(|path| path.is_file() && !tree.hidden.contains(path)).cloned());
        for dependency in run.dependencies.iter().flatten().filter(|dependency| self.is_users(dependency.path())) {
            let is_other = if dependency.is_uncertain() {
                // A file of the past is first looked at here.
                snapshot.entry(dependency.path());
                snapshot.is_edited(dependency.path())
            } else {
                !dependency.holds_in(snapshot)
            };
            if is_other {
                edits.insert(dependency.path().into());
            }
        }
        edits
    }

    fn cannot_hand_over(&self, path: &Path) -> Error {
        let Some(past) = self.spec.snapshot.past() else { return named_files::edited(path) };
        Error::failed(format!(
            "{} is not as it was at {}, and the compiler reaches it by a way that warpdial cannot redirect; \
             check that revision out with `git worktree add`, and compare the two files",
            files::short(path),
            past.label
        ))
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
