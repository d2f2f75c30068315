//! Where the paths of a command lead on this machine.

use std::path::{Path, PathBuf};

use crate::support::files;

#[derive(Clone, Debug)]
pub struct Place {
    /// The command was run in this folder.
    pub folder: PathBuf,
    pub moved: Option<Move>,
}

/// One folder, as the machine or checkout that ran a command had it and as this one has it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Move {
    pub from: PathBuf,
    pub to: PathBuf,
}

impl Place {
    pub fn resolve(&self, path: impl AsRef<Path>) -> PathBuf {
        let path = self.folder.join(path);
        let Some(Move { from, to }) = &self.moved else { return path };
        // The build's folder need not exist here, so no path may lead through it.
        let path = files::tidy(&path);
        if let Ok(rest) = path.strip_prefix(from) {
            return to.join(rest);
        }
        if path.exists() {
            return path;
        }
        // What lay beside that folder there may lie beside it here.
        for (from, to) in from.ancestors().zip(to.ancestors()) {
            if let Ok(rest) = path.strip_prefix(from)
                && to.join(rest).exists()
            {
                return to.join(rest);
            }
        }
        path
    }
}

impl Move {
    /// The move that takes `listed` to a file under the first of `roots` that has a tail of its path, the longest.
    pub fn of<'a>(listed: &Path, roots: impl IntoIterator<Item = &'a Path>) -> Option<Self> {
        let heads: Vec<_> = listed.ancestors().skip(1).collect();
        for root in roots {
            for head in heads.iter().rev() {
                if listed.strip_prefix(head).is_ok_and(|tail| root.join(tail).is_file()) {
                    return Some(Self { from: head.into(), to: root.into() });
                }
            }
        }
        None
    }
}
