//! The binaries in a folder: that of a build, or Triton's or Inductor's cache.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use walkdir::{DirEntry, WalkDir};

use super::containers::{self, Contents, Format};
use super::{Binary, Fatbin};
use crate::support::diagnostic::{Error, Result};
use crate::support::{files, pool};

pub fn open(folder: &Path) -> Result<Binary> {
    let (mut paths, faults) = files_under(folder, |_| true);
    // An object's name tells its source, so of equal code in an object and in a library, the object's is kept.
    paths.sort_by_key(|path| path.extension().is_none_or(|suffix| suffix != "o"));
    let mut contents = Contents { faults, ..Contents::default() };
    for read in pool::map(&paths, |path| read_if_binary(path)) {
        contents.add(read);
    }
    drop_linked_copies(&mut contents.fatbins);
    contents.foreign = Some("no file in this folder has any");
    Binary::of(folder, contents)
}

fn read_if_binary(path: &Path) -> Result<Contents> {
    match Format::of_file(path)? {
        // Many things are zip files, such as PyTorch's checkpoints.
        Some(Format::Zip) if path.extension().is_none_or(|suffix| suffix != "whl") => Ok(Contents::default()),
        Some(_) => containers::read_file(path),
        None => Ok(Contents::default()),
    }
}

/// A linker copies each object's fatbin into its library as it is.
fn drop_linked_copies(fatbins: &mut Vec<Fatbin>) {
    let mut by_sizes = HashMap::<Vec<usize>, Vec<Fatbin>>::new();
    fatbins.retain(|fatbin| {
        let sizes = fatbin.images.iter().map(|image| image.packed().get().len()).collect();
        let alike = by_sizes.entry(sizes).or_default();
        // Triton may launch equal cubins differently.
        let is_cubin = fatbin.file.extension().is_some_and(|suffix| suffix == "cubin");
        if !is_cubin && alike.iter().any(|other| other.file != fatbin.file && has_same_bytes(fatbin, other)) {
            return false;
        }
        alike.push(fatbin.clone());
        true
    });
}

fn has_same_bytes(a: &Fatbin, b: &Fatbin) -> bool {
    a.images.iter().zip(&b.images).all(|(a, b)| {
        let is_same = a.packed().get() == b.packed().get();
        a.packed().release();
        b.packed().release();
        is_same
    })
}

/// Whether a build has made `folder` for itself, apart from its sources.
pub fn is_build_folder(folder: &Path) -> bool {
    let has = |name: &str| folder.join(name).exists();
    (has("CMakeCache.txt") && !has("CMakeLists.txt")) || has("meson-info")
}

/// The files under `folder` in the order of their names, and the folders that could not be listed.
///
/// It enters the folders that `is_wanted` says yes to. It passes over what is hidden, environments of Python, the
/// programs with which CMake tries the compiler, and links within it, which would list a library under each name.
pub fn files_under(folder: &Path, is_wanted: impl Fn(&Path) -> bool) -> (Vec<PathBuf>, Vec<Error>) {
    let is_entered = |entry: &DirEntry| {
        let name = entry.file_name().to_string_lossy();
        let is_foreign = || name.starts_with("CompilerId") || entry.path().join("pyvenv.cfg").exists();
        let is_skipped_folder = entry.file_type().is_dir() && (is_foreign() || !is_wanted(entry.path()));
        let is_skipped = name.starts_with('.') || name.starts_with("CMakeDetermineCompiler") || is_skipped_folder;
        entry.depth() == 0 || !is_skipped
    };
    let (mut paths, mut faults) = (vec![], vec![]);
    for entry in WalkDir::new(folder).sort_by_file_name().into_iter().filter_entry(is_entered) {
        match entry {
            Ok(entry) if entry.file_type().is_file() || leads_out(&entry, folder) => paths.push(entry.into_path()),
            Ok(_) => {}
            Err(error) => {
                let path = error.path().unwrap_or(folder).to_owned();
                faults.push(files::unreadable(&path, &error.into()));
            }
        }
    }
    (paths, faults)
}

/// Whether it is a link to a file that the walk does not come to by itself.
fn leads_out(entry: &DirEntry, folder: &Path) -> bool {
    if !entry.path_is_symlink() {
        return false;
    }
    let (Ok(target), Ok(folder)) = (entry.path().canonicalize(), folder.canonicalize()) else { return false };
    target.is_file() && !target.starts_with(folder)
}
