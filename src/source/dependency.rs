//! What a tool saw of the file system, so that its cached result is used only while all of that holds.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::{Entry, Snapshot};
use crate::support::files::{self, Stamp};
use crate::support::hash::ContentHash;

/// File times come from a clock that lags by up to a tick.
const CLOCK_TICK_SECONDS: f64 = 0.01;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Dependency {
    path: String,
    seen: Seen,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
enum Seen {
    /// It was looked for in vain. A header that appears here may shadow another.
    Absent,
    /// The stamp is `None` if the file was too young for it to prove anything.
    Content(Option<Stamp>, ContentHash),
    /// It may have changed while it was being read, or could not be read.
    Uncertain,
}

impl Dependency {
    fn new(path: &Path, seen: Seen) -> Self {
        match path.to_str() {
            Some(path) => Self { path: path.into(), seen },
            None => Self { path: path.to_string_lossy().into(), seen: Seen::Uncertain },
        }
    }

    pub fn absent(path: &Path) -> Self {
        Self::new(path, Seen::Absent)
    }

    fn uncertain(path: &Path) -> Self {
        Self::new(path, Seen::Uncertain)
    }

    /// `stamp` was taken before `bytes` were read.
    pub fn content(path: &Path, stamp: Stamp, bytes: &[u8]) -> Self {
        Self::new(path, Seen::Content(stamp.is_settled().then_some(stamp), ContentHash::of_bytes(bytes)))
    }

    /// A file that was handed over from memory.
    pub fn of_hash(path: &Path, hash: ContentHash) -> Self {
        Self::new(path, Seen::Content(None, hash))
    }

    /// A file that another program has read at some time since `started`, which came from [`files::now`].
    pub fn read_since(path: &Path, started: f64) -> Self {
        match (files::read(path), Stamp::of(path)) {
            (Ok(bytes), Some(stamp)) if stamp.seconds() < started - CLOCK_TICK_SECONDS => {
                Self::content(path, stamp, &bytes)
            }
            _ => Self::uncertain(path),
        }
    }

    pub fn path(&self) -> &Path {
        Path::new(&self.path)
    }

    pub fn is_absent(&self) -> bool {
        self.seen == Seen::Absent
    }

    pub fn is_uncertain(&self) -> bool {
        self.seen == Seen::Uncertain
    }

    pub fn holds_on_disk(&self) -> bool {
        match self.seen {
            Seen::Absent => !self.path().exists(),
            Seen::Content(Some(stamp), _) if Stamp::of(self.path()) == Some(stamp) => true,
            Seen::Content(_, hash) => files::read(self.path()).is_ok_and(|now| ContentHash::of_bytes(&now) == hash),
            Seen::Uncertain => false,
        }
    }

    pub fn holds_in(&self, snapshot: &Snapshot) -> bool {
        match (&self.seen, snapshot.entry(self.path())) {
            (Seen::Absent, Entry::Nothing(_)) => true,
            (Seen::Content(_, hash), Entry::File(file)) => file.hash == *hash,
            _ => false,
        }
    }
}
