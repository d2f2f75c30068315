//! One launch as a program made it, with the memory that it reached. docs/record.md describes the format.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use serde::{Deserialize, Serialize};

use super::{Blob, BlobId, Element};
use crate::support::diagnostic::Result;
use crate::support::hash::ContentHash;
use crate::support::{files, sealed};

const VERSION: u32 = 1;
/// Memory is stored in pieces of this size, each in a file that is named by its hash.
pub const CHUNK_BYTES: u64 = 1 << 20;
/// Allocations are cut at multiples of this, which is the largest element, and what an input's checksum reads at once.
pub const WORD_BYTES: u64 = 8;
/// Bytes that the kernel writes and does not read start as this. In every type it is large and finite, so it shows where
/// it is left, and vanishes where a kernel multiplies it by zero.
pub const POISON: u8 = 0x7b;
/// The driver maps memory in pages of this size. It reserves an address that it is asked for only on coarser bounds.
pub const PAGE_BYTES: u64 = 2 << 20;
pub const RESERVATION_BYTES: u64 = 32 << 20;
pub const DATA_FOLDER: &str = "data";
pub const MODULE_FOLDER: &str = "modules";
/// No GPU has addresses beyond this.
pub const ADDRESS_LIMIT: u64 = 1 << 57;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Recording {
    pub symbol: String,
    /// These are the hashes of the cubin that ran, and of the kernel's code in it.
    pub module: ContentHash,
    pub code_hash: ContentHash,
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub cluster: Option<[u32; 3]>,
    pub shared_bytes: u32,
    pub cooperative: bool,
    pub carveout: Option<u32>,
    pub stack_bytes: u64,
    /// These are the driver's numbers for the launch's other attributes, which a replay does without.
    pub attributes: Vec<u32>,
    pub arguments: Vec<RecordedArgument>,
    /// Allocations come first, by rising address.
    pub regions: Vec<Region>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RecordedArgument {
    pub name: String,
    pub bytes: Vec<u8>,
    /// An address of device memory starts at each of these offsets.
    pub pointers: Vec<usize>,
}

/// An allocation, or a variable of the module.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Region {
    pub place: Place,
    pub bytes: u64,
    pub before: Vec<ContentHash>,
    pub after: Vec<ContentHash>,
    /// A replay starts from this, which is `before` with [`POISON`] in it.
    pub start: Vec<ContentHash>,
    /// They follow one another, and cover it.
    pub parts: Vec<Part>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Place {
    Address(u64),
    Variable(String),
}

/// What one pointer leads to, or what lies beyond that.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Part {
    pub name: String,
    /// This is the name of the argument or variable through which it was reached.
    pub owner: Option<String>,
    pub bytes: u64,
    pub element: Option<Element>,
    /// Only an output has these. They count the elements of 1, 2, 4 and 8 bytes that differ between `start` and `after`.
    pub changed: Option<[u64; 4]>,
    /// An output that changes only slightly has this relative tolerance in place of its type's.
    pub tolerance: Option<f64>,
    /// The code can write to it, and yet the launch has left it as it was.
    #[serde(default)]
    pub is_idle_output: bool,
    /// It has no `element`, although it was declared as floats, since some of its values look like integers.
    #[serde(default)]
    pub may_hold_integers: bool,
}

/// A recording whose file lies in the [`DATA_FOLDER`] of a folder of recordings.
#[derive(Debug)]
pub struct StoredRecording {
    pub path: PathBuf,
    pub recording: Recording,
    blobs: OnceLock<Result<Vec<Blob>>>,
}

impl PartialEq for StoredRecording {
    fn eq(&self, other: &Self) -> bool {
        (&self.path, &self.recording) == (&other.path, &other.recording)
    }
}

impl Region {
    /// The blobs of one of its three images.
    pub fn chunks(&self, image: &[ContentHash]) -> Vec<BlobId> {
        let starts = (0..self.bytes).step_by(CHUNK_BYTES as usize);
        image
            .iter()
            .zip(starts)
            .map(|(&hash, start)| BlobId { hash, bytes: CHUNK_BYTES.min(self.bytes - start) })
            .collect()
    }

    pub fn all_chunks(&self) -> Vec<BlobId> {
        [&self.before, &self.after, &self.start].into_iter().flat_map(|image| self.chunks(image)).collect()
    }

    fn is_whole(&self) -> bool {
        let count = self.bytes.div_ceil(CHUNK_BYTES) as usize;
        let covered = self.parts.iter().fold(0_u64, |sum, part| sum.saturating_add(part.bytes));
        [&self.before, &self.after, &self.start].iter().all(|image| image.len() == count)
            && covered == self.bytes
            && self.parts.iter().all(|part| part.bytes > 0)
            && !matches!(self.place, Place::Address(address) if address.saturating_add(self.bytes) > ADDRESS_LIMIT)
    }
}

impl Recording {
    pub fn has_outputs(&self) -> bool {
        self.regions.iter().flat_map(|region| &region.parts).any(|part| part.changed.is_some())
    }
}

pub fn chunk_path(folder: &Path, hash: ContentHash) -> PathBuf {
    folder.join(DATA_FOLDER).join(hash.to_string())
}

pub fn module_path(folder: &Path, hash: ContentHash) -> PathBuf {
    folder.join(MODULE_FOLDER).join(format!("{hash}{}", crate::binary::RECORDED_SUFFIX))
}

impl StoredRecording {
    pub fn new(path: PathBuf, recording: Recording) -> Self {
        Self { path, recording, blobs: OnceLock::new() }
    }

    pub fn read(path: &Path) -> Result<Self> {
        let recording: Recording = sealed::read(path, VERSION)?;
        if !recording.regions.iter().all(Region::is_whole) {
            return Err(sealed::damaged(path));
        }
        Ok(Self::new(path.into(), recording))
    }

    pub fn write(&self) -> Result<()> {
        sealed::write(&self.path, VERSION, &self.recording)
    }

    fn folder(&self) -> &Path {
        self.path.ancestors().nth(2).unwrap_or(Path::new("/"))
    }

    pub fn cubin_path(&self) -> PathBuf {
        module_path(self.folder(), self.recording.module)
    }

    /// The module that the program ran.
    pub fn cubin(&self) -> Result<Vec<u8>> {
        let path = self.cubin_path();
        let cubin = files::read(&path).ok().filter(|bytes| ContentHash::of_bytes(bytes) == self.recording.module);
        cubin.ok_or_else(|| sealed::damaged(&path))
    }

    /// Its memory. All of the recording's files have been held to their hashes.
    pub fn blobs(&self) -> Result<&[Blob]> {
        self.blobs.get_or_init(|| self.verify()).as_deref().map_err(Clone::clone)
    }

    fn verify(&self) -> Result<Vec<Blob>> {
        self.cubin()?;
        let mut chunks: Vec<_> = self.recording.regions.iter().flat_map(Region::all_chunks).collect();
        chunks.sort_by_key(|chunk| chunk.hash);
        chunks.dedup();
        let mut blobs = Vec::new();
        for id in chunks {
            let path = chunk_path(self.folder(), id.hash);
            let has_size = path.metadata().is_ok_and(|file| file.is_file() && file.len() == id.bytes);
            if !has_size {
                return Err(sealed::damaged(&path));
            }
            let blob = Blob::in_file(&path, 0, id.bytes).map_err(|error| files::unreadable(&path, &error))?;
            if blob.id != id {
                return Err(sealed::damaged(&path));
            }
            blobs.push(blob);
        }
        Ok(blobs)
    }
}
