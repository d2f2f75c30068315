//! Tells when a source, a header or the project file has been saved.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use notify::{EventKind, RecommendedWatcher, RecursiveMode, Watcher};

use crate::support::diagnostic::{Error, Result};
use crate::support::files::Stamp;

/// An editor saves in several steps, and the file is whole only after the last.
const GRACE: Duration = Duration::from_millis(25);

/// Watches folders, not files: many editors save by renaming a new file over the old one.
pub struct Watch {
    watcher: RecommendedWatcher,
    known: BTreeSet<PathBuf>,
    /// The real paths whose change matters.
    targets: Arc<Mutex<BTreeSet<PathBuf>>>,
    folders: BTreeSet<PathBuf>,
    nudge: crossbeam_channel::Sender<()>,
}

impl Watch {
    pub fn new(changed: impl Fn() + Send + 'static) -> Result<Self> {
        let (nudge, nudges) = crossbeam_channel::unbounded();
        let targets = Arc::new(Mutex::new(BTreeSet::<PathBuf>::new()));
        let (seen, sender) = (targets.clone(), nudge.clone());
        let watcher = notify::recommended_watcher(move |event: notify::Result<notify::Event>| {
            let targets = seen.lock().unwrap_or_else(PoisonError::into_inner);
            let matters = |event: notify::Event| {
                let is_write = !matches!(event.kind, EventKind::Access(_));
                event.need_rescan() || (is_write && event.paths.iter().any(|path| targets.contains(path)))
            };
            if event.is_ok_and(matters) {
                let _ = sender.send(());
            }
        });
        std::thread::spawn(move || {
            while nudges.recv().is_ok() {
                while nudges.recv_timeout(GRACE).is_ok() {}
                changed();
            }
        });
        Ok(Self {
            watcher: watcher.map_err(unwatchable)?,
            known: BTreeSet::new(),
            targets,
            folders: BTreeSet::new(),
            nudge,
        })
    }

    /// Adds `paths`, which need not exist. One that has changed since `read_from` counts as changed now.
    pub fn cover(&mut self, paths: impl IntoIterator<Item = PathBuf>, read_from: SystemTime) -> Result<()> {
        let since = read_from.duration_since(UNIX_EPOCH).unwrap_or_default().as_secs_f64();
        for path in paths {
            if !self.known.insert(path.clone()) {
                continue;
            }
            // A link can be pointed elsewhere, and what it points at can change.
            for target in first_unknown_step(&path).into_iter().chain(path.canonicalize()) {
                let folder = target.parent().unwrap_or(&target).to_owned();
                self.targets.lock().unwrap_or_else(PoisonError::into_inner).insert(target);
                if self.folders.insert(folder.clone()) {
                    self.watcher.watch(&folder, RecursiveMode::NonRecursive).map_err(unwatchable)?;
                }
            }
            if Stamp::of(&path).is_some_and(|stamp| stamp.seconds() > since) {
                let _ = self.nudge.send(());
            }
        }
        Ok(())
    }

    /// After a change, folders may have come, gone or been replaced, so each path is looked at anew.
    pub fn forget(&mut self) {
        self.known.clear();
        self.folders.clear();
    }
}

/// The last folder on the way to `path` that exists, and the next name in it.
fn first_unknown_step(path: &Path) -> Option<PathBuf> {
    path.ancestors().find_map(|step| Some(step.parent()?.canonicalize().ok()?.join(step.file_name()?)))
}

fn unwatchable(error: notify::Error) -> Error {
    Error::missing(format!("cannot watch for saved files ({error}); ctrl-l recompiles"))
}
