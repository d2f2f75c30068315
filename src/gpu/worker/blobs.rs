//! The blobs that the worker has been sent, by their hashes.

use std::collections::HashMap;

use serde_bytes::{ByteBuf, Bytes};

use crate::gpu::protocol::Failure;
use crate::launch::BlobId;
use crate::support::cache::{Cache, CacheKey};
use crate::support::hash::ContentHash;

/// Beyond this many bytes, those that have gone unused for longest are dropped. They are asked for again if needed.
pub const BUDGET_BYTES: u64 = 1 << 30;

#[derive(Default)]
pub struct BlobStore {
    whole: HashMap<BlobId, Entry>,
    /// These have not received their last part yet.
    arriving: HashMap<BlobId, Vec<u8>>,
    uses: u64,
    /// They outlast the worker here.
    cache: Option<Cache>,
}

struct Entry {
    bytes: Vec<u8>,
    last_use: u64,
}

/// The bytes that arrived do not have the hash that they were sent under.
pub struct Damaged;

impl BlobStore {
    pub fn keeping_in(cache: Option<Cache>) -> Self {
        Self { cache, ..Self::default() }
    }

    /// Which of `needed` it lacks, each once. The others count as used now.
    pub fn missing(&mut self, needed: impl IntoIterator<Item = BlobId>) -> Vec<BlobId> {
        self.uses += 1;
        let mut missing = Vec::new();
        for id in needed {
            if let Some(entry) = self.whole.get_mut(&id) {
                entry.last_use = self.uses;
            } else if let Some(kept) = self.cache.as_ref().and_then(|cache| cache.get::<ByteBuf>(cache_key(id))) {
                self.whole.insert(id, Entry { bytes: kept.into_vec(), last_use: self.uses });
            } else if !missing.contains(&id) {
                missing.push(id);
            }
        }
        missing
    }

    pub fn add_part(&mut self, id: BlobId, part: &[u8]) -> Result<(), Damaged> {
        let mut bytes = self.arriving.remove(&id).unwrap_or_else(|| Vec::with_capacity(id.bytes as usize));
        bytes.extend_from_slice(part);
        if (bytes.len() as u64) < id.bytes {
            self.arriving.insert(id, bytes);
            return Ok(());
        }
        if ContentHash::of_bytes(&bytes) != id.hash {
            return Err(Damaged);
        }
        if let Some(cache) = &self.cache {
            cache.put(cache_key(id), &Bytes::new(&bytes));
        }
        self.whole.insert(id, Entry { bytes, last_use: self.uses });
        Ok(())
    }

    pub fn get(&self, id: BlobId) -> Result<&[u8], Failure> {
        match self.whole.get(&id) {
            Some(entry) => Ok(&entry.bytes),
            None => Err(Failure::fault(format!("the data {} was never sent", id.hash))),
        }
    }

    pub fn trim_to(&mut self, budget_bytes: u64) {
        let mut held: u64 = self.whole.keys().map(|id| id.bytes).sum();
        if held <= budget_bytes {
            return;
        }
        let mut oldest_first: Vec<_> = self.whole.keys().copied().collect();
        oldest_first.sort_by_key(|id| self.whole[id].last_use);
        for id in oldest_first {
            if held > budget_bytes {
                self.whole.remove(&id);
                held -= id.bytes;
            }
        }
    }
}

fn cache_key(id: BlobId) -> CacheKey {
    CacheKey::new("inputs", &id)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::launch::Blob;

    fn id_of(bytes: &[u8]) -> BlobId {
        Blob::in_memory(bytes.into()).id
    }

    #[test]
    fn a_blob_is_there_once_its_last_part_is() {
        let (mut store, id) = (BlobStore::default(), id_of(b"one, two"));
        assert!(store.add_part(id, b"one, ").is_ok());
        assert_eq!(store.missing([id, id]), [id]);
        assert!(store.add_part(id, b"two").is_ok());
        assert_eq!(store.missing([id]), []);
        assert_eq!(store.get(id).unwrap(), b"one, two");
    }

    #[test]
    fn other_bytes_are_not_kept_under_the_hash() {
        let (mut store, id) = (BlobStore::default(), id_of(b"right"));
        assert!(store.add_part(id, b"wrong").is_err());
        assert_eq!(store.missing([id]), [id]);
    }

    #[test]
    fn the_blob_that_has_gone_unused_for_longest_is_dropped_first() {
        let mut store = BlobStore::default();
        let [first, second, third] = [b"aaaa", b"bbbb", b"cccc"].map(|bytes| {
            assert_eq!(store.missing([id_of(bytes)]).len(), 1);
            assert!(store.add_part(id_of(bytes), bytes).is_ok());
            id_of(bytes)
        });
        store.missing([first]);
        store.trim_to(8);
        assert_eq!(store.missing([first, second, third]), [second]);
    }
}
