//! New texts for the user's files, as a diff that `git apply` and `patch -p1` take.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use similar::TextDiff;

use crate::source::Snapshot;
use crate::source::history::git::Repository;
use crate::support::diagnostic::{Error, Result};
use crate::support::files;

pub struct UnifiedDiff {
    /// Without a line end after its last line.
    pub text: String,
    /// The folder from which its paths start, as it is said to the user.
    pub folder: String,
}

/// `texts` are as a compiler must get them, and the diff is of the bytes that are saved.
pub fn of(snapshot: &Snapshot, texts: &BTreeMap<PathBuf, Arc<[u8]>>) -> Result<UnifiedDiff> {
    // Neither tool follows a link.
    let by_real_path: BTreeMap<_, _> = texts.iter().map(|(path, text)| (files::resolved(path), (path, text))).collect();
    let here = files::resolved(&files::absolute("."));
    let root = root_of(&by_real_path.keys().collect::<Vec<_>>(), &here);
    let mut text = String::new();
    for (real, (path, new)) in &by_real_path {
        let saved = snapshot.file(path)?;
        let unfit = || Error::input("a patch of this file would not be UTF-8 text; save it as that").at(path, None);
        let byte_order_mark = saved.bytes.strip_suffix(&saved.text()?[..]).ok_or_else(unfit)?;
        let hunks = hunks(&saved.bytes, &[byte_order_mark, new].concat()).ok_or_else(unfit)?;
        let name = files::relative_to(&root, real);
        text += &format!("--- {}\n+++ {}\n{hunks}", header_name("a", &name), header_name("b", &name));
    }
    text.pop();
    let folder = if root == here { "this folder".into() } else { root.display().to_string() };
    Ok(UnifiedDiff { text, folder })
}

/// The working folder if it holds all `paths`, else the top of their repository, else the nearest folder that does.
fn root_of(paths: &[&PathBuf], here: &Path) -> PathBuf {
    let holds_all = |folder: &Path| paths.iter().all(|path| path.starts_with(folder));
    if holds_all(here) {
        return here.into();
    }
    let first = paths[0];
    if let Ok(repository) = Repository::of(first)
        && holds_all(&repository.top)
    {
        return repository.top;
    }
    first.ancestors().skip(1).find(|folder| holds_all(folder)).unwrap_or(here).into()
}

/// There are none if a line in them is not UTF-8.
fn hunks(old: &[u8], new: &[u8]) -> Option<String> {
    let (old_text, new_text) = (String::from_utf8_lossy(old), String::from_utf8_lossy(new));
    // Only a line feed ends a line of a patch.
    let [old_lines, new_lines] = [&old_text, &new_text].map(|text| text.split_inclusive('\n').collect::<Vec<_>>());
    let diff = TextDiff::configure().newline_terminated(true).diff_slices(&old_lines, &new_lines);
    let hunks = diff.unified_diff().to_string();
    let is_garbled = str::from_utf8(old).is_err() && hunks.contains(char::REPLACEMENT_CHARACTER);
    if is_garbled { None } else { Some(hunks) }
}

/// A tab ends a name that has spaces, and one with stranger characters is written as a C string.
fn header_name(side: &str, name: &Path) -> String {
    let name = format!("{side}/{}", name.display());
    if name.contains(['"', '\\', '\t', '\n']) {
        format!("\"{}\"", name.replace('\\', r"\\").replace('"', "\\\"").replace('\t', r"\t").replace('\n', r"\n"))
    } else if name.contains(' ') {
        name + "\t"
    } else {
        name
    }
}
