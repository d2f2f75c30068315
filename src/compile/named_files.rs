//! The files that a tool's own flags name, such as an options file. Their content is as much its input as the flags are.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Serialize;

use crate::source::{Entry, Snapshot};
use crate::support::diagnostic::{Cause, Diagnostic, Error, Result};
use crate::support::files;
use crate::support::hash::ContentHash;

/// The code of the error that a tool could not be kept from reading a newer file than the snapshot has.
pub const EDITED: &str = "edited";

#[derive(Default, Serialize)]
pub struct NamedFiles(BTreeMap<String, ContentHash>);

impl NamedFiles {
    /// Tools run in a scratch folder, so only an absolute path can lead to a file of the user's.
    pub fn of(args: &[String], snapshot: &Snapshot) -> Self {
        let mut named = Self::default();
        let mut words = args.to_vec();
        while let Some(word) = words.pop() {
            for path in absolute_paths(&word) {
                if let Entry::File(file) = snapshot.entry(Path::new(path))
                    && named.0.insert(path.into(), file.hash).is_none()
                    && let Ok(text) = str::from_utf8(&file.bytes)
                {
                    // An options file may name another.
                    words.extend(shlex::split(text).unwrap_or_default());
                }
            }
        }
        named
    }

    /// Call this after the tool has run.
    pub fn refuse_edits(&self, snapshot: &Snapshot) -> Result<()> {
        match self.0.keys().map(PathBuf::from).find(|path| snapshot.is_edited(path)) {
            Some(path) => Err(edited(&path)),
            None => Ok(()),
        }
    }
}

pub fn edited(path: &Path) -> Error {
    let message = format!(
        "{} changed on disk after warpdial had read the sources, and one run must not mix two versions; run it again",
        files::short(path)
    );
    Error::new(Cause::Failed, Diagnostic::error(message).with_code(EDITED))
}

/// `/a` of `/a`, `--flag=/a`, `@/a` and `-Xtool=--flag,/a,/b`.
fn absolute_paths(word: &str) -> Vec<&str> {
    let mut paths = vec![];
    for (at, _) in word.match_indices('/') {
        if at == 0 || word[..at].ends_with(['=', ',', '@', ' ']) {
            let rest = &word[at..];
            paths.push(rest);
            paths.extend(rest.split_once([',', ' ']).map(|(first, _)| first));
        }
    }
    paths
}
