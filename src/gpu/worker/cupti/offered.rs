//! The CUPTI that is sent across a link, to a machine that has only a driver.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use crate::gpu::protocol::{Failure, Reply};
use crate::gpu::worker::blobs::BlobStore;
use crate::gpu::worker::devices;
use crate::launch::BlobId;
use crate::support::files;
use crate::support::hash::ContentHash;
use crate::toolchain;

static TAKEN: OnceLock<PathBuf> = OnceLock::new();

pub fn library() -> Option<PathBuf> {
    TAKEN.get().cloned()
}

/// Writes the files side by side, unless this machine has a CUPTI of its own. The first is the one to load.
pub fn take(offered: &[(String, BlobId)], blobs: &mut BlobStore) -> Result<Reply, Failure> {
    let has_own = devices::driver_release().is_some_and(|driver| toolchain::cupti::find(driver, None).is_ok());
    if has_own {
        return Ok(Reply::Done);
    }
    let Some((library, _)) = offered.first() else { return Ok(Reply::Done) };
    let folder = files::cache_folder().join("programs").join(format!("cupti-{}", ContentHash::of(&offered)));
    let path_of = |name: &str| folder.join(files::name(Path::new(name)));

    let absent: Vec<_> = offered.iter().filter(|(name, _)| !path_of(name).is_file()).collect();
    let missing = blobs.missing(absent.iter().map(|(_, id)| *id));
    if !missing.is_empty() {
        return Ok(Reply::Missing(missing));
    }
    // If this fails, the write says why.
    let _ = std::fs::create_dir_all(&folder);
    for (name, id) in absent {
        let written = files::write_atomically(&path_of(name), blobs.get(*id)?);
        written
            .map_err(|error| Failure::unavailable(format!("CUPTI cannot be copied to the GPU's machine: {error}")))?;
    }
    TAKEN.get_or_init(|| path_of(library));
    Ok(Reply::Done)
}
