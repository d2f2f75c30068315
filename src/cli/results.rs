//! `warpdial results`, and the reports that it shares with `tune`.

use std::path::{Path, PathBuf};

use clap::ValueHint;
use serde_json::{Value, json};

use super::outcome::Outcome;
use super::shared::Global;
use crate::engine::sweep::{Sweep, saved};
use crate::project::Project;
use crate::report::sweep::{self as report, Format, summary};
use crate::report::table::{Table, figure};
use crate::support::diagnostic::{Cause, Error, Result};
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
    /// Print every variant, not only the best
    #[arg(long)]
    all: bool,
}

impl Reports {
    /// Ask before the work, so that a mistyped path is not found out after it.
    pub fn formats(&self) -> Result<Vec<Format>> {
        let checked = |path: &PathBuf| match path.parent().filter(|folder| *folder != Path::new("") && !folder.is_dir())
        {
            Some(folder) => {
                Err(Error::input(format!("cannot write {}: {} is no folder", path.display(), folder.display())))
            }
            None => Format::of(path),
        };
        self.output.iter().map(checked).collect()
    }

    /// Writes the files, and gives what there is to print even if one of them could not be written.
    pub fn write(&self, sweep: &Sweep, global: &Global) -> Outcome {
        let mut outcome = match global.json {
            true => Outcome::new("", json!(sweep)),
            false => Outcome::new(report::text(sweep, if self.all { usize::MAX } else { ROWS_SHOWN }), Value::Null),
        };
        outcome.json.shift_remove("diagnostics");
        outcome.diagnostics.clone_from(&sweep.diagnostics);
        for error in self.output.iter().filter_map(|path| report::export(sweep, path).err()) {
            outcome.diagnostics.extend(error.diagnostics);
            outcome.failure = Some(Cause::Failed);
        }
        outcome
    }
}

impl Args {
    pub fn run(self, global: &Global) -> Result<Outcome> {
        self.reports.formats()?;
        let paths = match &self.file {
            Some(file) if Format::of(file) == Ok(Format::Json) => vec![file.clone()],
            Some(file) => saved::list(Some(&Project::open(file, false)?.source)),
            None => saved::list(None),
        };
        if self.list {
            return Ok(list(&paths));
        }
        let latest = paths.first().ok_or_else(|| {
            let of = self.file.as_ref().map(|file| format!(" of {}", files::short(file))).unwrap_or_default();
            Error::input(format!("no sweep{of} is saved; run `warpdial tune`, or name a sweep's .json file"))
        })?;
        let sweep = Sweep::read(latest)?;
        let mut outcome = self.reports.write(&sweep, global);
        outcome.text.splice(
            ..0,
            format!("sweep of {}\n", crate::support::text::printable(&summary::date(&sweep))).into_bytes(),
        );
        Ok(outcome)
    }
}

fn list(paths: &[PathBuf]) -> Outcome {
    let mut table = Table::new(["started", "kernel", ">variants", "best", "file"]);
    let (mut entries, mut unreadable) = (Vec::new(), Vec::new());
    for path in paths {
        let Ok(sweep) = Sweep::read(path).map_err(|error| unreadable.push(error)) else { continue };
        let Sweep { started, source, best, variants, .. } = &sweep;
        table.push([
            started.clone(),
            summary::title(&sweep),
            variants.len().to_string(),
            figure(best.as_ref()),
            files::short(path),
        ]);
        entries.push(json!({ "file": path.to_string_lossy(), "started": started, "source": source, "best": best, "variants": variants.len() }));
    }
    let warnings = unreadable.iter().map(|error| crate::support::diagnostic::Diagnostic::warning(error.to_string()));
    Outcome::new(table.text(), json!({ "sweeps": entries })).with(warnings)
}
