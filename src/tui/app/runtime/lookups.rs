//! The lists that the user chooses from: toolchains, kernels and source files; and the latest recording.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use crate::compile::Extent;
use crate::engine::{Machine, Workspace};
use crate::options::{Settings, Value};
use crate::record::Index;
use crate::support::process::Cancel;
use crate::tui::app::message::Message;

const SOURCE_SUFFIXES: [&str; 6] = ["cu", "cuh", "ptx", "ll", "cubin", "fatbin"];
/// No more entries than this are looked at in one folder, and no more folders than this within another.
const MOST_ENTRIES: usize = 2000;
const MOST_FOLDERS: usize = 100;

pub fn toolchains(machine: &Machine) -> Message {
    let releases: BTreeSet<_> = machine.toolchains.all().map(|toolchain| toolchain.release).collect();
    Message::ToolchainsListed(releases.iter().map(|release| Value::Text(release.to_string())).collect())
}

/// The whole file may fail where the kernel on the screen does not.
pub fn kernels(workspace: &Workspace, own: &Settings) -> Message {
    match workspace.with_extent(Extent::WholeFile).compile_one_of_many(own, &Cancel::default()) {
        Ok(compiled) => Message::KernelsListed(compiled.build.module.kernels.clone()),
        Err(error) => Message::Failed(error),
    }
}

/// Gives the sources beside `source`, those one folder further down, and those of its name in the folders next to its
/// own, such as `../old/k.cu` for `new/k.cu`.
pub fn sources_near(source: &Path) -> Vec<PathBuf> {
    let (Some(home), Some(name)) = (source.parent(), source.file_name()) else { return vec![] };
    let mut found = entries(home);
    for folder in folders_in(home) {
        found.extend(entries(&folder));
    }
    found.retain(|path| {
        path.extension().is_some_and(|suffix| SOURCE_SUFFIXES.iter().any(|known| suffix == *known))
            || path.extension() == source.extension()
    });
    if let Some(parent) = home.parent() {
        found.extend(folders_in(parent).into_iter().filter(|folder| folder != home).map(|folder| folder.join(name)));
    }
    found.retain(|path| path.is_file());
    found
}

/// Gives the index of the newest folder of recordings that lies in the working folder or beside `source`.
pub fn latest_recording(source: &Path) -> Option<Index> {
    let mut folders = folders_in(Path::new("."));
    folders.extend(source.parent().map(folders_in).unwrap_or_default());
    folders.retain(|folder| Index::is_in(folder));
    folders.sort_by_key(|folder| folder.metadata().and_then(|facts| facts.modified()).ok());
    Index::read(folders.last()?).ok()
}

/// Gives what is in `folder` and not hidden, in the order of the names.
fn entries(folder: &Path) -> Vec<PathBuf> {
    let Ok(listing) = std::fs::read_dir(folder) else { return vec![] };
    let visible = listing.flatten().filter(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."));
    let mut paths: Vec<_> = visible.take(MOST_ENTRIES).map(|entry| entry.path()).collect();
    paths.sort();
    paths
}

fn folders_in(folder: &Path) -> Vec<PathBuf> {
    entries(folder).into_iter().filter(|path| path.is_dir()).take(MOST_FOLDERS).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sources_are_found_beside_below_and_under_the_same_name_next_door() {
        let root = tempfile::tempdir().unwrap();
        let near = ["new/k.cu", "new/k.ptx", "new/v2/other.cu", "old/k.cu"];
        for name in near.iter().chain(&["new/notes.md", "new/.hidden.cu", "old/other.cu"]) {
            std::fs::create_dir_all(root.path().join(name).parent().unwrap()).unwrap();
            std::fs::write(root.path().join(name), "").unwrap();
        }
        assert_eq!(sources_near(&root.path().join("new/k.cu")), near.map(|name| root.path().join(name)));
    }
}
