//! Keeps a toolkit's stub libraries, which are made only to be linked against, from hiding the driver.

use std::env;
use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::support::diagnostic::{Error, Result};
use crate::support::files;

pub const LIBRARY_PATH: &str = "LD_LIBRARY_PATH";

pub fn library_folders() -> Vec<PathBuf> {
    env::var_os(LIBRARY_PATH).map_or(vec![], |list| env::split_paths(&list).collect())
}

/// The value of [`LIBRARY_PATH`] without its folders of stubs, if it has any.
pub fn library_path_without_stubs() -> Option<OsString> {
    let (stubs, others): (Vec<_>, Vec<_>) = library_folders().into_iter().partition(|folder| has_only_stubs(folder));
    if stubs.is_empty() {
        return None;
    }
    env::join_paths(others).ok()
}

/// Whether `folder` has the driver's library, and that is a stub or a link to one under each of its names.
fn has_only_stubs(folder: &Path) -> bool {
    let names = ["libcuda.so", "libcuda.so.1"];
    let found: Vec<_> = names.iter().filter_map(|name| folder.join(name).canonicalize().ok()).collect();
    !found.is_empty() && found.iter().all(|file| file.parent().is_some_and(|home| home.ends_with("stubs")))
}

/// Starts this command again if it would load a stub, since the loader reads its path only once. It keeps its process.
pub fn restart_without_stubs() -> Result<()> {
    let Some(path) = library_path_without_stubs() else { return Ok(()) };
    let error = match env::current_exe() {
        Ok(program) => Command::new(program).args(env::args_os().skip(1)).env(LIBRARY_PATH, path).exec(),
        Err(error) => error,
    };
    Err(Error::missing(format!(
        "{LIBRARY_PATH} leads to a stub of NVIDIA's driver, and warpdial cannot restart without it ({}); take the \
         `stubs` folder out of that",
        files::reason(&error)
    )))
}
