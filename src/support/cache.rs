//! A bounded cache on disk that several running instances share without locks.
//!
//! An entry is one file that appears whole, by a rename, and starts with its own checksum, so a damaged one is a miss.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{Condvar, Mutex, OnceLock};
use std::time::{Duration, SystemTime};

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::support::diagnostic::{Diagnostic, Error, Result};
use crate::support::process::Cancel;
use crate::support::sync::{lock, wait_briefly};
use crate::support::{files, own_program};

const DEFAULT_LIMIT_MB: u64 = 2048;
/// How stale an entry's time of last use may get. Updating it on every hit would make each read a write.
const USE_RESOLUTION: Duration = Duration::from_secs(600);

/// Names an entry by its stage and all its inputs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct CacheKey {
    stage: &'static str,
    hash: blake3::Hash,
}

impl CacheKey {
    pub fn new(stage: &'static str, inputs: &impl Serialize) -> Self {
        // Another build of warpdial may make other entries of the same inputs.
        let bytes = rmp_serde::to_vec(&(own_program::build_id(), inputs)).expect("keys are made of plain data");
        Self { stage, hash: blake3::hash(&bytes) }
    }
}

#[derive(Debug)]
pub struct Cache {
    folder: PathBuf,
    limit: u64,
    /// Why an entry could not be written.
    write_error: OnceLock<String>,
    in_flight: Mutex<HashSet<CacheKey>>,
    claim_ended: Condvar,
}

/// The right to make one entry, which other threads that want it wait for.
pub struct Claim<'a>(&'a Cache, CacheKey);

impl Drop for Claim<'_> {
    fn drop(&mut self) {
        lock(&self.0.in_flight).remove(&self.1);
        self.0.claim_ended.notify_all();
    }
}

pub struct Entry {
    pub path: PathBuf,
    pub stage: String,
    pub bytes: u64,
    used: SystemTime,
}

impl Cache {
    pub fn open() -> Result<Self> {
        let limit = files::limit("WARPDIAL_CACHE_MB", DEFAULT_LIMIT_MB)? << 20;
        Ok(Self::at(files::cache_folder().join("entries"), limit))
    }

    /// The cache that unit tests share. It lies beside their program, and not among the user's files.
    #[cfg(test)]
    pub fn for_tests() -> Self {
        Self::at(std::env::current_exe().unwrap().with_extension("cache"), 256 << 20)
    }

    pub fn at(folder: PathBuf, limit: u64) -> Self {
        Self { folder, limit, write_error: OnceLock::new(), in_flight: Mutex::default(), claim_ended: Condvar::new() }
    }

    pub fn limit(&self) -> u64 {
        self.limit
    }

    fn path(&self, key: CacheKey) -> PathBuf {
        self.folder.join(key.stage).join(&key.hash.to_hex()[..40])
    }

    pub fn get<T: DeserializeOwned>(&self, key: CacheKey) -> Option<T> {
        let path = self.path(key);
        let metadata = fs::metadata(&path).ok().filter(fs::Metadata::is_file)?;
        let bytes = fs::read(&path).ok()?;
        let (sum, body) = bytes.split_first_chunk()?;
        if checksum(key, body) != *sum {
            return None;
        }
        if metadata.modified().ok()?.elapsed().is_ok_and(|age| age > USE_RESOLUTION) {
            let _ = File::open(&path).and_then(|file| file.set_modified(SystemTime::now()));
        }
        rmp_serde::from_slice(body).ok()
    }

    /// A failure costs only speed, and is reported by [`Self::warning`].
    pub fn put(&self, key: CacheKey, value: &impl Serialize) {
        let write = || -> io::Result<u64> {
            let body = rmp_serde::to_vec_named(value).map_err(io::Error::other)?;
            let folder = self.folder.join(key.stage);
            fs::create_dir_all(&folder)?;
            let mut file = tempfile::NamedTempFile::new_in(folder)?;
            file.as_file_mut().write_all(&[checksum(key, &body).as_bytes(), &body[..]].concat())?;
            file.persist(self.path(key))?;
            Ok(on_disk(body.len() as u64))
        };
        match write() {
            // Trimming by lot, about once for each fiftieth of the limit that is written, needs no shared counter.
            Ok(bytes) if fastrand::u64(..=self.limit / 50) < bytes => self.trim(),
            Ok(_) => {}
            Err(error) => drop(self.write_error.set(files::reason(&error))),
        }
    }

