//! What tells whether two runs are of one sweep, in any checkout and on any machine.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::record::Sweep;
use crate::compile::{SourceLanguage, VariantSpec};
use crate::engine::Workspace;
use crate::options::{Key, Settings};
use crate::support::files;
use crate::support::hash::ContentHash;

const EDITED: &str = "another source or header, or one that was edited in between";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fingerprint {
    pub(super) hashes: Hashes,
    /// These are all that its own variants have read, from the source's folder. Some may reach a header that others do not.
    files: BTreeMap<PathBuf, FileRead>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct FileRead {
    /// This is how it was reached, which a snapshot knows it by.
    path: PathBuf,
    hash: ContentHash,
}

/// These are equal for all runs of a sweep, whichever variants they have tried.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Hashes {
    /// The text of the sources, and of the headers that it shows.
    sources: ContentHash,
    /// What each revision and toolchain on an axis stands for.
    names: ContentHash,
    /// The kernel, the launch and `require`, as they are written.
    setup: ContentHash,
    /// The code and the planned launch of the first variant that works, and the tools that made it.
    code: ContentHash,
}

impl Fingerprint {
    /// `sweep` has its rows up to the first that works, in the order tried.
    pub(super) fn of(workspace: &Workspace, sweep: &Sweep) -> Self {
        let anchor = sweep.variants.iter().find(|row| row.ranked);
        let code = anchor.map(|row| (row.name(), row.launch_key, row.arch, row.front_end, &row.toolchain));
        let (sources, names) = (sources(workspace, sweep), names(workspace, sweep));
        let hashes = Hashes { sources, names, setup: setup(workspace), code: ContentHash::of(&code) };
        Self { hashes, files: BTreeMap::new() }
    }

    pub(super) fn note_files_read(&mut self, workspace: &Workspace) {
        let folder = folder_of(&workspace.input.source);
        // Git's own files say only which commit a name means.
        for path in workspace.snapshot.files().into_iter().filter(|path| path.iter().all(|step| step != ".git")) {
            if let Ok(file) = workspace.snapshot.file(&path) {
                self.files.insert(files::relative_to(folder, &path), FileRead { path, hash: file.hash });
            }
        }
    }

    /// Takes in the files of another shard, unless it has another text of one. The error is then that difference.
    pub(super) fn add_files_of(&mut self, shard: &Sweep) -> Result<(), String> {
        let Some(other) = &shard.fingerprint else { return Ok(()) };
        for (name, its) in &other.files {
            if self.files.get(name).is_some_and(|own| own.hash != its.hash) {
                return Err(other_text_of(name));
            }
        }
        self.files.extend(other.files.clone());
        Ok(())
    }
}

fn folder_of(source: &Path) -> &Path {
    source.parent().unwrap_or(source)
}

/// The own settings of the base, and of a variant for each value of `key`.
fn base_and_each_value(sweep: &Sweep, key: &Key) -> Vec<Settings> {
    let values = sweep.axes.iter().filter(|axis| axis.key == *key).flat_map(|axis| axis.values.iter().flatten());
    let others = values.map(|value| Settings::default().with(key, value.clone()));
    std::iter::once(Settings::default()).chain(others).collect()
}

fn sources(workspace: &Workspace, sweep: &Sweep) -> ContentHash {
    let mut hashes = Vec::new();
    for own in base_and_each_value(sweep, &Key::SOURCE) {
        let mut paths = workspace.source_files(&own).unwrap_or_default();
        paths.retain(|path| SourceLanguage::of(path) != Ok(SourceLanguage::Binary));
        hashes.extend(workspace.snapshot.hashes(&paths));
        if let Ok((VariantSpec { module: Some(module), .. }, _)) = workspace.spec(&own) {
            hashes.extend(module.extract.cubin.as_deref().map(ContentHash::of_bytes));
            hashes.extend(module.extract.ptx.as_deref().map(|ptx| ContentHash::of_bytes(ptx.as_ref())));
        }
    }
    hashes.sort();
    hashes.dedup();
    ContentHash::of(&hashes)
}

