//! What a compile saw of the file system, so that a cached result is used only while all of it holds.

use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use serde::{Deserialize, Serialize};

use crate::support::files::{self, Stamp};

/// A file this young could change again without its time moving, so its stamp proves nothing.
const CLOCK_STEP_SECONDS: f64 = 2.5;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Dependency {
    pub path: String,
    seen: Seen,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
enum Seen {
    /// Looked for in vain. A header that appears here may shadow another.
    Absent,
    Content(Option<Stamp>, u128),
    /// It may have changed while it was being read, or could not be read.
    Uncertain,
}

impl Dependency {
    pub fn absent(path: &Path) -> Self {
        Self {
            path: path.to_string_lossy().into(),
            seen: if path.to_str().is_some() { Seen::Absent } else { Seen::Uncertain },
        }
    }

    pub fn uncertain(path: &Path) -> Self {
        Self { path: path.to_string_lossy().into(), seen: Seen::Uncertain }
    }

    /// `stamp` was taken before `bytes` were read.
    pub fn content(path: &Path, stamp: Stamp, bytes: &[u8]) -> Self {
        let settled = Some(stamp).filter(|stamp| now() - stamp.seconds() > CLOCK_STEP_SECONDS);
        Self { path: path.to_string_lossy().into(), seen: Seen::Content(settled, digest(bytes)) }
    }

    /// A file that another program has read at some time since `started`, which came from [`now`].
    pub fn read_since(path: &Path, started: f64) -> Self {
        // File times come from a clock that lags by up to a tick.
        match (files::read(path), Stamp::of(path)) {
            (Ok(bytes), Some(stamp)) if stamp.seconds() < started - 0.01 => Self::content(path, stamp, &bytes),
            _ => Self::uncertain(path),
        }
    }

    pub fn holds(&self) -> bool {
        let path = Path::new(&self.path);
        match self.seen {
            Seen::Absent => !path.exists(),
            Seen::Content(stamp, hash) => {
                (stamp.is_some() && stamp == Stamp::of(path)) || files::read(path).is_ok_and(|now| digest(&now) == hash)
            }
            Seen::Uncertain => false,
        }
    }
}

/// The paths that lie outside `folders`.
pub fn outside<'a>(dependencies: &'a [Dependency], folders: &'a [PathBuf]) -> impl Iterator<Item = PathBuf> + 'a {
    let paths = dependencies.iter().map(|dependency| Path::new(&dependency.path));
    paths.filter(|path| !folders.iter().any(|folder| path.starts_with(folder))).map(PathBuf::from)
}

pub fn now() -> f64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs_f64()
}

fn digest(bytes: &[u8]) -> u128 {
    u128::from_le_bytes(*blake3::hash(bytes).as_bytes().first_chunk().expect("a hash has 32 bytes"))
}
