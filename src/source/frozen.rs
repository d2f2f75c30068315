//! A snapshot that has been written to a folder, for processes that start later and elsewhere.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{Entry, Snapshot};
use crate::support::diagnostic::{Error, Result};
use crate::support::files::{self, Stamp};
use crate::support::hash::ContentHash;

/// Only a copy of the binary that wrote it reads it, so it has no version.
#[derive(Debug, Serialize, Deserialize)]
pub struct Frozen {
    folder: PathBuf,
    /// This is in seconds since 1970, by the clock of the file system.
    taken: f64,
    entries: BTreeMap<PathBuf, Was>,
    /// Each binary has a copy.
    binaries: BTreeMap<PathBuf, PathBuf>,
    /// These are the commits that names such as HEAD meant.
    pub commits: BTreeMap<String, String>,
}

#[derive(Debug, Serialize, Deserialize)]
enum Was {
    File(ContentHash, Option<Stamp>),
    Nothing(Error),
    Folder(Error),
}

impl Frozen {
    /// Keeps all that `snapshot` has looked at in `folder`.
    pub fn write(snapshot: &Snapshot, folder: &Path) -> Result<Self> {
        files::make_folder(folder)?;
        let taken = Stamp::of(folder).map_or_else(files::now, Stamp::seconds);
        let (mut entries, mut binaries) = (BTreeMap::new(), BTreeMap::new());
        for path in snapshot.paths() {
            if snapshot.has_mapped(&path) && path.exists() {
                let copy = files::copy_into(&folder.join(format!("binary-{}", binaries.len())), &path)?;
                binaries.insert(path, copy);
                continue;
            }
            let was = match snapshot.entry(&path) {
                Entry::File(file) => {
                    // One `fsync` for each of CUTLASS's headers would take long on a network folder.
                    let written = std::fs::write(folder.join(file.hash.to_string()), &file.bytes);
                    let unwritable =
                        |error| format!("cannot write in {}: {}", files::short(folder), files::reason(&error));
                    written.map_err(|error| Error::failed(unwritable(error)))?;
                    Was::File(file.hash, file.stamp)
                }
                Entry::Nothing(error) => Was::Nothing(error),
                Entry::Folder(error) => Was::Folder(error),
                Entry::Unreadable(_) => continue,
            };
            entries.insert(path, was);
        }
        Ok(Self { folder: folder.into(), taken, entries, binaries, commits: BTreeMap::new() })
    }

    /// A file that it lacks, such as a header that only some variants reach, comes from the disk unless it is newer.
    pub(super) fn entry(&self, path: &Path) -> Entry {
        match self.entries.get(path) {
            Some(&Was::File(hash, stamp)) => match files::read(&self.folder.join(hash.to_string())) {
                Ok(bytes) if ContentHash::of_bytes(&bytes) == hash => Entry::file(path, bytes, stamp),
                _ => Entry::Unreadable(Error::input("the job's copy of this file is damaged").at(path, None)),
            },
            Some(Was::Nothing(error)) => Entry::Nothing(error.clone()),
            Some(Was::Folder(error)) => Entry::Folder(error.clone()),
            None if path.is_file() && Stamp::of(path).is_some_and(|stamp| stamp.seconds() > self.taken) => {
                let why = "this file is not in the job's snapshot, and was saved after that; submit the job again";
                Entry::Unreadable(Error::input(why).at(path, None))
            }
            None => Entry::read(path),
        }
    }

    pub(super) fn binary<'a>(&'a self, path: &'a Path) -> &'a Path {
        self.binaries.get(path).map_or(path, PathBuf::as_path)
    }
}
