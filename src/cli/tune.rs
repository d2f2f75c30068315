//! `warpdial tune`.

use std::path::PathBuf;
use std::time::Duration;

use clap::ValueHint;

use super::bench::{Timing, aim_at};
use super::outcome::Outcome;
use super::progress::ProgressLine;
use super::results::Reports;
use super::shared::{Global, Open, seconds};
use crate::bench::Session;
use crate::engine::sweep::{Dimension, Event, Options, Sweep, Tuner};
use crate::project::BASE;
use crate::report::sweep::{self as report, Format};
use crate::support::diagnostic::{Cause, Diagnostic, Error, Result};
use crate::support::process::{Cancel, shutdown};

/// Try the combinations of some settings, find the fastest, and say which settings made it so
#[derive(clap::Args)]
#[command(after_help = "Examples:
  warpdial tune sgemm.cu                                the project's [tune.vary], else the options that matter
  warpdial tune k.cu --vary define.TILE=16,32,64 --vary max_registers=default,64,96
  warpdial tune k.cu --vary 'param.T=float,Pair<int, 2>' --no-run
  warpdial tune k.cu --vary define.N=1..64 --vary define.M=16..1024*2 --budget 30 -o report.html")]
pub struct Args {
    /// A .cu, .cuh, .ptx, .ll or .warpdial.toml file
    #[arg(value_hint = ValueHint::FilePath)]
    file: PathBuf,
    /// An axis, in place of the project's; also ranges like 1..4, 32..128+32 and 16..256*2
    #[arg(long, value_name = "KEY=V1,V2,...", allow_hyphen_values = true)]
    vary: Vec<String>,
    /// Only compile, and rank by spills, occupancy and registers; needs no GPU
    #[arg(long)]
    no_run: bool,
    /// Search for about this long instead of trying everything
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    budget: Option<Duration>,
    /// Search this many combinations instead of trying everything
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    trials: Option<u32>,
    /// The search's seed
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// Where no axes are given, also try the options that can change results, such as fast_math
    #[arg(long)]
    numerics: bool,
    /// Time everything anew instead of resuming from earlier sweeps
    #[arg(long)]
    fresh: bool,
    /// The variant of the project file that serves as the base
    #[arg(long, value_name = "NAME", default_value = BASE)]
    variant: String,
    #[command(flatten)]
    reports: Reports,
    #[command(flatten)]
    timing: Timing,
    #[command(flatten)]
    open: Open,
}

impl Args {
    pub fn run(self, global: &Global) -> Result<Outcome> {
        let (formats, gpu) = (self.reports.formats()?, self.timing.gpu.as_deref());
        let mut workspace = self.open.workspace(&self.file, global)?;
        workspace.base = workspace.project.variant(&self.variant)?.settings.over(&workspace.base);
        aim_at(&mut workspace, gpu)?;
        let axes = self.vary.iter().map(|typed| Dimension::parse(typed, &workspace.base)).collect::<Result<_>>()?;
        let Self { budget, seed, numerics, fresh, .. } = self;
        let (trials, method) = (self.trials.map(|trials| trials as usize), self.timing.method()?);
        let job = Tuner::new(&workspace, axes, Options { budget, trials, seed, numerics, fresh, method })?;
        let start = || workspace.launch().and_then(|_| Session::start(gpu)).map_err(suggest_no_run);
        let mut session = (!self.no_run).then(start).transpose()?;

        let (cancel, bar) = (Cancel::default(), ProgressLine::bar());
        shutdown::cancel_on_interrupt(&cancel);
        let mut sweep = job.run(session.as_mut(), &cancel, &|event| {
            if let Event::Progress(progress) = event {
                bar.show(&progress);
            }
        })?;
        // Disassembling twice would be much of a sweep that runs nothing.
        let with_diff = !self.no_run || formats.contains(&Format::Html);
        let saved = report::keep(&mut sweep, &workspace, with_diff, &cancel);
        drop(bar);

        let mut outcome = self.reports.write(&sweep, global);
        outcome.json.insert("saved".into(), saved.map(|path| path.to_string_lossy().into_owned()).into());
        if let Some((cause, why)) = shortfall(&sweep, &cancel) {
            (outcome.failure, outcome.diagnostics) = (Some(cause), [outcome.diagnostics, why].concat());
        }
        Ok(outcome)
    }
}

fn suggest_no_run(error: Error) -> Error {
    error.with(Diagnostic::note("--no-run needs no launch and no GPU: it ranks by spills, occupancy and registers"))
}

/// Why the exit status is not 0, where the sweep's own diagnostics do not say.
fn shortfall(sweep: &Sweep, cancel: &Cancel) -> Option<(Cause, Vec<Diagnostic>)> {
    if !sweep.complete && cancel.is_cancelled() {
        Some((Cause::Cancelled, vec![Diagnostic::warning("interrupted; the same command resumes")]))
    } else if !sweep.complete {
        Some((Cause::Failed, vec![]))
    } else if sweep.best.is_none() {
        let first = sweep.variants.iter().flat_map(|row| &row.outcome.diagnostics).take(1).cloned();
        Some((Cause::Failed, first.chain([Diagnostic::error("no variant works")]).collect()))
    } else {
        None
    }
}
