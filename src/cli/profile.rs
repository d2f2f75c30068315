//! `warpdial profile`.

use std::path::PathBuf;

use clap::ValueHint;

use super::bench::Timing;
use super::outcome::Outcome;
use super::progress::ProgressLine;
use super::shared::{Global, Open, terminal_columns};
use crate::engine::benchmark::{Benchmark, Options};
use crate::engine::profile::Profiler;
use crate::report::diff::text;
use crate::report::{benchmark as bench_report, profile as report};
use crate::support::diagnostic::{Cause, Diagnostic, Result};
use crate::support::process::Cancel;

/// Say why the base and every named variant take the time they do: stalls, memory traffic and findings
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  warpdial profile nbody.cu --variant fast\n  warpdial profile rec/gemm.warpdial.toml --json"
)]
pub struct Args {
    /// A source with a project file beside it, the .warpdial.toml file, or a recording
    #[arg(value_hint = ValueHint::FilePath)]
    file: PathBuf,
    /// Only the base and this variant; may be repeated
    #[arg(long, value_name = "NAME")]
    variant: Vec<String>,
    #[command(flatten)]
    timing: Timing,
    #[command(flatten)]
    open: Open,
}

impl Args {
    pub fn run(self, global: &Global) -> Result<Outcome> {
        let options = Options { variants: &self.variant, self_check: false, repeat: 1, method: self.timing.method()? };
        let workspace =
            self.open.workspace_on(global.machine_to_launch()?, self.timing.one_gpu()?, &self.file, global)?;
        let line = if global.json { ProgressLine::hidden() } else { ProgressLine::spinner() };
        let (progress, cancel) = (&mut |progress| line.show(&progress), &Cancel::default());
        let mut benchmark = Benchmark::run(&workspace, options, progress, cancel)?;

        let mut profiles = None;
        if let (Some(session), Some(comparison)) = (&mut benchmark.session, benchmark.runs.first()) {
            let variants = &benchmark.variants;
            match (Profiler { workspace: &workspace, variants, comparison, session, progress, cancel }).run(&mut drop) {
                Ok(taken) => profiles = Some(taken),
                Err(error) if error.is_cancelled() => return Err(error),
                // The times hold without a profile.
                Err(error) => {
                    benchmark.failure = Some(error.cause);
                    benchmark.diagnostics.extend(error.diagnostics);
                }
            }
        }

        let mut words = bench_report::text(&benchmark);
        let mut json = bench_report::json(&workspace, &benchmark);
        for index in 0..benchmark.variants.len() {
            for (field, value) in report::json::of_variant(profiles.as_ref(), index) {
                json["variants"][index][field] = value;
            }
        }
        if let Some(profiles) = &profiles {
            let width = terminal_columns().unwrap_or(text::PLAIN.width);
            let layout = text::Layout { width, colour: global.colours(&std::io::stdout()), ..text::PLAIN };
            words += &format!("\n{}", text::sections(&report::of_variants(profiles), layout));
            benchmark.diagnostics.extend(profiles.diagnostics());
            if profiles.remarks.iter().any(Diagnostic::is_error) {
                benchmark.failure = Some(Cause::Failed);
            }
        }
        Ok(Outcome { failure: benchmark.failure, ..Outcome::new(words, json).with(benchmark.diagnostics) })
    }
}
