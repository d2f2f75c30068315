//! `warpdial effects`.

use std::time::Duration;

use super::outcome::Outcome;
use super::progress::ProgressLine;
use super::shared::{Global, OneVariant, seconds};
use crate::report::effects;
use crate::support::diagnostic::{Diagnostic, Result};
use crate::support::process::{Cancel, shutdown};

/// Show what each option, changed alone, does to the code
#[derive(clap::Args)]
#[command(after_help = "Example:\n  warpdial effects k.cu -k gemm --variant wide")]
pub struct Args {
    /// Start no compile after this long
    #[arg(long, value_name = "SECONDS", default_value = "120", value_parser = seconds)]
    budget: Duration,
    #[command(flatten)]
    variant: OneVariant,
}

impl Args {
    pub fn run(self, global: &Global) -> Result<Outcome> {
        let (workspace, variant) = self.variant.open(global)?;
        let workspace = workspace.trying_options();
        let cancel = Cancel::default();
        shutdown::cancel_on_interrupt(&cancel);
        let line = ProgressLine::bar();
        let map = workspace.effects(&variant, |_| true, self.budget, &|progress| line.show(&progress), &cancel)?;
        let mut outcome = Outcome::new(effects::text(&map), effects::json(&map));
        let untried = map.untried().count();
        if untried > 0 {
            let message = format!("{untried} changes were not tried; run this again to go on, or raise --budget");
            outcome.diagnostics.push(Diagnostic::warning(message));
        }
        Ok(outcome)
    }
}