    /// The entry, made now unless it exists and `is_current`. Of equal requests at one time, only one makes it.
    pub fn get_or_make<T: Serialize + DeserializeOwned>(
        &self,
        key: CacheKey,
        cancel: &Cancel,
        is_current: impl Fn(&T) -> bool,
        make: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        let recall = || {
            let value = self.get(key).filter(&is_current)?;
            tracing::debug!("the cache has this {}", key.stage);
            Some(value)
        };
        // Many variants of a sweep read one entry at a time, and need not take turns for that.
        if let Some(value) = recall() {
            return Ok(value);
        }
        let _claim = self.claim(key, cancel)?;
        if let Some(value) = recall() {
            return Ok(value);
        }
        let value = make()?;
        self.put(key, &value);
        Ok(value)
    }

    pub fn claim(&self, key: CacheKey, cancel: &Cancel) -> Result<Claim<'_>> {
        let mut in_flight = lock(&self.in_flight);
        while !in_flight.insert(key) {
            cancel.check()?;
            in_flight = wait_briefly(&self.claim_ended, in_flight);
        }
        Ok(Claim(self, key))
    }

    pub fn warning(&self) -> Option<Diagnostic> {
        let why = self.write_error.get()?;
        let folder = files::cache_folder();
        let message = format!("cannot write the cache in {}: {why}; WARPDIAL_CACHE_DIR moves it", folder.display());
        Some(Diagnostic::warning(message).with_code("cache"))
    }

    pub fn entries(&self) -> Vec<Entry> {
        let list = |folder: &Path| fs::read_dir(folder).into_iter().flatten().flatten();
        let entry = |stage: &Path, file: fs::DirEntry| {
            let metadata = file.metadata().ok()?;
            let (bytes, used) = (on_disk(metadata.len()), metadata.modified().ok()?);
            Some(Entry { path: file.path(), stage: files::name(stage), bytes, used })
        };
        let stages = list(&self.folder).map(|stage| stage.path());
        stages.flat_map(|stage| list(&stage).filter_map(move |file| entry(&stage, file))).collect()
    }

    pub fn clear(&self) -> Result<()> {
        for entry in self.entries() {
            // Another instance may have removed it first.
            if let Err(error) = fs::remove_file(&entry.path)
                && entry.path.exists()
            {
                return Err(Error::failed(format!("cannot empty the cache: {}", files::reason(&error))));
            }
        }
        Ok(())
    }

    /// Removes the entries that were used longest ago, down to three quarters of the limit.
    fn trim(&self) {
        let mut entries = self.entries();
        entries.sort_by_key(|entry| std::cmp::Reverse(entry.used));
        let mut kept = 0;
        for entry in entries {
            kept += entry.bytes;
            if kept > self.limit / 4 * 3 {
                let _ = fs::remove_file(entry.path);
            }
        }
    }
}

fn on_disk(bytes: u64) -> u64 {
    bytes.next_multiple_of(4096)
}

fn checksum(key: CacheKey, body: &[u8]) -> blake3::Hash {
    blake3::keyed_hash(key.hash.as_bytes(), body)
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicU32, Ordering};

    use super::*;

    #[test]
    fn a_damaged_entry_is_a_miss_and_the_size_stays_bounded() {
        let folder = tempfile::tempdir().unwrap();
        let cache = Cache::at(folder.path().into(), 100_000);
        let key = CacheKey::new("stage", &"first");
        cache.put(key, &"value");
        assert_eq!(cache.get(key), Some("value".to_owned()));
        let mut bytes = fs::read(cache.path(key)).unwrap();
        *bytes.last_mut().unwrap() ^= 1;
        fs::write(cache.path(key), bytes).unwrap();
        assert_eq!(cache.get::<String>(key), None);

        (0..100).for_each(|n| cache.put(CacheKey::new("stage", &n), &"x".repeat(5000)));
        assert!((50_000..=100_000).contains(&cache.entries().iter().map(|entry| entry.bytes).sum::<u64>()));
    }

    #[test]
    fn equal_requests_at_one_time_are_made_once() {
        let folder = tempfile::tempdir().unwrap();
        let (cache, made) = (Cache::at(folder.path().into(), 1 << 20), AtomicU32::new(0));
        let make = || {
            std::thread::sleep(Duration::from_millis(20));
            Ok(made.fetch_add(1, Ordering::Relaxed))
        };
        let ask =
            || assert_eq!(cache.get_or_make(CacheKey::new("stage", &1), &Cancel::default(), |_| true, make), Ok(0));
        std::thread::scope(|scope| (0..4).for_each(|_| drop(scope.spawn(ask))));
        assert_eq!(made.into_inner(), 1);
    }
}
