//! What a sweep goes through: its space, and whether all of that is tried or only searched.

use std::path::Path;
use std::time::Duration;

use super::space::Space;
use super::{Options, SweepAxis, automatic};
use crate::engine::Workspace;
use crate::options::{Key, Settings};
use crate::support::diagnostic::{Diagnostic, Error, Result};
use crate::support::files;
use crate::support::process::Cancel;
use crate::support::progress::Progress;

/// A larger space can only be searched.
const MOST_COMBINATIONS: usize = 50_000;
/// A merge holds all rows in memory.
const MOST_OF_ALL_SHARDS: usize = 500_000;
/// This many combinations are tried of a space that the user did not choose.
const AUTOMATIC_TRIALS: usize = 120;

pub struct Scope {
    pub space: Space,
    /// How many combinations `require` allows, unless they are too many to count.
    pub combinations: Option<usize>,
    /// Whether a search picks the combinations to try. If not, all are tried.
    pub is_search: bool,
    /// A search ends after this many combinations, if its budget has not ended it before.
    pub trials: Option<usize>,
    pub has_budget: bool,
    pub seed: u64,
    /// It says that the axes which warpdial chose may not be all that change the code.
    pub warning: Option<Diagnostic>,
}

impl Scope {
    /// The scope of axes that the user chose. It refuses a space that is too large, or that names what is not there.
    /// It may be that much larger if it is divided into `shards`.
    pub fn chosen(workspace: &Workspace, axes: Vec<SweepAxis>, options: &Options, shards: usize) -> Result<Self> {
        let most = (MOST_COMBINATIONS * shards).min(MOST_OF_ALL_SHARDS);
        let scope = Self::new(workspace, axes, options, most)?;
        if !scope.is_search && scope.combinations.is_none() {
            return Err(oversized(&scope.space, most));
        }
        for toolchain in scope.texts_of(&Key::TOOLCHAIN) {
            workspace.machine.toolchain(Some(toolchain), None)?;
        }
        // This also puts each source and its headers into the snapshot, so that all are of one moment.
        for source in scope.texts_of(&Key::SOURCE) {
            // A job has it in its snapshot, whatever has become of the file.
            if workspace.opening.frozen.is_none() {
                files::open(Path::new(source))?;
            }
            // Any other fault of one source belongs to its variants alone.
            let _ = workspace.source_files(&Settings::default().with(&Key::SOURCE, source));
        }
        Ok(scope)
    }

    /// The scope of the options that change this kernel's code, which are found within about `limit`.
    pub fn automatic(
        workspace: &Workspace,
        options: &Options,
        limit: Duration,
        progress: &(dyn Fn(Progress) + Sync),
        cancel: &Cancel,
    ) -> Result<Self> {
        let (axes, warning) = automatic::axes(workspace, options.numerics, limit, progress, cancel)?;
        let mut scope = Self { warning, ..Self::new(workspace, axes, options, MOST_COMBINATIONS)? };
        if !scope.is_search && scope.combinations.is_none_or(|count| count > AUTOMATIC_TRIALS) {
            scope.is_search = true;
            scope.trials = Some(AUTOMATIC_TRIALS);
        }
        Ok(scope)
    }

    fn new(workspace: &Workspace, axes: Vec<SweepAxis>, options: &Options, most: usize) -> Result<Self> {
        let project = &workspace.project;
        let space = Space::new(axes, &workspace.base, &project.tune.require, &project.file)?;
        let combinations = space.count(most);
        if combinations == Some(0) {
            let line = project.tune.require.first().and_then(|condition| condition.line);
            return Err(Error::input("`require` removes every combination of these axes").at(&project.file, line));
        }
        let has_budget = options.budget.is_some();
        let is_search = has_budget || options.trials.is_some();
        Ok(Self {
            space,
            combinations,
            is_search,
            trials: options.trials,
            has_budget,
            seed: options.seed,
            warning: None,
        })
    }

    /// How many rows the sweep gets at the most, the base's included.
    pub fn rows(&self) -> Option<usize> {
        let tried = [self.combinations, self.trials].into_iter().flatten().min()?;
        Some(tried.saturating_add(1))
    }

    /// The values on the axis of `key`, if there is one.
    fn texts_of(&self, key: &Key) -> Vec<&str> {
        let Some(axis) = self.space.axis(key) else { return vec![] };
        axis.values.iter().flatten().filter_map(|value| value.as_text()).collect()
    }
}

fn oversized(space: &Space, most: usize) -> Error {
    let size = space.size();
    let size = if size < 9e15 { size.to_string() } else { format!("{size:.2e}") };
    Error::input(format!(
        "this space has {size} combinations, and a sweep covers at most {most}; \
         search it with --budget SECONDS, or give fewer values"
    ))
}
