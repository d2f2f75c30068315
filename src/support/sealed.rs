//! The JSON files of recordings. Each has a version, and a hash of its content by which damage is seen.

use std::collections::BTreeMap;
use std::io::Read;
use std::path::Path;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::diagnostic::{Error, Result};
use super::files;
use super::hash::ContentHash;

/// This is the first key of each such file, and its value is the version.
const MARK: &str = "warpdial_recording";

#[derive(Serialize, Deserialize)]
struct Envelope {
    warpdial_recording: u32,
    /// It is the hash of the text of `content`, as it stands in the file.
    hash: ContentHash,
    content: Box<RawValue>,
}

/// Whether the file starts as one of these does, whatever follows.
pub fn is_sealed(path: &Path) -> bool {
    let mut start = Vec::new();
    let is_read = files::open(path).is_ok_and(|file| file.take(64).read_to_end(&mut start).is_ok());
    is_read && files::decode(&start).contains(MARK)
}

pub fn write(path: &Path, version: u32, content: &impl Serialize) -> Result<()> {
    let content = serde_json::value::to_raw_value(content).map_err(|error| Error::failed(error.to_string()))?;
    let hash = ContentHash::of_bytes(content.get().as_bytes());
    files::write_record(path, &Envelope { warpdial_recording: version, hash, content })
}

/// Reads a file of a version up to `newest`.
pub fn read<T: DeserializeOwned>(path: &Path, newest: u32) -> Result<T> {
    let text = files::decode(&files::read(path)?);
    let keys: BTreeMap<&str, &RawValue> = serde_json::from_str(&text).map_err(|_| damaged(path))?;
    let version: u32 = keys.get(MARK).and_then(|version| version.get().parse().ok()).ok_or_else(|| damaged(path))?;
    if version > newest {
        let message = format!("this recording is of version {version}, which needs a newer warpdial");
        return Err(Error::input(message).at(path, None));
    }
    let Envelope { hash, content, .. } = serde_json::from_str(&text).map_err(|_| damaged(path))?;
    if version == 0 || hash != ContentHash::of_bytes(content.get().as_bytes()) {
        return Err(damaged(path));
    }
    serde_json::from_str(content.get()).map_err(|_| damaged(path))
}

pub fn damaged(path: &Path) -> Error {
    Error::input("this part of a recording is damaged or missing; copy the folder again, or record again")
        .at(path, None)
}
