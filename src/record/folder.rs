//! The folder that recordings are written to. Memory is stored in chunks that are named by their hashes, so equal data
//! is there once.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use crate::launch::recording::{self, DATA_FOLDER, MODULE_FOLDER};
use crate::support::diagnostic::{Error, Result};
use crate::support::files;
use crate::support::hash::ContentHash;
use crate::support::sync::lock;

const DEFAULT_NAME: &str = "rec";
const IGNORE_FILE: &str = ".gitignore";
const IGNORE_TEXT: &str = "# These recordings hold a program's data.\n*\n";

/// If no recording has been put into it, it is emptied when this is dropped, and removed if it is new.
pub struct Folder {
    pub path: PathBuf,
    is_new: bool,
    stored: Mutex<HashSet<ContentHash>>,
    _lock: File,
}

impl Folder {
    /// The first of `rec`, `rec-2` and so on that `home` does not have.
    pub fn first_free_in(home: &Path) -> PathBuf {
        let (mut folder, mut number) = (home.join(DEFAULT_NAME), 1);
        while folder.symlink_metadata().is_ok() {
            number += 1;
            folder = home.join(format!("{DEFAULT_NAME}-{number}"));
        }
        folder
    }

    /// Takes `named`, or else a new one in the working folder, and makes it private.
    pub fn claim(named: Option<&Path>) -> Result<Self> {
        let path = files::absolute(named.map_or_else(|| Self::first_free_in(Path::new("")), PathBuf::from));
        let refuse = |why: &str| Error::input(format!("cannot record into {}: {why}", files::short(&path)));
        let is_new = !path.exists();
        if path.to_str().is_none() {
            return Err(refuse("the path is not UTF-8"));
        }
        if !is_new && !is_unused(&path) {
            return Err(refuse(
                "it is not an empty folder, and nothing is overwritten; remove it, or name another with -o",
            ));
        }
        let failed = |error: io::Error| refuse(&files::reason(&error));
        fs::create_dir_all(&path).map_err(failed)?;
        let mut ignore_file = File::options().create(true).append(true).open(path.join(IGNORE_FILE)).map_err(failed)?;
        if matches!(ignore_file.try_lock(), Err(fs::TryLockError::WouldBlock)) {
            return Err(refuse("another warpdial is recording there"));
        }
        let written = ignore_file.set_len(0).and_then(|()| ignore_file.write_all(IGNORE_TEXT.as_bytes()));
        let folder = Self { path: path.clone(), is_new, stored: Mutex::default(), _lock: ignore_file };
        written.and_then(|()| folder.prepare()).map_err(failed)?;
        Ok(folder)
    }

    fn prepare(&self) -> io::Result<()> {
        fs::set_permissions(&self.path, fs::Permissions::from_mode(0o700))?;
        for name in [DATA_FOLDER, MODULE_FOLDER] {
            let _ = fs::remove_dir_all(self.path.join(name));
            fs::create_dir(self.path.join(name))?;
        }
        Ok(())
    }

    pub fn store(&self, chunk: &[u8]) -> Result<ContentHash> {
        let hash = ContentHash::of_bytes(chunk);
        let mut stored = lock(&self.stored);
        if !stored.contains(&hash) {
            let path = recording::chunk_path(&self.path, hash);
            if let Err(error) = fs::write(&path, chunk) {
                let _ = fs::remove_file(path);
                let (folder, why) = (files::short(&self.path), files::reason(&error));
                return Err(Error::failed(format!("cannot write to {folder}: {why}; make room, or lower --budget")));
            }
            stored.insert(hash);
        }
        Ok(hash)
    }

    pub fn load(&self, hash: ContentHash) -> Result<Vec<u8>> {
        files::read(&recording::chunk_path(&self.path, hash))
    }

    /// Removes all other chunks.
    pub fn keep_only(&self, wanted: &HashSet<ContentHash>) {
        let mut stored = lock(&self.stored);
        for hash in stored.extract_if(|hash| !wanted.contains(hash)) {
            let _ = fs::remove_file(recording::chunk_path(&self.path, hash));
        }
    }

    /// Removes the files of all other modules.
    pub fn keep_only_modules(&self, wanted: &[ContentHash]) {
        for path in files::children(&self.path.join(MODULE_FOLDER)) {
            let name = files::name(&path);
            if !wanted.iter().any(|hash| name.starts_with(&hash.to_string())) {
                let _ = fs::remove_file(path);
            }
        }
    }

    /// The size of all its files.
    pub fn bytes(&self) -> u64 {
        let files = walkdir::WalkDir::new(&self.path).into_iter().flatten().filter_map(|entry| entry.metadata().ok());
        files.filter(|file| file.is_file()).map(|file| file.len()).sum()
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        if !is_unused(&self.path) {
            return;
        }
        for name in [DATA_FOLDER, MODULE_FOLDER] {
            let _ = fs::remove_dir_all(self.path.join(name));
        }
        let _ = fs::remove_file(self.path.join(IGNORE_FILE));
        if self.is_new {
            let _ = fs::remove_dir(&self.path);
        }
    }
}

/// Whether it is empty, or has only what a `record` leaves that is killed before it has finished any recording.
fn is_unused(folder: &Path) -> bool {
    let Ok(entries) = fs::read_dir(folder) else { return false };
    let is_ours = fs::read(folder.join(IGNORE_FILE)).is_ok_and(|text| text == IGNORE_TEXT.as_bytes());
    entries
        .flatten()
        .all(|entry| is_ours && [IGNORE_FILE, DATA_FOLDER, MODULE_FOLDER].iter().any(|own| entry.file_name() == *own))
}
