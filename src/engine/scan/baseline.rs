//! A scan as `scan --json`, `check --json` or `build --json` printed it.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::Deserialize;

use super::{Failure, Home, Origin, Row, Scan};
use crate::compile::SourceLanguage;
use crate::engine::Figures;
use crate::engine::check::{other_target, read_baseline};
use crate::project::import;
use crate::support::arch::Arch;
use crate::support::diagnostic::{Error, Result};
use crate::support::files;

#[derive(Deserialize)]
struct Printed {
    arch: Option<Arch>,
    kernels: Vec<PrintedKernel>,
    #[serde(default)]
    failures: Vec<PrintedFailure>,
}

/// The commands for one file give the target once, and name no file.
#[derive(Deserialize)]
struct PrintedKernel {
    #[serde(flatten)]
    figures: Figures,
    #[serde(default)]
    file: PathBuf,
    module: Option<String>,
    arch: Option<Arch>,
}

#[derive(Deserialize)]
struct PrintedFailure {
    file: PathBuf,
    message: String,
    earlier: bool,
}

impl Scan {
    /// Whether `path` is to be read as a baseline. Anything that can be scanned is scanned instead.
    pub fn is_baseline(path: &Path) -> bool {
        files::name(path) != import::FILE_NAME && SourceLanguage::of(path).is_err()
    }

    pub fn from_baseline(path: &Path) -> Result<Self> {
        let printed: Printed = read_baseline(path)?;
        let mut scan = Self { label: files::short(path), ..Self::default() };
        for PrintedKernel { figures, file, module, arch } in printed.kernels {
            let arch =
                arch.or(printed.arch).ok_or_else(|| Error::input("this baseline names no `arch`").at(path, None))?;
            let (file, module) = (files::absolute(file), module.unwrap_or_default());
            let home = Home { file, module, arch, origin: Origin::Baseline, budget: Default::default(), unit: None };
            scan.rows.push(Row { home: Arc::new(home), figures, change: None });
        }
        for PrintedFailure { file, message, .. } in printed.failures.into_iter().filter(|failure| !failure.earlier) {
            scan.failures.push(Failure::new(files::absolute(file), Error::failed(message)));
        }
        Ok(scan)
    }

    /// Figures for one target say nothing of another.
    pub(super) fn require_target_of(&self, baseline: &Self) -> Result<()> {
        let is_shared = |row: &Row| baseline.rows.iter().any(|earlier| earlier.home.arch == row.home.arch);
        match (self.rows.first(), baseline.rows.first()) {
            (Some(now), Some(earlier)) if !self.rows.iter().any(is_shared) => {
                Err(other_target(earlier.home.arch, now.home.arch))
            }
            _ => Ok(()),
        }
    }
}
