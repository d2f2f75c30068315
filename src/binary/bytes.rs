//! A part of a mapped file. Libraries run to gigabytes, of which few bytes are ever needed.

use std::fs::File;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::support::diagnostic::{Error, Result};
use crate::support::files::{self, Stamp};
use crate::support::mapping::Mapping;

#[derive(Clone)]
pub struct Bytes {
    storage: Arc<Storage>,
    range: Range<usize>,
}

enum Storage {
    /// The stamp is from before the file was mapped.
    File(Mapping, PathBuf, Option<Stamp>),
    /// A temporary file that has no name, so that nobody can change it.
    Unpacked(Mapping),
    #[cfg(any(test, fuzzing))]
    Held(Vec<u8>),
}

impl Bytes {
    pub fn of_file(path: &Path) -> Result<Self> {
        let stamp = Stamp::of(path);
        let mapping = Mapping::of(&files::open(path)?).map_err(|error| files::unreadable(path, &error))?;
        Ok(Self::whole(Storage::File(mapping, path.into(), stamp)))
    }

    pub fn of_unpacked(file: &File) -> std::io::Result<Self> {
        Ok(Self::whole(Storage::Unpacked(Mapping::of(file)?)))
    }

    #[cfg(any(test, fuzzing))]
    pub fn held(bytes: Vec<u8>) -> Self {
        Self::whole(Storage::Held(bytes))
    }

    fn whole(storage: Storage) -> Self {
        Self { range: 0..storage.bytes().len(), storage: storage.into() }
    }

    pub fn get(&self) -> &[u8] {
        &self.storage.bytes()[self.range.clone()]
    }

    /// There is none if it would reach past the end.
    pub fn part(&self, offset: u64, length: u64) -> Option<Self> {
        let start = self.range.start.checked_add(offset.try_into().ok()?)?;
        let end = start.checked_add(length.try_into().ok()?)?;
        (end <= self.range.end).then(|| Self { storage: self.storage.clone(), range: start..end })
    }

    /// A mapping shows what is written to its file later, so this comes before each use of one that was kept.
    pub fn refuse_changes(&self) -> Result<()> {
        match &*self.storage {
            Storage::File(_, path, stamp) if Stamp::of(path) != *stamp => {
                Err(Error::failed("this file changed while it was being read; run it again").at(path, None))
            }
            _ => Ok(()),
        }
    }

    /// Gives back the memory that reading these bytes has taken.
    pub fn release(&self) {
        match &*self.storage {
            Storage::File(mapping, ..) | Storage::Unpacked(mapping) => mapping.release(self.range.clone()),
            #[cfg(any(test, fuzzing))]
            Storage::Held(_) => {}
        }
    }
}

impl Storage {
    fn bytes(&self) -> &[u8] {
        match self {
            Self::File(mapping, ..) | Self::Unpacked(mapping) => mapping.bytes(),
            #[cfg(any(test, fuzzing))]
            Self::Held(bytes) => bytes,
        }
    }
}

/// Refuses what claims to unpack to far more than device code ever does, before any of it is unpacked.
pub fn refuse_expansion(packed: usize, unpacked: u64) -> Result<(), String> {
    const ALWAYS_ALLOWED: u64 = 256 << 20;
    const MOST_TIMES: u64 = 200;
    if unpacked > ALWAYS_ALLOWED + MOST_TIMES * packed as u64 {
        return Err(format!("its {packed} bytes would unpack to {} MB, which no real code does", unpacked >> 20));
    }
    Ok(())
}
