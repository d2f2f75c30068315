//! The user's files as they were when warpdial first looked at each.

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};

use super::cxx::{self, Include};
use super::dialect::Reliance;
use super::frozen::Frozen;
use super::history::Past;
use super::text;
use crate::binary::Binary;
use crate::support::diagnostic::{Error, Result};
use crate::support::files::{self, Stamp};
use crate::support::hash::ContentHash;
use crate::support::sync::lock;

/// A path is read from the disk once, and gives the same answer from then on, even if that was "no such file".
/// So all variants that share a snapshot are made of the same text, whatever is saved meanwhile.
#[derive(Default)]
pub struct Snapshot {
    entries: Mutex<BTreeMap<PathBuf, Entry>>,
    binaries: Mutex<BTreeMap<PathBuf, MappedBinary>>,
    /// Where it has the files of a commit or a pin, and not those on the disk.
    past: Option<Past>,
    /// Where it has the files of an earlier snapshot.
    frozen: Option<Arc<Frozen>>,
}

/// It is mapped and not read, so it is known by its stamp.
struct MappedBinary {
    stamp: Option<Stamp>,
    opened: Result<Arc<Binary>>,
}

/// What there was at a path. Each error is the one to give if a file is needed there.
#[derive(Clone)]
pub enum Entry {
    File(Arc<SavedFile>),
    Nothing(Error),
    Folder(Error),
    /// A pipe, or a file that is too large or forbidden.
    Unreadable(Error),
}

pub struct SavedFile {
    path: PathBuf,
    pub bytes: Arc<[u8]>,
    pub hash: ContentHash,
    /// It is `None` if the file was too young for its stamp to prove anything.
    pub(super) stamp: Option<Stamp>,
    text: OnceLock<Result<Arc<[u8]>>>,
    headers: OnceLock<Vec<Include>>,
    first_host_line: OnceLock<Option<u32>>,
    reliance: OnceLock<Reliance>,
}

impl Snapshot {
    pub fn of_past(past: Past) -> Self {
        Self { past: Some(past), ..Self::default() }
    }

    pub fn of_frozen(frozen: Arc<Frozen>) -> Self {
        Self { frozen: Some(frozen), ..Self::default() }
    }

    /// What to ask git for in place of `revision`, which may have meant another commit when the snapshot was taken.
    pub(super) fn commit_for<'a>(&'a self, revision: &'a str) -> &'a str {
        self.frozen.as_ref().and_then(|frozen| frozen.commits.get(revision)).map_or(revision, String::as_str)
    }

    /// A snapshot that has these texts, and what this one has seen of all other paths.
    pub fn with_texts(&self, texts: &BTreeMap<PathBuf, Arc<[u8]>>) -> Self {
        let mut entries = self.entries().clone();
        for (path, text) in texts {
            entries.insert(path.clone(), Entry::file(path, text.to_vec(), None));
        }
        Self { entries: entries.into(), frozen: self.frozen.clone(), ..Self::default() }
    }

    pub fn past(&self) -> Option<&Past> {
        self.past.as_ref()
    }

    pub fn binary(&self, path: &Path) -> Result<Arc<Binary>> {
        let mut binaries = lock(&self.binaries);
        let file = self.frozen.as_ref().map_or(path, |frozen| frozen.binary(path));
        let map = || MappedBinary { stamp: Stamp::of(path), opened: Binary::open(file).map(Arc::new) };
        binaries.entry(path.into()).or_insert_with(map).opened.clone()
    }

    pub fn entry(&self, path: &Path) -> Entry {
        if let Some(known) = self.entries().get(path) {
            return known.clone();
        }
        // The lock is not held while reading. Of two threads that read at once, the first to finish decides.
        let read = match (&self.past, &self.frozen) {
            (Some(past), _) => past.entry(path),
            (None, Some(frozen)) => frozen.entry(path),
            (None, None) => Entry::read(path),
        };
        self.entries().entry(path.into()).or_insert(read).clone()
    }

    pub fn file(&self, path: &Path) -> Result<Arc<SavedFile>> {
        match self.entry(path) {
            Entry::File(file) => Ok(file),
            Entry::Nothing(error) | Entry::Folder(error) | Entry::Unreadable(error) => Err(error),
        }
    }

    /// A file as a person would read it.
    pub fn text(&self, path: &Path) -> Result<String> {
        Ok(files::decode(&self.file(path)?.text()?))
    }

    /// A file that a tool starts from. NVRTC would take an empty one, and succeed without kernels.
    pub fn main_text(&self, path: &Path) -> Result<Arc<[u8]>> {
        let text = self.file(path)?.text()?;
        if text.trim_ascii().is_empty() {
            return Err(Error::input("this file is empty; it needs a kernel").at(path, None));
        }
        Ok(text)
    }

    /// The hashes of those of `paths` that are files.
    pub fn hashes(&self, paths: &[PathBuf]) -> Vec<ContentHash> {
        paths.iter().flat_map(|path| self.file(path)).map(|file| file.hash).collect()
    }

