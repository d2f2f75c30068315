//! The files of one commit, at the paths that they have in its repository's work tree.

use std::collections::{HashMap, HashSet};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock, Weak};

use super::Found;
use super::git::{self, Repository};
use crate::support::diagnostic::{Error, Result};
use crate::support::files;
use crate::support::sync::lock;

pub struct Commit {
    pub repository: Repository,
    pub(super) hash: String,
    nodes: HashMap<PathBuf, Node>,
    submodules: Vec<Submodule>,
    /// The files that git tracks now. One that the commit lacks was added since, and any other is generated.
    tracked: OnceLock<Result<HashSet<PathBuf>>>,
    blobs: Mutex<HashMap<String, Vec<u8>>>,
    /// The files that were renamed between it and the index, each with its old path and its new.
    renamed_since: OnceLock<Result<Vec<[PathBuf; 2]>>>,
}

/// Files and links are known by the hashes of their blobs.
enum Node {
    File(String),
    Link(String),
    Folder,
}

struct Submodule {
    folder: PathBuf,
    hash: String,
    /// It is `None` if the submodule is not checked out, or has not fetched that commit.
    commit: OnceLock<Option<Arc<Commit>>>,
}

impl Commit {
    pub fn named(repository: &Repository, revision: &str) -> Result<Arc<Self>> {
        // A scan asks for one commit for each of its files.
        static OPEN: Mutex<Vec<Weak<Commit>>> = Mutex::new(vec![]);
        let Some(hash) = repository.commit_named(revision)? else {
            return Err(Error::input(format!(
                "git knows no commit `{revision}` in {}; `git log --oneline` lists them, and a shallow clone needs `git fetch`",
                repository.top.display()
            )));
        };
        let mut open = lock(&OPEN);
        open.retain(|commit| commit.strong_count() > 0);
        let is_it = |commit: &Arc<Self>| commit.hash == hash && commit.repository.top == repository.top;
        if let Some(commit) = open.iter().filter_map(Weak::upgrade).find(is_it) {
            return Ok(commit);
        }
        let commit = Arc::new(Self::read(repository.clone(), hash)?);
        open.push(Arc::downgrade(&commit));
        Ok(commit)
    }

    fn read(repository: Repository, hash: String) -> Result<Self> {
        let listing = repository.ask(&["ls-tree", "-r", "-t", "-z", "--full-tree", &hash], &[])?;
        let (mut nodes, mut submodules) = (HashMap::new(), vec![]);
        // Each is `MODE TYPE HASH`, a tab, and the path.
        for entry in listing.split(|&byte| byte == 0) {
            let Some(tab) = entry.iter().position(|&byte| byte == b'\t') else { continue };
            let (head, path) =
                (files::decode(&entry[..tab]), repository.top.join(OsStr::from_bytes(&entry[tab + 1..])));
            let hash = head.rsplit(' ').next().unwrap_or_default().to_owned();
            match head.split(' ').next() {
                Some("160000") => submodules.push(Submodule { folder: path, hash, commit: OnceLock::new() }),
                Some("120000") => drop(nodes.insert(path, Node::Link(hash))),
                Some("040000") => drop(nodes.insert(path, Node::Folder)),
                _ => drop(nodes.insert(path, Node::File(hash))),
            }
        }
        Ok(Self {
            repository,
            hash,
            nodes,
            submodules,
            tracked: OnceLock::new(),
            blobs: Mutex::default(),
            renamed_since: OnceLock::new(),
        })
    }

    /// `HEAD (1a2b3c4)`, or the hash alone if that is what the user typed.
    pub fn label(&self, revision: &str) -> String {
        let short = &self.hash[..7];
        if self.hash.starts_with(revision) { short.into() } else { format!("{revision} ({short})") }
    }

    /// Its regular files, without those of its submodules.
    pub fn files(&self) -> impl Iterator<Item = &Path> {
        self.nodes.iter().filter(|(_, node)| matches!(node, Node::File(_))).map(|(path, _)| path.as_path())
    }

    pub(super) fn find(&self, path: &Path) -> Result<Found> {
        self.find_resolved(&files::follow_links(path, |step| self.read_link(step)))
    }

    /// Links are followed as the commit has them. Those that it does not have lead where they do now.
    fn read_link(&self, step: &Path) -> Option<PathBuf> {
        if let Some(commit) = self.submodule_of(step).and_then(Submodule::commit) {
            return commit.read_link(step);
        }
        match self.nodes.get(step) {
            Some(Node::Link(hash)) => Some(OsStr::from_bytes(&self.blob(hash).ok()?).into()),
            Some(_) => None,
            None => {
                let target = step.read_link().ok()?;
                if self.is_tracked(step) == Ok(true) { None } else { Some(target) }
            }
        }
    }

