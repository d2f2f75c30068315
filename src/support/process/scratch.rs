//! Temporary folders for the tools. All lie under one root, which goes when warpdial does.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use tempfile::TempDir;

use crate::support::diagnostic::{Error, Result};
use crate::support::{files, sync};

const PREFIX: &str = "warpdial-scratch-";

/// The root, and the lock that tells other instances that its owner is alive.
static ROOT: Mutex<Option<(PathBuf, File)>> = Mutex::new(None);

/// An empty folder that is removed when dropped.
pub fn folder() -> Result<TempDir> {
    root().and_then(|root| tempfile::Builder::new().prefix("job").tempdir_in(root)).map_err(|e| unusable(&e))
}

/// Puts a tool's input into a scratch folder.
pub fn write(path: &Path, bytes: impl AsRef<[u8]>) -> Result<()> {
    let parent = path.parent().map_or(Ok(()), fs::create_dir_all);
    parent.and_then(|()| fs::write(path, bytes)).map_err(|e| unusable(&e))
}

/// A file that goes when it is closed and no longer mapped.
pub fn nameless_file() -> Result<File> {
    tempfile::tempfile().map_err(|e| unusable(&e))
}

pub fn unusable(error: &io::Error) -> Error {
    let place = std::env::temp_dir();
    Error::missing(format!(
        "cannot write temporary files in {}: {}; make room there, or set TMPDIR to another folder",
        place.display(),
        files::reason(error)
    ))
}

fn root() -> io::Result<PathBuf> {
    let mut root = sync::lock(&ROOT);
    if let Some((path, _)) = root.as_ref().filter(|(path, _)| path.is_dir()) {
        return Ok(path.clone());
    }
    remove_abandoned();
    let private = fs::Permissions::from_mode(0o700);
    let path = std::path::absolute(tempfile::Builder::new().prefix(PREFIX).permissions(private).tempdir()?.keep())?;
    // The lock gets its name only once it is held, so that nobody takes a new root for an abandoned one.
    let lock = File::create(path.join("new"))?;
    lock.lock()?;
    fs::rename(path.join("new"), path.join("lock"))?;
    *root = Some((path.clone(), lock));
    Ok(path)
}

/// Removes the roots of instances that were killed outright.
fn remove_abandoned() {
    for entry in fs::read_dir(std::env::temp_dir()).into_iter().flatten().flatten() {
        let lock = entry.path().join("lock");
        if entry.file_name().to_string_lossy().starts_with(PREFIX)
            && lock.is_file()
            && File::open(lock).is_ok_and(|lock| lock.try_lock().is_ok())
        {
            let _ = fs::remove_dir_all(entry.path());
        }
    }
}

/// Removes the root for good: a thread that asks for a folder afterwards waits until the process ends.
pub(super) fn remove_all() {
    let root = sync::lock(&ROOT);
    if let Some((path, _)) = root.as_ref() {
        // A thread may still be writing a file there.
        let _ = (0..3).find(|_| fs::remove_dir_all(path).is_ok());
    }
    std::mem::forget(root);
}
