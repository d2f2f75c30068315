//! Which sources a folder stands for.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use crate::binary;
use crate::project::import;
use crate::support::diagnostic::{Diagnostic, Error};
use crate::support::{files, text};

const MOST_NAMED: usize = 4;

pub struct Sources {
    pub paths: Vec<PathBuf>,
    /// The folders that could not be listed.
    pub faults: Vec<Error>,
    pub note: Option<Diagnostic>,
}

/// The `.cu` files under `folder`, outside the folders of builds. A build's own folder has none.
pub fn all_under(folder: &Path) -> (Vec<PathBuf>, Vec<Error>) {
    if binary::is_build_folder(folder) {
        return Default::default();
    }
    let (mut paths, faults) = binary::files_under(folder, |inner| !binary::is_build_folder(inner));
    paths.retain(|path| import::is_cuda(path));
    (paths, faults)
}

/// Where the project's build compiles some of the sources, the others are fragments or turned off, and are left out.
pub fn in_folder(folder: &Path) -> Sources {
    let (found, faults) = all_under(folder);
    for database in import::places(&folder.join("*")).filter(|database| database.is_file()) {
        let listed = import::sources(&database).unwrap_or_default();
        let mut built: Vec<_> = listed.iter().filter_map(|path| within(folder, path)).collect();
        if built.is_empty() {
            continue;
        }
        built.sort();
        let known: HashSet<_> = built.iter().collect();
        let others: Vec<_> = found.iter().filter(|path| !known.contains(path)).collect();
        let message = format!(
            "{} does not build {}, which the scan leaves out unless you name them: {}",
            files::short(&database),
            text::count(others.len(), "source"),
            text::some_of(others.iter().map(|path| files::short(path)), MOST_NAMED)
        );
        let note = (!others.is_empty()).then(|| Diagnostic::note(message).with_code("not-built"));
        return Sources { paths: built, faults, note };
    }
    Sources { paths: found, faults, note: None }
}

/// `path` as it is reached from `folder`, if it lies under that.
pub fn within(folder: &Path, path: &Path) -> Option<PathBuf> {
    Some(folder.join(files::resolved(path).strip_prefix(files::resolved(folder)).ok()?))
}