    fn find_resolved(&self, path: &Path) -> Result<Found> {
        if let Some(submodule) = self.submodule_of(path) {
            return match submodule.commit() {
                Some(commit) => commit.find_resolved(path),
                None => Ok(Found::Unknown("in a submodule that lacks the commit for that revision")),
            };
        }
        Ok(match self.nodes.get(path) {
            Some(Node::File(hash)) => Found::File(self.blob(hash)?),
            Some(Node::Folder) => Found::Folder,
            Some(Node::Link(_)) => Found::Nothing,
            None if !path.starts_with(&self.repository.top) => Found::Unknown("outside the repository"),
            None if path.exists() && self.is_tracked(path)? => Found::Nothing,
            None => Found::Unknown("generated, or not tracked by git"),
        })
    }

    fn submodule_of(&self, path: &Path) -> Option<&Submodule> {
        self.submodules.iter().find(|submodule| path != submodule.folder && path.starts_with(&submodule.folder))
    }

    fn is_tracked(&self, path: &Path) -> Result<bool> {
        let list = || {
            let listed = self.repository.ask(&["ls-files", "-z"], &[])?;
            Ok(git::split(&listed, 0).map(|name| self.repository.top.join(name)).collect())
        };
        self.tracked.get_or_init(list).as_ref().map(|tracked| tracked.contains(path)).map_err(Error::clone)
    }

    fn blob(&self, hash: &str) -> Result<Vec<u8>> {
        if let Some(bytes) = lock(&self.blobs).get(hash) {
            return Ok(bytes.clone());
        }
        let bytes = self.repository.ask(&["cat-file", "blob", hash], &[])?;
        lock(&self.blobs).insert(hash.into(), bytes.clone());
        Ok(bytes)
    }

    /// The path that this commit has for a file that was renamed since.
    ///
    /// A file that was rewritten after its renaming no longer looks like its old self, so the log is followed first.
    pub fn earlier_path(&self, path: &Path) -> Result<Option<PathBuf>> {
        let now = files::resolved(path);
        let staged = taken_back(&now, &self.renamings(&["diff-index", "--cached", "HEAD"], &[])?);
        let since = format!("{}..HEAD", self.hash);
        let log = ["log", "--no-show-signature", "--follow", "--format=", &since];
        let by_log = taken_back(&staged, &self.renamings(&log, &[&staged])?);
        if self.nodes.contains_key(&by_log) {
            return Ok(Some(by_log));
        }
        let by_similarity = taken_back(&now, self.renamed_since()?);
        Ok(self.nodes.contains_key(&by_similarity).then_some(by_similarity))
    }

    /// The path that this commit has for a folder that it does not know, as told by a file that moved along with that.
    pub fn earlier_folder(&self, folder: &Path) -> Result<Option<PathBuf>> {
        let now = files::resolved(folder);
        if !now.starts_with(&self.repository.top) || now == self.repository.top || self.nodes.contains_key(&now) {
            return Ok(None);
        }
        for [old, new] in self.renamed_since()? {
            if let Ok(inner) = new.strip_prefix(&now)
                && old.ends_with(inner)
            {
                return Ok(old.ancestors().nth(inner.iter().count()).map(PathBuf::from));
            }
        }
        Ok(None)
    }

    fn renamed_since(&self) -> Result<&[[PathBuf; 2]]> {
        let list = || self.renamings(&["diff-index", "--cached", &self.hash], &[]);
        self.renamed_since.get_or_init(list).as_deref().map_err(Error::clone)
    }

    /// The old and the new path of each renaming that a command lists.
    fn renamings(&self, command: &[&str], paths: &[&Path]) -> Result<Vec<[PathBuf; 2]>> {
        let args = [&command[..1], &["-M", "--diff-filter=R", "--name-status", "-z"], &command[1..]].concat();
        let listed = self.repository.ask(&args, paths)?;
        let words: Vec<_> = git::split(&listed, 0).collect();
        Ok(words
            .as_chunks()
            .0
            .iter()
            .map(|[_status, old, new]| [old, new].map(|name| self.repository.top.join(name)))
            .collect())
    }
}

/// Takes `path` back through `renamings`, of which the newest comes first.
fn taken_back(path: &Path, renamings: &[[PathBuf; 2]]) -> PathBuf {
    let mut earlier = path;
    for [old, new] in renamings {
        if new == earlier {
            earlier = old;
        }
    }
    earlier.into()
}

impl Submodule {
    fn commit(&self) -> Option<&Commit> {
        let open = || {
            // In the empty folder of a submodule that is not checked out, git answers for the repository around it.
            let repository = Repository::of(&self.folder).ok().filter(|repository| repository.top == self.folder)?;
            Commit::named(&repository, &self.hash).ok()
        };
        self.commit.get_or_init(open).as_deref()
    }
}
