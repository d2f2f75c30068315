//! `warpdial scan`, and what the other commands share with it when they are given a whole project or library.

use std::path::{Path, PathBuf};

use clap::ValueHint;
use serde_json::Value;

use super::consent;
use super::outcome::{Kernels, Outcome};
use super::progress::ProgressLine;
use super::shared::{Global, Open};
use crate::asm::names;
use crate::engine::scan::{Earlier, Plan, Request, Row, Scan, Survey};
use crate::options::{Assignment, Key, Settings};
use crate::report::Format;
use crate::report::scan::text::Stream;
use crate::report::scan::{self as report, Column};
use crate::support::diagnostic::{Cause, Error, Result};
use crate::support::files;
use crate::support::filter::Filter;
use crate::support::process::Cancel;
use crate::support::progress::Progress;

/// List every kernel of a folder, a compile_commands.json or a binary, and how each changed since an earlier state
#[derive(clap::Args)]
#[command(after_help = "Examples:
  warpdial scan src --filter 'spills>0' --sort spills
  warpdial scan build/compile_commands.json --rev main -o summary.md
  warpdial scan libfoo.so --arch all
  warpdial scan ~/.triton/cache -k softmax

Here -k takes any part of a name.")]
pub struct Args {
    /// A folder, a compile_commands.json, a source, a binary, a wheel, or Triton's or Inductor's cache
    #[arg(required = true, value_name = "PATH", value_hint = ValueHint::AnyPath)]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    against: Against,
    /// Put the worst by this column first [default: the verdict, or else as the files come]
    #[arg(long, value_name = "COLUMN", ignore_case = true)]
    sort: Option<Column>,
    /// Keep the kernels for which all these words hold, as in 'gemm spills>0 regs>=128 !identical'
    #[arg(long, value_name = "WORDS", default_value = "", hide_default_value = true)]
    filter: String,
    #[command(flatten)]
    reports: Reports,
    #[command(flatten)]
    open: Open,
}

/// What a scan is held against.
#[derive(Clone, Default, PartialEq, clap::Args)]
pub struct Against {
    /// Compare with the sources as git has them at this revision
    #[arg(long, value_name = "REV", conflicts_with = "baseline")]
    pub rev: Option<String>,
    /// Compare with what `scan --json` printed earlier, or with another binary or folder
    #[arg(long, value_name = "JSON", value_hint = ValueHint::AnyPath)]
    pub baseline: Option<PathBuf>,
}

#[derive(Default, clap::Args)]
pub struct Reports {
    /// Also write a report: NAME.md for a comment, .html, .csv or .json; may be repeated
    #[arg(short, long, value_name = "PATH", value_hint = ValueHint::FilePath)]
    output: Vec<PathBuf>,
}

impl Args {
    pub fn run(self, global: &Global) -> Result<Outcome> {
        let most_diffs = self.reports.most_diffs()?;
        let request = request(&self.open, &Settings::default(), global)?;
        let survey = self.against.survey(&self.paths, request, global)?;
        let filter = Filter::new(&self.filter);
        let is_named =
            |row: &Row| self.open.kernel().is_none_or(|part| row.figures.name.contains(part) || is_called(row, part));

        let line = ProgressLine::bar();
        let is_streamed =
            !global.json && self.sort.is_none() && survey.earlier.is_none() && survey.plan.has_only_sources();
        let stream = is_streamed.then(|| Stream::new(survey.plan.sources()));
        if let Some(stream) = &stream {
            line.print(&stream.heading());
        }
        let arrived = |part: &Scan, progress: Progress| {
            if let Some(stream) = &stream {
                line.print(&stream.rows(&Vec::from_iter(
                    part.rows.iter().filter(|row| is_named(row) && report::passes(&filter, row)),
                )));
            }
            line.show(&progress);
        };
        let mut scan = survey.run(&is_named, &arrived, &Cancel::default())?;
        require_kernel(&scan, &self.open)?;
        report::check_filter(&filter, &scan)?;
        scan.keep(filter.text(), |row| report::passes(&filter, row));
        if let Some(column) = self.sort {
            scan.rows.sort_by(|a, b| column.order(a, b, false));
        }
        scan.explain(most_diffs, &|progress| line.show(&progress), &Cancel::default())?;
        let text = match (global.json, is_streamed) {
            (true, _) => String::new(),
            (_, true) => report::text::summary(&scan),
            _ => report::text::whole(&scan),
        };
        let json = report::json::head(&scan);
        Ok(self.reports.write(scan, Outcome::new(text, json), report::json::kernel))
    }
}

/// `own` are the settings of a variant, over those of the command line.
pub fn request(open: &Open, own: &Settings, global: &Global) -> Result<Request> {
    let (open, all_targets) = open.without_all_targets();
    let mut opening = open.opening()?;
    opening.kernel = None;
    opening.settings = own.over(&opening.settings);
    Ok(Request { machine: global.machine()?, opening, all_targets, ignores_objects: open.no_objects, revision: None })
}

