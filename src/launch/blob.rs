//! Data that a launch refers to by its hash: a cubin, or the elements in a file.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use serde::{Deserialize, Serialize};

use crate::support::files::{self, Stamp};
use crate::support::hash::ContentHash;
use crate::support::sync::lock;

/// The name of some bytes, which is the same on any machine.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct BlobId {
    pub hash: ContentHash,
    pub bytes: u64,
}

/// Some bytes, and where this machine has them. A clone shares them.
#[derive(Clone, Debug)]
pub struct Blob {
    pub id: BlobId,
    origin: Origin,
}

#[derive(Clone, Debug)]
enum Origin {
    Memory(Arc<[u8]>),
    File { path: PathBuf, start: u64 },
}

impl Blob {
    pub fn in_memory(bytes: Arc<[u8]>) -> Self {
        let id = BlobId { hash: ContentHash::of_bytes(&bytes), bytes: bytes.len() as u64 };
        Self { id, origin: Origin::Memory(bytes) }
    }

    /// The `bytes` bytes of a file from `start` on. They are hashed now, and read again only when they are needed.
    pub fn in_file(path: &Path, start: u64, bytes: u64) -> io::Result<Self> {
        let path = std::path::absolute(path)?;
        let id = BlobId { hash: remembered_hash(&path, start, bytes)?, bytes };
        Ok(Self { id, origin: Origin::File { path, start } })
    }

    pub fn read(&self, offset: u64, length: usize) -> io::Result<Vec<u8>> {
        match &self.origin {
            Origin::Memory(bytes) => Ok(bytes[offset as usize..][..length].to_vec()),
            Origin::File { path, start } => {
                let mut bytes = vec![0; length];
                File::open(path)?.read_exact_at(&mut bytes, start + offset)?;
                Ok(bytes)
            }
        }
    }

    /// What a message calls it.
    pub fn name(&self) -> String {
        match &self.origin {
            Origin::Memory(_) => "the cubin".into(),
            Origin::File { path, .. } => files::short(path),
        }
    }
}

/// Hashes a part of a file once, however many variants of a sweep use it.
fn remembered_hash(path: &Path, start: u64, bytes: u64) -> io::Result<ContentHash> {
    static HASHES: Mutex<BTreeMap<ContentHash, ContentHash>> = Mutex::new(BTreeMap::new());
    let stamp = Stamp::of(path);
    if !stamp.is_some_and(Stamp::is_settled) {
        return hash_part(path, start, bytes);
    }
    let part = ContentHash::of(&(path.as_os_str(), stamp, start, bytes));
    // The lock is held while hashing, so that variants which are planned together wait for one pass over the file.
    let mut hashes = lock(&HASHES);
    if let Some(&hash) = hashes.get(&part) {
        return Ok(hash);
    }
    let hash = hash_part(path, start, bytes)?;
    hashes.insert(part, hash);
    Ok(hash)
}

fn hash_part(path: &Path, start: u64, bytes: u64) -> io::Result<ContentHash> {
    let mut file = File::open(path)?;
    file.seek(SeekFrom::Start(start))?;
    Ok(blake3::Hasher::new().update_reader(file.take(bytes))?.finalize().into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_blob_is_named_by_its_bytes_wherever_they_lie() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("x.bin");
        std::fs::write(&path, "header data trailer").unwrap();
        let in_file = Blob::in_file(&path, 7, 4).unwrap();
        assert_eq!(in_file.id, Blob::in_memory(b"data"[..].into()).id);
        assert_eq!(in_file.read(1, 3).unwrap(), b"ata");

        std::fs::write(&path, "header DATA trailer").unwrap();
        assert_ne!(Blob::in_file(&path, 7, 4).unwrap().id, in_file.id);
    }
}