fn names(workspace: &Workspace, sweep: &Sweep) -> ContentHash {
    let spec_of = |own: Settings| workspace.spec(&own).ok().map(|(spec, _)| spec);
    let revisions = base_and_each_value(sweep, &Key::REVISION).into_iter().map(spec_of);
    let commits: Vec<_> = revisions.map(|spec| Some(spec?.snapshot.past()?.commit()?.to_owned())).collect();
    // The base's own toolchain goes with its code.
    let toolchains = base_and_each_value(sweep, &Key::TOOLCHAIN).into_iter().skip(1).map(spec_of);
    let releases: Vec<_> = toolchains.map(|spec| Some(spec?.toolchain.release)).collect();
    ContentHash::of(&(commits, releases))
}

fn setup(workspace: &Workspace) -> ContentHash {
    let (project, opening) = (&workspace.project, &workspace.opening);
    let tables: toml::Table = project.text.as_deref().and_then(|text| text.parse().ok()).unwrap_or_default();
    let launch = tables.get("launch").map(toml::Value::to_string);
    let require: Vec<_> = project.tune.require.iter().map(|condition| &condition.text).collect();
    ContentHash::of(&(&workspace.kernel, launch, require, opening.block, opening.dynamic_shared))
}

impl Sweep {
    /// In what it differs from `other`, if their rows do not belong into one table. The words follow "it has".
    pub(super) fn difference_from(&self, other: &Self) -> Option<String> {
        if let Some(difference) = self.difference_in_setup_from(other) {
            return Some(difference);
        }
        let [own, its] = [self, other].map(|sweep| Some(sweep.fingerprint.as_ref()?.hashes.code));
        (own != its).then(|| "other code or data for its base: the target, toolchain or input files differ".into())
    }

    /// The same, without what follows from running the base.
    pub(super) fn difference_in_setup_from(&self, other: &Self) -> Option<String> {
        let (Some(Fingerprint { hashes: own, .. }), Some(Fingerprint { hashes: its, .. })) =
            (&self.fingerprint, &other.fingerprint)
        else {
            return Some("no fingerprint".into());
        };
        let words = match (&self.timing, &other.timing) {
            _ if self.axes != other.axes => "other axes",
            _ if own.sources != its.sources => EDITED,
            _ if self.base != other.base => "other settings in its base",
            _ if own.names != its.names => "another commit or release under the same `revision` or `toolchain`",
            _ if own.setup != its.setup || self.launch_keys != other.launch_keys => {
                "another kernel, launch or `require`"
            }
            (Some(_), None) => "times, and the other is of --no-run",
            (None, Some(_)) => "no times, as it is of --no-run",
            (Some(own), Some(its)) if !own.gpu.is_same_model_as(&its.gpu) => {
                return Some(format!("times of another model of GPU, {} and not {}", own.gpu.name, its.gpu.name));
            }
            (Some(own), Some(its)) if own.mode != its.mode => {
                return Some(format!("times with {}, and not with {}", own.mode, its.mode));
            }
            (Some(own), Some(its)) if own.margin != its.margin => "another --margin",
            _ => return None,
        };
        Some(words.into())
    }

    /// As [`Self::difference_from`], for a run that has begun in `workspace`. That then reads all the files that this
    /// sweep has, since it takes over rows that were made of them.
    pub(super) fn difference_from_run(&self, run: &Self, workspace: &Workspace) -> Option<String> {
        if let Some(difference) = self.difference_from(run) {
            return Some(difference);
        }
        let is_other_checkout = self.source != run.source;
        for (name, read) in &self.fingerprint.as_ref()?.files {
            // A library outside the checkout is where it was.
            let moved = folder_of(&workspace.input.source).join(name);
            let path = if is_other_checkout && moved.is_file() { &moved } else { &read.path };
            if !workspace.snapshot.file(path).is_ok_and(|file| file.hash == read.hash) {
                return Some(other_text_of(name));
            }
        }
        None
    }
}

fn other_text_of(name: &Path) -> String {
    format!("{EDITED}: {}", name.display())
}
