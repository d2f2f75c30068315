//! `warpdial check`.

use std::path::PathBuf;

use super::bench::Timing;
use super::outcome::Outcome;
use super::progress::ProgressLine;
use super::scan::{self, Against, Reports};
use super::shared::{Global, OneVariant, Opened};
use crate::engine::check::{self, Check, Options};
use crate::options::Settings;
use crate::report::{self, check::complaints};
use crate::support::diagnostic::{Cause, Result};
use crate::support::process::Cancel;

/// Check registers, spills and time against the project's [budget] or a baseline, and exit 1 if they exceed it
#[derive(clap::Args)]
#[command(after_help = "Examples:
  warpdial check k.cu
  warpdial check k.cu --json > baseline.json
  warpdial check k.cu --baseline baseline.json
  warpdial check build/compile_commands.json --baseline baseline.json

A folder, a compile_commands.json or a library is checked kernel by kernel, and nothing is timed.")]
pub struct Args {
    /// What `check`, `build` or `scan` printed earlier with --json; its figures pass, and growth fails
    #[arg(long, value_name = "JSON")]
    baseline: Option<PathBuf>,
    /// Leave time_us unchecked, so that no GPU is needed
    #[arg(long)]
    no_run: bool,
    #[command(flatten)]
    timing: Timing,
    #[command(flatten)]
    variant: OneVariant,
}

impl Args {
    pub fn run(self, global: &Global) -> Result<Outcome> {
        let (workspace, variant) = match self.variant.open_unless_several(self.timing.one_gpu()?, global)? {
            Opened::One(workspace, variant) => (workspace, variant),
            Opened::Several(own) => return self.check_all(&own, global),
        };
        let baseline = self.baseline.as_deref().map(check::read_baseline).transpose()?;
        let options = Options { baseline: baseline.as_ref(), no_run: self.no_run, method: self.timing.method()? };
        let check = Check::run(&workspace, &variant, options, &Cancel::default())?;
        let outcome =
            Outcome::new(report::check::text(&check.findings), report::check::json(&workspace, &variant.name, &check));
        Ok(Outcome {
            failure: check.failure(),
            ..outcome.with(check.diagnostics.clone()).with(complaints(&check.findings))
        })
    }

    fn check_all(&self, own: &Settings, global: &Global) -> Result<Outcome> {
        let OneVariant { file, open, .. } = &self.variant;
        let against = Against { baseline: self.baseline.clone(), rev: None };
        let survey = against.survey(std::slice::from_ref(file), scan::request(open, own, global)?, global)?;
        let mut found = scan::run_for_kernel(&survey, open, &ProgressLine::bar())?;
        let findings = check::of_scan(&mut found);
        let text = report::scan::text::summary(&found) + &report::check::text(&findings);
        let mut outcome = Outcome::new(text, report::scan::json::head(&found)).with(complaints(&findings));
        outcome.failure = findings.iter().any(|finding| !finding.ok).then_some(Cause::Failed);
        outcome.json.insert("checks".into(), serde_json::json!(findings));
        Ok(Reports::default().write(found, outcome, report::scan::json::kernel))
    }
}
