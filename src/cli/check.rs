//! `warpdial check`.

use std::path::PathBuf;

use super::bench::Timing;
use super::outcome::Outcome;
use super::shared::{Global, OneVariant};
use crate::engine::check::{Baseline, Check, Options};
use crate::report::check as report;
use crate::support::diagnostic::Result;
use crate::support::process::Cancel;

/// Hold registers, spills and time to the project's [budget] or to a baseline, and exit 1 if they grew
#[derive(clap::Args)]
#[command(after_help = "Examples:
  warpdial check k.cu
  warpdial check k.cu --json > baseline.json
  warpdial check k.cu --baseline baseline.json")]
pub struct Args {
    /// What `check --json` or `build --json` printed earlier; its figures pass, and growth fails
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
        let baseline = self.baseline.as_deref().map(Baseline::read).transpose()?;
        let (workspace, variant) = self.variant.open_for(self.timing.gpu.as_deref(), global)?;
        let options = Options { baseline: baseline.as_ref(), no_run: self.no_run, method: self.timing.method()? };
        let check = Check::run(&workspace, &variant, options, &Cancel::default())?;
        let outcome = Outcome::new(report::text(&check), report::json(&workspace, &variant.name, &check));
        Ok(Outcome { failure: check.failure(), ..outcome.with(report::diagnostics(&check)) })
    }
}