pub fn plan(paths: &[PathBuf], request: Request, global: &Global) -> Result<Plan> {
    consent::asking(global, || Plan::new(paths, request.clone()))
}

impl Against {
    pub fn revision(&self) -> Result<Settings> {
        self.rev.iter().map(|typed| Assignment::checked(Key::REVISION, &typed.as_str().into())).collect()
    }

    pub fn survey(&self, paths: &[PathBuf], request: Request, global: &Global) -> Result<Survey> {
        let revision = self.revision()?.revision().map(String::from);
        let earlier = match &self.baseline {
            Some(path) if Scan::is_baseline(path) => Some(Earlier::Baseline(Scan::from_baseline(path)?)),
            Some(path) => Some(Earlier::Plan(plan(std::slice::from_ref(path), request.clone(), global)?)),
            None => None,
        };
        Survey::new(plan(paths, Request { revision, ..request }, global)?, earlier)
    }
}

/// Runs a survey for a command whose `-k` takes a whole name.
pub fn run_for_kernel(survey: &Survey, open: &Open, line: &ProgressLine) -> Result<Scan> {
    let is_named = |row: &Row| open.kernel().is_none_or(|name| is_called(row, name));
    let scan = survey.run(&is_named, &|_, progress| line.show(&progress), &Cancel::default())?;
    require_kernel(&scan, open)?;
    Ok(scan)
}

fn is_called(row: &Row, name: &str) -> bool {
    names::is_called(&row.figures.kernel(), name)
}

fn require_kernel(scan: &Scan, open: &Open) -> Result<()> {
    match open.kernel() {
        Some(name) if scan.rows.is_empty() && scan.failures.is_empty() => {
            Err(Error::input(format!("no kernel is named `{name}`; `warpdial scan` without -k lists them")))
        }
        _ => Ok(()),
    }
}

impl Reports {
    pub fn have_json(&self) -> bool {
        self.output.iter().any(|path| Format::of(path) == Ok(Format::Json))
    }

    /// How many kernels' diffs they show.
    pub fn most_diffs(&self) -> Result<usize> {
        let mut most = 0;
        for path in &self.output {
            most = most.max(match Format::of(path)? {
                Format::Html => report::MOST_DIFFS_ON_PAGE,
                Format::Markdown => report::MOST_DIFFS_IN_COMMENT,
                Format::Json | Format::Csv => 0,
            });
        }
        Ok(most)
    }

    /// Completes `outcome` with the kernels and the failures of `scan`, and writes the files.
    pub fn write(&self, scan: Scan, mut outcome: Outcome, json_of: impl Fn(&Row) -> Value + 'static) -> Outcome {
        outcome.diagnostics.splice(..0, report::diagnostics(&scan));
        if !scan.failures.is_empty() {
            let lacks_tools =
                scan.rows.is_empty() && scan.failures.iter().all(|failure| failure.error.cause == Cause::Missing);
            outcome.failure = Some(if lacks_tools { Cause::Missing } else { Cause::Failed });
        }
        let pages = self.pages(&scan);
        outcome.kernels = Some(Kernels { rows: scan.rows, json_of: Box::new(json_of) });
        self.write_pages(pages, outcome)
    }

    /// The text of each file. That of a JSON file is what `--json` prints, and is not known yet.
    pub fn pages(&self, scan: &Scan) -> Vec<Option<String>> {
        let page = |path: &PathBuf| match Format::of(path).ok()? {
            Format::Html => Some(report::page(scan)),
            Format::Markdown => Some(report::comment(scan)),
            Format::Csv => Some(report::csv(scan)),
            Format::Json => None,
        };
        self.output.iter().map(page).collect()
    }

    /// What there is to print is still printed if a file cannot be written.
    pub fn write_pages(&self, pages: Vec<Option<String>>, mut outcome: Outcome) -> Outcome {
        for (path, page) in self.output.iter().zip(pages) {
            if let Err(error) = write_page(path, page, &outcome) {
                outcome.diagnostics.extend(error.diagnostics);
                outcome.failure = Some(Cause::Failed);
            }
        }
        outcome
    }
}

fn write_page(path: &Path, page: Option<String>, outcome: &Outcome) -> Result<()> {
    if files::name(path) == crate::project::import::FILE_NAME {
        return Err(Error::input(format!("{} is an input of builds; write to another file", files::short(path))));
    }
    let mut bytes = page.as_deref().unwrap_or_default().as_bytes().to_vec();
    if page.is_none() {
        outcome.write_json(&mut bytes).expect("memory takes any write");
    }
    files::write_atomically(path, &bytes)
}
