//! What a run of nvcc depends on, from the make rule that the host's preprocessor writes.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use crate::source::dependency::Dependency;
use crate::source::tree::Tree;
use crate::source::{Entry, Snapshot};
use crate::support::files::tidy;

/// The files of a make rule.
pub fn prerequisites(rule: &str) -> Vec<PathBuf> {
    let list = rule.split_once(": ").map_or("", |(_, list)| list).replace("\\\n", " ").replace("\\ ", "\0");
    let unescaped = |word: &str| word.replace('\0', " ").replace("$$", "$").replace("\\#", "#").into();
    list.split_ascii_whitespace().map(unescaped).collect()
}

/// The headers that were `read` since `started`, and the places in the user's `folders` where a new file would shadow
/// one of them. The tree's own files are left out, since they are in the cache's key.
pub fn beyond_tree(
    snapshot: &Snapshot,
    tree: &Tree,
    read: &BTreeSet<PathBuf>,
    folders: &[PathBuf],
    started: f64,
) -> Vec<Dependency> {
    let mut searched: BTreeSet<&Path> = folders.iter().map(PathBuf::as_path).collect();
    searched.extend(tree.source().path.parent());
    let users = read.iter().filter(|header| searched.iter().any(|folder| header.starts_with(folder)));
    let homes: Vec<_> = users.filter_map(|header| header.parent()).collect();
    searched.extend(homes);

    let known: BTreeSet<_> = tree.files.iter().map(|file| tidy(&file.path)).collect();
    let others: Vec<_> = read.iter().filter(|header| !known.contains(&tidy(header))).collect();
    let mut dependencies: Vec<_> = others.iter().map(|header| Dependency::read_since(header, started)).collect();

    // The rule does not say how a header was spelled, so each tail of its path is a candidate.
    let spellings: HashSet<&Path> = others.iter().flat_map(|header| tails(header)).collect();
    let mut by_first_step = HashMap::<&OsStr, Vec<&Path>>::new();
    for spelling in spellings {
        by_first_step.entry(spelling.iter().next().unwrap_or_default()).or_default().push(spelling);
    }
    let mut exists = HashMap::new();
    let mut missing = BTreeSet::new();
    for folder in searched {
        for (first_step, spellings) in &by_first_step {
            if !folder.join(first_step).exists() {
                missing.insert(folder.join(first_step));
                continue;
            }
            missing.extend(spellings.iter().filter_map(|spelling| first_missing_step(folder, spelling, &mut exists)));
        }
    }
    // A folder that has gone since some revision says nothing of what lay in it.
    missing.retain(|path| snapshot.past().is_none() || !matches!(snapshot.entry(path), Entry::Folder(_)));
    dependencies.extend(missing.iter().map(|path| Dependency::absent(path)));
    dependencies
}

/// The first step from `folder` along `name` that is missing, which stands for all that could lie beyond it.
fn first_missing_step(folder: &Path, name: &Path, exists: &mut HashMap<PathBuf, bool>) -> Option<PathBuf> {
    let mut path = folder.to_owned();
    for step in name {
        path.push(step);
        if !*exists.entry(path.clone()).or_insert_with(|| path.exists()) {
            return Some(path);
        }
    }
    None
}

/// `a/b.h` and `b.h` of `/a/b.h`.
fn tails(path: &Path) -> impl Iterator<Item = &Path> {
    path.ancestors().skip(1).filter_map(|above| path.strip_prefix(above).ok())
}
