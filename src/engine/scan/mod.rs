//! Every kernel of a project, a build or a binary, and what became of each since an earlier state.
//!
//! A [`Plan`] lists the units, which are sources and modules of binaries. Reading them gives a [`Scan`], which keeps
//! only figures, so that it stays small. For a diff, the units that differ are opened again.

mod address;
mod baseline;
mod compare;
mod objects;
mod pairing;
mod plan;
mod read;
mod revision;
mod sources;
mod survey;

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

pub use address::{Address, Selection};
pub use plan::{Plan, Request, is_project};
pub use survey::{Earlier, Survey};

use super::diff::KernelDiff;
use super::{Compiled, Figures};
use crate::analysis::diff::Verdict;
use crate::binary;
use crate::project::Budget;
use crate::support::arch::Arch;
use crate::support::diagnostic::{Diagnostic, Error};
use crate::support::files;

#[derive(Clone, Default)]
pub struct Scan {
    /// What was scanned, for a heading.
    pub label: String,
    /// The file or folder that was scanned, if that is one.
    pub only_path: Option<PathBuf>,
    /// What it is held against, if anything.
    pub against: Option<String>,
    /// It says how many kernels have passed which filter, if one has left any out.
    pub filter: Option<String>,
    pub rows: Vec<Row>,
    pub failures: Vec<Failure>,
    pub diagnostics: Vec<Diagnostic>,
}

/// One kernel.
#[derive(Clone)]
pub struct Row {
    pub home: Arc<Home>,
    pub figures: Figures,
    /// There is none unless the scan is held against another.
    pub change: Option<Box<Change>>,
}

/// The source or the module that some kernels lie in.
pub struct Home {
    pub file: PathBuf,
    /// Its place in a binary that has several.
    pub module: String,
    pub arch: Arch,
    pub origin: Origin,
    pub budget: Budget,
    /// A baseline's kernels cannot be opened again.
    unit: Option<plan::Unit>,
}

/// Where the code was taken from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Origin {
    Compiled,
    /// The object that the user's build has made of the source.
    Object(PathBuf),
    Binary,
    /// It was assembled from a binary's PTX.
    Assembled,
    Baseline,
}

#[derive(Clone)]
pub struct Change {
    pub fate: Fate,
    /// The kernel as it was, if both sides have it.
    pub before: Option<Row>,
    /// Only the kernels that needed it, or that a report shows, have been disassembled.
    pub diff: Option<Arc<KernelDiff>>,
}

/// What became of a kernel, the worst first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fate {
    Changed,
    Added,
    Removed,
    /// Its file failed on the other side.
    Unknown,
    Reordered,
    Renamed,
    Identical,
}

/// A file that could not be read or compiled.
#[derive(Clone)]
pub struct Failure {
    pub file: PathBuf,
    pub error: Error,
    /// It failed on the side that the scan is held against.
    pub is_earlier: bool,
    /// A damaged binary has none.
    pub address: Option<Address>,
}

impl Failure {
    fn new(file: PathBuf, error: Error) -> Self {
        Self { file, error, is_earlier: false, address: None }
    }
}

impl Scan {
    pub fn add(&mut self, part: Self) {
        self.rows.extend(part.rows);
        self.failures.extend(part.failures);
        // The files of a project share their flags, and so most of what is said about them.
        for diagnostic in part.diagnostics {
            if !self.diagnostics.contains(&diagnostic) {
                self.diagnostics.push(diagnostic);
            }
        }
    }

    /// Keeps the kernels that pass the filter with these words.
    pub fn keep(&mut self, words: &str, passes: impl Fn(&Row) -> bool) {
        let all = self.rows.len();
        self.rows.retain(passes);
        if self.rows.len() < all {
            self.filter = Some(format!("{} of {all} pass `{words}`", self.rows.len()));
        }
    }

    /// The target of all its kernels, if they have one.
    pub fn arch(&self) -> Option<Arch> {
        let first = self.rows.first()?.home.arch;
        self.rows.iter().all(|row| row.home.arch == first).then_some(first)
    }
}

impl Row {
    /// Whether `other` is this kernel, as another scan of the same files may have it.
    pub fn is_same_kernel(&self, other: &Self) -> bool {
        let [own, others] =
            [self, other].map(|row| (&row.figures.symbol, &row.home.file, &row.home.module, row.home.arch));
        own == others
    }

    pub fn fate(&self) -> Option<Fate> {
        self.change.as_ref().map(|change| change.fate)
    }

    pub fn before(&self) -> Option<&Figures> {
        Some(&self.change.as_ref()?.before.as_ref()?.figures)
    }

    pub fn diff(&self) -> Option<&KernelDiff> {
        self.change.as_ref()?.diff.as_deref()
    }
}

impl Home {
    /// Its file, with its module.
    pub fn place(&self) -> String {
        binary::joined(&files::short(&self.file), &self.module)
    }
}

impl Origin {
    fn of(compiled: &Compiled) -> Self {
        match &compiled.spec.module {
            Some(module) if module.is_assembled => Self::Assembled,
            Some(_) => Self::Binary,
            None => Self::Compiled,
        }
    }
}

impl From<Verdict> for Fate {
    fn from(verdict: Verdict) -> Self {
        match verdict {
            Verdict::Identical => Self::Identical,
            Verdict::Renamed => Self::Renamed,
            Verdict::Reordered => Self::Reordered,
            Verdict::Changed => Self::Changed,
        }
    }
}

impl fmt::Display for Fate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}
