//! A sweep as text, JSON, CSV, Markdown and HTML.

mod charts;
mod column;
mod diff;
mod html;
pub mod summary;
mod tables;

use std::path::{Path, PathBuf};

pub use charts::{Scale, format_measure, measure_name};
pub use column::Column;
pub use tables::text;

use crate::engine::Workspace;
use crate::engine::sweep::Sweep;
use crate::support::diagnostic::{Diagnostic, Error, Result};
use crate::support::files;
use crate::support::process::Cancel;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Json,
    Csv,
    Markdown,
    Html,
}

impl Format {
    pub fn of(path: &Path) -> Result<Self> {
        match path.extension().unwrap_or_default().to_string_lossy().to_ascii_lowercase().as_str() {
            "json" => Ok(Self::Json),
            "csv" => Ok(Self::Csv),
            "md" | "markdown" => Ok(Self::Markdown),
            "html" | "htm" => Ok(Self::Html),
            _ => {
                Err(Error::input(format!("{}: a report's name ends in .json, .csv, .md or .html", files::short(path))))
            }
        }
    }

    pub fn render(self, sweep: &Sweep) -> String {
        match self {
            Self::Json => serde_json::to_string_pretty(sweep).expect("a sweep is plain data") + "\n",
            Self::Csv => tables::csv(sweep),
            Self::Markdown => tables::markdown(sweep),
            Self::Html => html::page(sweep),
        }
    }
}

/// Writes a report in the format that the path's suffix names.
pub fn export(sweep: &Sweep, path: &Path) -> Result<()> {
    files::write_atomically(path, Format::of(path)?.render(sweep).as_bytes())
}

/// Saves a sweep that has just ended, `with_diff` or without, and says where. Trouble goes into its diagnostics.
pub fn keep(sweep: &mut Sweep, workspace: &Workspace, with_diff: bool, cancel: &Cancel) -> Option<PathBuf> {
    if let Some(winner) = sweep.winner().filter(|_| with_diff && sweep.reduced.is_some()) {
        match diff::from_base(workspace, winner, cancel) {
            Ok(diff) => sweep.diff = Some(diff),
            Err(error) => sweep.diagnostics.push(Diagnostic::note(format!("the winner has no diff: {error}"))),
        }
    }
    let saved = sweep.save();
    saved.map_err(|why| sweep.diagnostics.push(Diagnostic::warning(format!("the results were not saved: {why}")))).ok()
}