    pub fn has_seen(&self, path: &Path) -> bool {
        self.entries().contains_key(path)
    }

    pub(super) fn has_mapped(&self, path: &Path) -> bool {
        lock(&self.binaries).contains_key(path)
    }

    /// The paths at which it has found a file.
    pub fn files(&self) -> Vec<PathBuf> {
        self.entries()
            .iter()
            .filter(|(_, entry)| matches!(entry, Entry::File(_)))
            .map(|(path, _)| path.clone())
            .collect()
    }

    /// Every path that was read or looked for.
    pub fn paths(&self) -> Vec<PathBuf> {
        let mut paths: Vec<_> = self.entries().keys().cloned().collect();
        paths.extend(lock(&self.binaries).keys().cloned());
        paths
    }

    /// Whether the disk now holds something else at `path` than this snapshot does.
    pub fn is_edited(&self, path: &Path) -> bool {
        let Some(entry) = self.entries().get(path).cloned() else {
            let binaries = lock(&self.binaries);
            return binaries.get(path).is_some_and(|binary| binary.stamp != Stamp::of(path));
        };
        if let Entry::File(file) = &entry
            && file.stamp.is_some()
            && file.stamp == Stamp::of(path)
        {
            return false;
        }
        match (entry, Entry::read(path)) {
            (Entry::File(then), Entry::File(now)) => then.hash != now.hash,
            (then, now) => std::mem::discriminant(&then) != std::mem::discriminant(&now),
        }
    }

    /// The files that were saved, made or removed after this snapshot had looked at them.
    pub fn edited(&self) -> Vec<PathBuf> {
        let mut paths = self.paths();
        paths.retain(|path| self.is_edited(path));
        paths
    }

    fn entries(&self) -> MutexGuard<'_, BTreeMap<PathBuf, Entry>> {
        lock(&self.entries)
    }
}

impl fmt::Debug for Snapshot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Snapshot of {} paths", self.entries().len())
    }
}

impl Entry {
    pub(super) fn file(path: &Path, bytes: Vec<u8>, stamp: Option<Stamp>) -> Self {
        Self::File(Arc::new(SavedFile {
            path: path.into(),
            hash: ContentHash::of_bytes(&bytes),
            bytes: bytes.into(),
            stamp,
            text: OnceLock::new(),
            headers: OnceLock::new(),
            first_host_line: OnceLock::new(),
            reliance: OnceLock::new(),
        }))
    }

    pub(super) fn read(path: &Path) -> Self {
        // The stamp comes first: if the file changes while it is read, the stamp no longer matches.
        let stamp = Stamp::of(path);
        match files::read(path) {
            Ok(bytes) => Self::file(path, bytes, stamp.filter(|stamp| stamp.is_settled())),
            Err(error) if stamp.is_none() => Self::Nothing(error),
            Err(error) if path.is_dir() => Self::Folder(error),
            Err(error) => Self::Unreadable(error),
        }
    }
}

impl SavedFile {
    /// The bytes as a compiler must get them. They are [`Self::bytes`] itself unless they needed decoding.
    pub fn text(&self) -> Result<Arc<[u8]>> {
        self.text.get_or_init(|| text::for_compiler(&self.path, self.bytes.clone())).clone()
    }

    /// The first line that is plainly host code, if it has one.
    pub fn first_host_line(&self) -> Option<u32> {
        *self.first_host_line.get_or_init(|| cxx::host_code(&self.text().ok()?))
    }

    /// What it relies on that may differ between the front ends.
    pub fn reliance(&self) -> &Reliance {
        self.reliance.get_or_init(|| self.text().map(|text| Reliance::of(&text)).unwrap_or_default())
    }

    /// The headers that it includes, or asks `__has_include` about.
    pub fn headers(&self) -> &[Include] {
        self.headers.get_or_init(|| match self.text() {
            Ok(text) => [cxx::includes(&text), cxx::probed_headers(&text)].concat(),
            Err(_) => vec![],
        })
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn a_path_keeps_its_first_answer_and_edits_are_listed() {
        let folder = tempfile::tempdir().unwrap();
        let [edited, made, removed, touched] = ["a", "b", "c", "d"].map(|name| folder.path().join(name));
        for path in [&edited, &removed, &touched] {
            fs::write(path, "old").unwrap();
        }
        let snapshot = Snapshot::default();
        let texts = || [&edited, &made, &removed, &touched].map(|path| snapshot.text(path).ok());
        let before = texts();
        assert_eq!(snapshot.edited(), [] as [PathBuf; 0]);

        fs::write(&edited, "new").unwrap();
        fs::write(&made, "new").unwrap();
        fs::remove_file(&removed).unwrap();
        fs::write(&touched, "old").unwrap();
        assert_eq!(texts(), before);
        assert_eq!(snapshot.edited(), [edited, made, removed]);
    }
}
