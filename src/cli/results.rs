//! `warpdial results`, and the reports that it shares with `tune`.

use std::path::{Path, PathBuf};

use clap::ValueHint;
use serde_json::json;

use super::outcome::Outcome;
use super::shared::Global;
use crate::engine::sweep::{Sweep, merge, saved};
use crate::report::{Format, sweep as report};
use crate::support::diagnostic::{Cause, Error, Result};
use crate::support::files;

const ROWS_SHOWN: usize = 15;

/// Show a saved sweep again, or make reports of it; needs no GPU and no toolchain
#[derive(clap::Args)]
#[command(after_help = "Examples:
  warpdial results                         the latest sweep
  warpdial results sgemm.cu -o page.html   the latest of this file, as a page
  warpdial results sweep.json --all        what `tune --json` or `tune -o` wrote on another machine
  warpdial results shard-*.json --merge    one table of what `tune --shard` wrote")]
pub struct Args {
    /// A sweep's JSON, or a source or project file for its latest sweep [default: the latest of all]
    #[arg(value_name = "FILE", value_hint = ValueHint::FilePath)]
    files: Vec<PathBuf>,
    /// Join the files, which are shards of one sweep, and save the result as a sweep
    #[arg(long, requires = "files", conflicts_with = "list")]
    merge: bool,
    /// List the sweeps that are saved instead
    #[arg(long, conflicts_with_all = ["output", "all"])]
    list: bool,
    #[command(flatten)]
    reports: Reports,
}

#[derive(Default, clap::Args)]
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
    pub fn check_formats(&self) -> Result<()> {
        for path in &self.output {
            Format::of(path)?;
        }
        Ok(())
    }

    /// [`Self::write`] for a sweep that was just made, whose JSON also says where it was `saved`.
    pub fn write_saved(&self, sweep: Sweep, saved: Option<PathBuf>, global: &Global) -> Outcome {
        let mut outcome = self.write(sweep, global);
        outcome.json.insert("saved".into(), saved.map(|path| path.to_string_lossy().into_owned()).into());
        outcome
    }

    /// Writes the files, and gives what there is to print even if one of them could not be written.
    fn write(&self, mut sweep: Sweep, global: &Global) -> Outcome {
        let mut outcome = Outcome { diagnostics: sweep.diagnostics.clone(), ..Outcome::default() };
        for path in &self.output {
            if let Err(error) = write_report(&sweep, path) {
                outcome.diagnostics.extend(error.diagnostics);
                outcome.failure = Some(Cause::Failed);
            }
        }
        // A sweep can be large, so only the form that is printed is made.
        if !global.json {
            outcome.text = report::text(&sweep.as_reported(), if self.all { usize::MAX } else { ROWS_SHOWN }).into();
            return outcome;
        }
        outcome.variants = Some(std::mem::take(&mut sweep.variants));
        outcome.json = Outcome::new("", json!(sweep)).json;
        outcome.json.shift_remove("variants");
        outcome.json.shift_remove("diagnostics");
        outcome
    }
}

fn write_report(sweep: &Sweep, path: &Path) -> Result<()> {
    files::write_atomically(path, report::render(Format::of(path)?, sweep).as_bytes())
}

impl Args {
    pub fn run(self, global: &Global) -> Result<Outcome> {
        self.reports.check_formats()?;
        if self.merge {
            let mut sweep = merge::files(&self.files, merge::Misfits::Refused)?;
            let saved = sweep.keep(None);
            return Ok(self.reports.write_saved(sweep, saved, global));
        }
        let file = match &self.files[..] {
            [] => None,
            [file] => Some(file.as_path()),
            _ => return Err(Error::input("name one file, or add --merge to join the shards of a sweep")),
        };
        if self.list {
            let list = report::List::of(saved::each(file)?);
            return Ok(Outcome::new(list.text, list.json).with(list.warnings));
        }
        let sweep = saved::latest(file)?;
        let date = report::date_line(&sweep);
        let mut outcome = self.reports.write(sweep, global);
        outcome.text.splice(..0, date.into_bytes());
        Ok(outcome)
    }
}
