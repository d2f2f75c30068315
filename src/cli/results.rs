//! `warpdial results`, and the reports that it shares with `tune`.

use std::path::{Path, PathBuf};

use clap::ValueHint;
use serde_json::{Value, json};

use super::outcome::Outcome;
use super::shared::Global;
use crate::engine::sweep::{Sweep, saved};
use crate::report::{Format, sweep as report};
use crate::support::diagnostic::{Cause, Result};
use crate::support::files;

const ROWS_SHOWN: usize = 15;

/// Show a saved sweep again, or make reports of it; needs no GPU and no toolchain
#[derive(clap::Args)]
#[command(after_help = "Examples:
  warpdial results                         the latest sweep
  warpdial results sgemm.cu -o page.html   the latest of this file, as a page
  warpdial results sweep.json --all        what `tune --json` or `tune -o` wrote on another machine")]
pub struct Args {
    /// A sweep's JSON, or a source or project file for its latest sweep [default: the latest of all]
    #[arg(value_hint = ValueHint::FilePath)]
    file: Option<PathBuf>,
    /// List the sweeps that are saved instead
    #[arg(long, conflicts_with_all = ["output", "all"])]
    list: bool,
    #[command(flatten)]
    reports: Reports,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Reports")]
pub struct Reports {
    /// Also write a report: NAME.html, .md, .csv or .json; may be repeated
    #[arg(short, long, value_name = "PATH", value_hint = ValueHint::FilePath)]
    output: Vec<PathBuf>,
    /// Print every variant, not only the first
    #[arg(long)]
    all: bool,
}

impl Reports {
    pub fn formats(&self) -> Result<Vec<Format>> {
        self.output.iter().map(|path| Format::of(path)).collect()
    }

    /// Writes the files, and gives what there is to print even if one of them could not be written.
    pub fn write(&self, sweep: &Sweep, global: &Global) -> Outcome {
        // A sweep can be large, so only the form that is printed is made.
        let mut outcome = if global.json {
            Outcome::new("", json!(sweep))
        } else {
            Outcome::new(
                report::text(&sweep.as_reported(), if self.all { usize::MAX } else { ROWS_SHOWN }),
                Value::Null,
            )
        };
        outcome.json.shift_remove("diagnostics");
        outcome.diagnostics.clone_from(&sweep.diagnostics);
        for path in &self.output {
            if let Err(error) = write_report(sweep, path) {
                outcome.diagnostics.extend(error.diagnostics);
                outcome.failure = Some(Cause::Failed);
            }
        }
        outcome
    }
}

fn write_report(sweep: &Sweep, path: &Path) -> Result<()> {
    files::write_atomically(path, report::render(Format::of(path)?, sweep).as_bytes())
}

impl Args {
    pub fn run(self, global: &Global) -> Result<Outcome> {
        self.reports.formats()?;
        if self.list {
            let list = report::List::of(saved::each(self.file.as_deref())?);
            return Ok(Outcome::new(list.text, list.json).with(list.warnings));
        }
        let sweep = saved::latest(self.file.as_deref())?;
        let mut outcome = self.reports.write(&sweep, global);
        outcome.text.splice(..0, report::date_line(&sweep).into_bytes());
        Ok(outcome)
    }
}
