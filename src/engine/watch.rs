//! Tells when a source, a header or the project file has been saved.
//!
//! It watches folders and not files, since many editors save by renaming a new file over the old one. And it watches
//! every step on the way to a file, since a folder on that way can be replaced and a link pointed elsewhere.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use crossbeam_channel::Sender;
use notify::{ErrorKind, EventKind, RecommendedWatcher, RecursiveMode, Watcher};

use super::Workspace;
use crate::source::Snapshot;
use crate::support::diagnostic::{Error, Result};
use crate::support::files::{self, Stamp};
use crate::support::pool::{self, Priority};
use crate::support::sync::lock;

/// An editor saves in several steps, and the file is whole only after the last.
const GRACE: Duration = Duration::from_millis(25);

pub struct Watch {
    nudge: Sender<()>,
    /// After a change, folders may have come, gone or been replaced, so all are watched anew.
    has_fired: Arc<AtomicBool>,
    folders: Folders,
    snapshot: Weak<Snapshot>,
    /// The paths that have been compared with that snapshot since they were first watched.
    compared: HashSet<PathBuf>,
}

/// The folders that are watched, and the names in them that matter.
struct Folders {
    watcher: RecommendedWatcher,
    paths: HashSet<PathBuf>,
    watched: HashSet<PathBuf>,
    steps: Arc<Mutex<HashSet<PathBuf>>>,
}

impl Watch {
    pub fn new(changed: impl Fn() + Send + 'static) -> Result<Self> {
        let (nudge, nudges) = crossbeam_channel::unbounded();
        let has_fired = Arc::new(AtomicBool::new(false));
        let fired = has_fired.clone();
        pool::spawn(Priority::Interactive, move || {
            while nudges.recv().is_ok() {
                while nudges.recv_timeout(GRACE).is_ok() {}
                fired.store(true, Ordering::Relaxed);
                changed();
            }
        });
        let folders = Folders::new(nudge.clone())?;
        Ok(Self { nudge, has_fired, folders, snapshot: Weak::new(), compared: HashSet::new() })
    }

    /// Watches all that the builds of `workspace` have read or looked for so far, those that failed too. Call it after
    /// opening a workspace and after each compile. What has changed before the call counts as changed now.
    pub fn follow(&mut self, workspace: &Workspace) -> Result<()> {
        if self.has_fired.swap(false, Ordering::Relaxed) {
            self.folders = Folders::new(self.nudge.clone())?;
        }
        let snapshot = Arc::downgrade(&workspace.snapshot);
        if !self.snapshot.ptr_eq(&snapshot) {
            self.snapshot = snapshot;
            self.compared.clear();
        }
        let mut has_changed = false;
        for (path, stamp) in &workspace.descriptions {
            self.folders.add(path)?;
            has_changed |= self.compared.insert(path.clone()) && Stamp::of(path) != *stamp;
        }
        // A compile that is still under way may not have read its source yet.
        self.folders.add(&workspace.input.source)?;
        for path in workspace.snapshot.paths() {
            self.folders.add(&path)?;
            has_changed |= self.compared.insert(path.clone()) && workspace.snapshot.is_edited(&path);
        }
        if has_changed {
            let _ = self.nudge.send(());
        }
        Ok(())
    }
}

impl Folders {
    fn new(nudge: Sender<()>) -> Result<Self> {
        let steps = Arc::new(Mutex::new(HashSet::<PathBuf>::new()));
        let wanted = steps.clone();
        let watcher = notify::recommended_watcher(move |event: notify::Result<notify::Event>| {
            let Ok(event) = event else { return };
            let wanted = lock(&wanted);
            let is_write = !matches!(event.kind, EventKind::Access(_));
            if event.need_rescan() || (is_write && event.paths.iter().any(|path| wanted.contains(path))) {
                let _ = nudge.send(());
            }
        });
        Ok(Self { watcher: watcher.map_err(unwatchable)?, paths: HashSet::new(), watched: HashSet::new(), steps })
    }

    /// `path` need not exist.
    fn add(&mut self, path: &Path) -> Result<()> {
        if !self.paths.insert(path.into()) {
            return Ok(());
        }
        for step in steps_to(path) {
            let folder = step.parent().unwrap_or(&step).to_owned();
            lock(&self.steps).insert(step);
            if !self.watched.insert(folder.clone()) {
                continue;
            }
            match self.watcher.watch(&folder, RecursiveMode::NonRecursive) {
                // A folder above the user's may be closed to listing. One that has just gone is seen by its parent.
                Err(error) if !matches!(error.kind, ErrorKind::MaxFilesWatch) => {
                    tracing::warn!("cannot watch {}: {error}", folder.display());
                }
                other => other.map_err(unwatchable)?,
            }
        }
        Ok(())
    }
}

/// Each name that is looked up to open `path`, in its real folder, as far as the first one that is missing.
fn steps_to(path: &Path) -> Vec<PathBuf> {
    let mut steps = vec![];
    files::follow_links(path, |step| {
        if step.parent().is_some_and(Path::is_dir) {
            steps.push(step.to_owned());
        }
        step.read_link().ok()
    });
    steps
}

fn unwatchable(error: notify::Error) -> Error {
    Error::missing(format!("cannot watch for saved files ({error}); ctrl-l recompiles"))
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn the_way_to_a_file_goes_through_each_link_and_ends_at_what_is_missing() {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap();
        fs::create_dir_all(root.join("src")).unwrap();
        fs::create_dir_all(root.join("v1")).unwrap();
        symlink("../v1", root.join("src/include")).unwrap();
        symlink("loop", root.join("loop")).unwrap();
        let steps = steps_to(&root.join("src/include/missing/size.h"));
        assert!(steps.ends_with(&["src", "src/include", "v1", "v1/missing"].map(|step| root.join(step))), "{steps:?}");
        assert_eq!(steps_to(&root.join("loop/size.h")).last(), Some(&root.join("loop")));
    }
}
