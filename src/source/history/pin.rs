//! A source and its headers as they were at one moment, kept in the data folder.
//!
//! `pins/ID.json` lists the files, and `pins/files/HASH` has the bytes of each. Equal files are stored once.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::Found;
use crate::source::{Entry, Snapshot};
use crate::support::diagnostic::{Error, Result};
use crate::support::files;
use crate::support::hash::ContentHash;

const VERSION: u32 = 1;
/// No name in git has a colon.
const PREFIX: &str = "pin:";
const ID_LENGTH: usize = 10;

#[derive(Serialize, Deserialize)]
struct Record {
    version: u32,
    /// The paths start from the source's folder, so that a pin outlasts a move of the project. A path without a hash had
    /// no file.
    files: BTreeMap<PathBuf, Option<ContentHash>>,
    /// For each path that had a link on its way, the one of `files` that it led to.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    links: BTreeMap<PathBuf, PathBuf>,
}

pub struct Pin {
    /// The paths are resolved.
    files: HashMap<PathBuf, Option<ContentHash>>,
    links: HashMap<PathBuf, PathBuf>,
}

/// The pin that a value of `revision` names, if it is not one of git's.
pub fn id_in(revision: &str) -> Option<&str> {
    revision.strip_prefix(PREFIX)
}

/// Keeps what `snapshot` has at `paths`, and gives the value of `revision` for that. Equal files give an equal value.
pub fn write(snapshot: &Snapshot, source: &Path, paths: &[PathBuf]) -> Result<String> {
    let mut record = Record { version: VERSION, files: BTreeMap::new(), links: BTreeMap::new() };
    let _ = std::fs::create_dir_all(folder().join("files"));
    for path in paths {
        let hash = match snapshot.entry(path) {
            Entry::File(file) => {
                if stored_bytes(file.hash).is_err() {
                    files::write_atomically(&stored_path(file.hash), &file.bytes)?;
                }
                Some(file.hash)
            }
            Entry::Nothing(_) | Entry::Folder(_) => None,
            Entry::Unreadable(error) => return Err(error),
        };
        let real = files::relative_to(&home(source), &files::resolved(path));
        let written = files::relative_to(&home_as_written(source), &files::tidy(path));
        if written != real {
            record.links.insert(written, real.clone());
        }
        record.files.insert(real, hash);
    }
    let id = ContentHash::of(&(&record.files, &record.links)).to_string()[..ID_LENGTH].to_owned();
    files::write_record(&folder().join(format!("{id}.json")), &record)?;
    Ok(format!("{PREFIX}{id}"))
}

impl Pin {
    pub fn read(id: &str, source: &Path) -> Result<Self> {
        let path = folder().join(format!("{id}.json"));
        if !id.bytes().all(|byte| byte.is_ascii_hexdigit()) || !path.exists() {
            return Err(Error::input(format!(
                "there is no {PREFIX}{id} in {}; a pin stays on the machine on which the TUI made it",
                folder().display()
            )));
        }
        let damaged = |why: serde_json::Error| Error::input(format!("this pin is damaged: {why}")).at(&path, None);
        let json: serde_json::Value = serde_json::from_str(&files::read_text(&path)?).map_err(damaged)?;
        if json["version"].as_u64().is_some_and(|version| version > VERSION.into()) {
            return Err(Error::input("a newer warpdial made this pin; update to open it").at(&path, None));
        }
        let record: Record = serde_json::from_value(json).map_err(damaged)?;
        let (home, home_as_written) = (home(source), home_as_written(source));
        let real = |name: PathBuf| files::tidy(&home.join(name));
        let link = |(written, target)| (files::tidy(&home_as_written.join::<PathBuf>(written)), real(target));
        Ok(Self {
            files: record.files.into_iter().map(|(name, hash)| (real(name), hash)).collect(),
            links: record.links.into_iter().map(link).collect(),
        })
    }

    pub(super) fn find(&self, path: &Path) -> Result<Found> {
        let written = files::tidy(path);
        let then = self.links.get(&written).unwrap_or(&written);
        Ok(match self.files.get(then).or_else(|| self.files.get(&files::resolved(path))) {
            Some(Some(hash)) => Found::File(stored_bytes(*hash)?),
            Some(None) => Found::Nothing,
            None => Found::Unknown("not part of the pin"),
        })
    }

    pub fn paths(&self) -> impl Iterator<Item = &PathBuf> {
        self.files.keys()
    }

    /// Writes its files where the disk has other bytes, and gives their paths. It writes nothing unless `backup` has all
    /// that would be replaced.
    pub fn restore(&self, backup: &Self) -> Result<Vec<PathBuf>> {
        let unlinked = self.files.iter().filter(|(_, hash)| hash.is_some()).map(|(path, _)| (path, path));
        let linked = self.links.iter().filter(|(_, target)| matches!(self.files.get(*target), Some(Some(_))));
        if let Some((path, then)) = linked.chain(unlinked).find(|(path, then)| files::resolved(path) != **then) {
            let [path, then, now] = [path, then, &files::resolved(path)].map(|path| files::short(path));
            return Err(Error::failed(format!("nothing was restored, as {path} leads to {now}; make it {then} again")));
        }
        let mut writes = BTreeMap::new();
        for (path, &hash) in &self.files {
            let Some(hash) = hash else { continue };
            let on_disk = if path.exists() { Some(ContentHash::of_bytes(&files::read(path)?)) } else { None };
            if on_disk == Some(hash) {
                continue;
            }
            if backup.files.get(path) != Some(&on_disk) {
                return Err(Error::failed(format!(
                    "nothing was restored, as {} has just changed; try again",
                    files::short(path)
                )));
            }
            writes.insert(path.clone(), stored_bytes(hash)?);
        }
        for (path, bytes) in &writes {
            // If this fails, the write says why.
            let _ = path.parent().map(std::fs::create_dir_all);
            files::write_atomically(path, bytes)?;
        }
        Ok(writes.into_keys().collect())
    }
}

fn home(source: &Path) -> PathBuf {
    files::resolved(source.parent().unwrap_or(source))
}

fn home_as_written(source: &Path) -> PathBuf {
    files::tidy(source.parent().unwrap_or(source))
}

fn folder() -> PathBuf {
    files::data_folder().join("pins")
}

fn stored_path(hash: ContentHash) -> PathBuf {
    folder().join("files").join(hash.to_string())
}

fn stored_bytes(hash: ContentHash) -> Result<Vec<u8>> {
    let path = stored_path(hash);
    let bytes = files::read(&path)?;
    if ContentHash::of_bytes(&bytes) != hash {
        return Err(Error::input("this file of a pin is damaged").at(&path, None));
    }
    Ok(bytes)
}
