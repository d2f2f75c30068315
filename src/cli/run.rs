//! `warpdial run`.

use std::ffi::OsString;

use clap::ValueHint;

use super::outcome::Outcome;
use super::shared::{Global, OneVariant};
use crate::engine::swap;
use crate::report::swap as report;
use crate::support::diagnostic::Result;
use crate::support::process::Cancel;
use crate::support::process::foreground::Program;

/// Run a program with a variant in place of its own kernel, and count the launches that were replaced
#[derive(clap::Args)]
#[command(after_help = "Example:\n  warpdial run rec/softmax.warpdial.toml --variant fast -- ./train\n\n\
                        The exit status is the program's, unless that is 0.")]
pub struct Args {
    #[command(flatten)]
    variant: OneVariant,
    /// The program and its arguments
    #[arg(required = true, last = true, value_name = "PROGRAM", value_hint = ValueHint::Other)]
    program: Vec<OsString>,
}

impl Args {
    pub fn run(self, global: &Global) -> Result<Outcome> {
        let program = Program::find(&self.program, global.json)?;
        let (workspace, variant) = self.variant.open_on(global.local_machine("run")?, None, global)?;
        let found = swap::run(&workspace, &variant, &program, &Cancel::default())?;
        let outcome = Outcome::new(report::text(&found, &variant.name), report::json(&found, &variant.name));
        Ok(outcome.with(found.diagnostics).after_program(found.exit_status, found.failure))
    }
}
