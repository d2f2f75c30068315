//! What tells whether two runs are of one sweep, in any checkout and on any machine.

use serde::{Deserialize, Serialize};

use super::record::Sweep;
use crate::compile::SourceLanguage;
use crate::engine::{Compiled, Workspace};
use crate::options::{Key, Settings};
use crate::support::diagnostic::Result;
use crate::support::hash::ContentHash;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fingerprint {
    /// The text of the sources and of their headers.
    sources: ContentHash,
    /// The kernel, the launch and `require`, as they are written.
    setup: ContentHash,
    /// The code and the planned launch of the first variant that works, and the tools that made it.
    code: ContentHash,
}

impl Fingerprint {
    /// `sweep` has its rows up to the first that works, in the order tried.
    pub(super) fn of(workspace: &Workspace, sweep: &Sweep, base: &Result<Compiled>) -> Self {
        let anchor = sweep.variants.iter().find(|row| row.ranked);
        let code = anchor.map(|row| (row.name(), row.launch_key, row.arch, row.front_end, &row.toolchain));
        Self { sources: sources(workspace, sweep, base), setup: setup(workspace), code: ContentHash::of(&code) }
    }
}

/// The base's own settings, and those of a variant for each source on an axis.
fn settings_of_each_source(sweep: &Sweep) -> Vec<Settings> {
    let values = sweep.axes.iter().filter(|axis| axis.key == Key::SOURCE).flat_map(|axis| axis.values.iter().flatten());
    let others = values.map(|source| Settings::default().with(&Key::SOURCE, source.clone()));
    std::iter::once(Settings::default()).chain(others).collect()
}

fn sources(workspace: &Workspace, sweep: &Sweep, base: &Result<Compiled>) -> ContentHash {
    let mut paths = Vec::new();
    for own in settings_of_each_source(sweep) {
        paths.extend(workspace.source_files(&own).unwrap_or_default());
    }
    paths.retain(|path| SourceLanguage::of(path) != Ok(SourceLanguage::Binary));
    let mut hashes = workspace.snapshot.hashes(&paths);
    if let Ok(base) = base {
        match &base.spec.module {
            Some(module) => hashes.push(ContentHash::of_bytes(
                &[module.extract.ptx.as_deref().unwrap_or_default().as_bytes(), &base.build.cubin].concat(),
            )),
            // The compiler may have found headers that no text shows.
            None => hashes.extend(base.spec.snapshot.hashes(&base.build.dependencies)),
        }
    }
    hashes.sort();
    hashes.dedup();
    ContentHash::of(&hashes)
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
        let (Some(own), Some(its)) = (self.fingerprint, other.fingerprint) else {
            return Some("no fingerprint".into());
        };
        let words = match (&self.timing, &other.timing) {
            _ if own.sources != its.sources => "another source or header, or one that was edited in between",
            _ if self.axes != other.axes => "other axes",
            _ if self.base != other.base => "other settings in its base",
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
            _ if own.code != its.code => "other code or data for its base: the target, toolchain or input files differ",
            _ => return None,
        };
        Some(words.into())
    }
}
