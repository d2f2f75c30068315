//! The user's files as they were: at a revision of git, or when they were pinned.

mod commit;
pub mod git;
pub mod pin;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

pub use commit::Commit;
use pin::Pin;

use super::{Entry, Snapshot};
use crate::support::diagnostic::{Cause, Diagnostic, Error, Result};
use crate::support::files;
use crate::support::sync::lock;

/// The code of the error that a source did not exist yet.
pub const NOT_YET: &str = "not-at-revision";

/// What the past has at a path.
enum Found {
    File(Vec<u8>),
    Folder,
    Nothing,
    /// It cannot tell, since the file is as these words say.
    Unknown(&'static str),
}

enum Origin {
    Commit(Arc<Commit>),
    Pin(Pin),
}

pub struct Past {
    /// What to call it: `HEAD (1a2b3c4)`.
    pub label: String,
    origin: Origin,
    /// It stands in for what the past does not have.
    present: Arc<Snapshot>,
    /// The paths at which it did, each with the reason.
    from_present: Mutex<BTreeMap<PathBuf, &'static str>>,
}

impl Past {
    /// `revision` is one of the repository that holds `source`, or a pin of `source`.
    pub fn open(present: &Arc<Snapshot>, source: &Path, revision: &str) -> Result<Self> {
        let (origin, label) = match pin::id_in(revision) {
            Some(id) => (Origin::Pin(Pin::read(id, source)?), revision.into()),
            None => {
                let repository = git::Repository::of(source)?;
                // So a commit or a checkout shows as an edit, after which the name may mean another commit.
                for path in &repository.head_files {
                    present.entry(path);
                }
                let commit = Commit::named(&repository, present.commit_for(revision))?;
                let label = commit.label(revision);
                (Origin::Commit(commit), label)
            }
        };
        Ok(Self { label, origin, present: present.clone(), from_present: Mutex::default() })
    }

    /// The hash of its commit, unless it is a pin.
    pub fn commit(&self) -> Option<&str> {
        match &self.origin {
            Origin::Commit(commit) => Some(&commit.hash),
            Origin::Pin(_) => None,
        }
    }

    pub(super) fn entry(&self, path: &Path) -> Entry {
        let absent = |what: &str| Error::input(format!("{} was {what} at {}", files::short(path), self.label));
        match self.find(path) {
            Ok(Found::File(bytes)) => Entry::file(path, bytes, None),
            Ok(Found::Folder) => Entry::Folder(absent("a folder")),
            Ok(Found::Nothing) => Entry::Nothing(absent("not there")),
            Ok(Found::Unknown(why)) => {
                lock(&self.from_present).insert(path.into(), why);
                // A `..` may lead out of a folder that only the past has.
                self.present.entry(&if path.exists() { path.into() } else { files::tidy(path) })
            }
            Err(error) => Entry::Unreadable(error),
        }
    }

    fn find(&self, path: &Path) -> Result<Found> {
        match &self.origin {
            Origin::Commit(commit) => commit.find(path),
            Origin::Pin(pin) => pin.find(path),
        }
    }

    /// The path that a source had, which may have been renamed since. A source that a build generates keeps its own.
    pub fn path_of(&self, source: &Path) -> Result<PathBuf> {
        let way_out = match (self.find(source)?, &self.origin) {
            (Found::File(_), _) => return Ok(source.into()),
            (_, Origin::Pin(_)) => "it was made of another source",
            (_, Origin::Commit(commit)) => {
                if let Some(earlier) = commit.earlier_path(source)? {
                    return Ok(earlier);
                }
                if commit.repository.ignores(source) {
                    return Ok(source.into());
                }
                "if it had another name then, `git add` both names, or give that as source=OLD_NAME"
            }
        };
        let message = format!("{} has no {}; {way_out}", self.label, files::short(source));
        Err(Error::new(Cause::Input, Diagnostic::error(message).with_code(NOT_YET)))
    }

    /// Today's include folders, each followed by the one that it was renamed from.
    pub fn include_folders(&self, today: &[PathBuf]) -> Result<Vec<PathBuf>> {
        let mut folders = vec![];
        for folder in today {
            folders.push(folder.clone());
            if let Origin::Commit(commit) = &self.origin {
                folders.extend(commit.earlier_folder(folder)?);
            }
        }
        Ok(folders)
    }

    /// Those of `read` that were taken from the present, by the reason.
    pub fn taken_from_present<'a>(&self, read: &'a [PathBuf]) -> BTreeMap<&'static str, Vec<&'a Path>> {
        let from_present = lock(&self.from_present);
        let mut by_reason = BTreeMap::<_, Vec<&Path>>::new();
        for path in read {
            if let Some(&why) = from_present.get(path)
                && by_reason.get(why).is_none_or(|listed| !listed.contains(&path.as_path()))
            {
                by_reason.entry(why).or_default().push(path);
            }
        }
        by_reason
    }
}
