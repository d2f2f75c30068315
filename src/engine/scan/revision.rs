//! The plan for a project's sources as git has them at a revision.

use std::collections::{BTreeSet, HashSet};
use std::path::PathBuf;
use std::sync::Arc;

use super::plan::{Plan, Unit, UnitKind};
use super::{Scan, sources};
use crate::engine::Opening;
use crate::engine::history::REVISION;
use crate::options::{Key, Settings};
use crate::project::import;
use crate::source::history::Commit;
use crate::source::history::git::Repository;
use crate::support::diagnostic::{Diagnostic, Result};
use crate::support::files;

impl Plan {
    /// The same sources with the same flags as the request's revision has them, and those that are gone since.
    pub(super) fn at_revision(&self) -> Result<Option<Self>> {
        let Some(revision) = &self.request.revision else { return Ok(None) };
        let mut earlier = Self { start: Scan::default(), ..self.clone() };
        let present: Vec<_> = self.sources().collect();
        for place in self.folders.iter().map(PathBuf::as_path).chain(present.first().copied()) {
            // A database also lists generated sources, whose folders may lie outside the repository.
            match Repository::of(place).and_then(|repository| Commit::named(&repository, revision)) {
                Ok(commit) if earlier.commits.iter().all(|known| !Arc::ptr_eq(known, &commit)) => {
                    earlier.commits.push(commit)
                }
                Err(error) if earlier.commits.is_empty() && present.first() == Some(&place) => return Err(error),
                _ => {}
            }
        }
        earlier.start.label = earlier.commits.first().map_or(revision.clone(), |commit| commit.label(revision));
        let message = "both sides are compiled with today's flags, so a change to the build's flags does not show";
        earlier.start.diagnostics.push(Diagnostic::note(message).with_code(REVISION));
        for file in self.gone_since(&earlier.commits)? {
            // A database that has not been made again still lists it.
            earlier.units.retain(|unit| unit.file != file);
            // It gets the flags of the source nearest to it.
            let shared = |unit: &&Unit| unit.file.iter().zip(&file).take_while(|(a, b)| a == b).count();
            if let Some(Unit { kind: UnitKind::Source { opened, opening }, .. }) =
                self.units.iter().filter(|unit| unit.file.exists()).max_by_key(shared)
            {
                let opening = Opening { ignore_project: true, ..Opening::clone(opening) }.into();
                let own = Settings::default().with(&Key::SOURCE, &*file.to_string_lossy());
                let kind = UnitKind::Source { opened: opened.clone(), opening };
                earlier.units.push(Unit { file, own, request: self.request.clone(), kind });
            }
        }
        for unit in &mut earlier.units {
            unit.own.set(&Key::REVISION, revision.as_str());
        }
        Ok(Some(earlier))
    }

    /// The sources that `commits` have in its folders, and that are neither there now nor have been renamed.
    fn gone_since(&self, commits: &[Arc<Commit>]) -> Result<BTreeSet<PathBuf>> {
        let mut gone = BTreeSet::new();
        for commit in commits {
            let mut missing: HashSet<_> =
                commit.files().filter(|path| import::is_cuda(path) && !path.exists()).collect();
            if missing.is_empty() {
                continue;
            }
            let had: HashSet<_> = commit.files().collect();
            for source in self.sources().map(files::resolved) {
                if source.starts_with(&commit.repository.top)
                    && !had.contains(source.as_path())
                    && let Some(earlier) = commit.earlier_path(&source)?
                {
                    missing.remove(earlier.as_path());
                }
            }
            for path in missing {
                gone.extend(self.folders.iter().find_map(|folder| sources::within(folder, path)));
            }
        }
        Ok(gone)
    }
}
