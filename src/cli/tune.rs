//! `warpdial tune`.

use std::path::PathBuf;
use std::time::Duration;

use clap::ValueHint;

use super::bench::Timing;
use super::outcome::Outcome;
use super::progress::ProgressLine;
use super::results::Reports;
use super::shared::{Global, Open, seconds};
use crate::engine::sweep::{Options, SweepAxis, TuneCommand, Tuner};
use crate::project::BASE;
use crate::report::sweep as report;
use crate::support::diagnostic::Result;
use crate::support::process::{Cancel, shutdown};

/// Try the combinations of some settings, find the fastest, and say which settings made it so
#[derive(clap::Args)]
#[command(after_help = "Examples:
  warpdial tune sgemm.cu                                the project's [tune.vary], else the options that matter
  warpdial tune k.cu --vary define.TILE=16,32,64 --vary max_registers=default,64,96
  warpdial tune transpose.cu --vary kernel=direct,tiled,padded
  warpdial tune k.cu --vary 'param.T=float,Pair<int, 2>' --no-run
  warpdial tune k.cu --vary define.N=1..64 --vary define.M=16..1024*2 --budget 30 -o report.html")]
pub struct Args {
    /// A .cu, .cuh, .ptx, .ll or .warpdial.toml file
    #[arg(value_hint = ValueHint::FilePath)]
    file: PathBuf,
    /// An axis, in place of the project's; also ranges like 1..4, 32..128+32 and 16..256*2
    #[arg(long, value_name = "KEY=V1,V2,...", allow_hyphen_values = true)]
    vary: Vec<String>,
    /// Only compile, and make a short list by an estimate from the code; needs no GPU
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
        let options = self.options()?;
        let opened =
            self.open.workspace_on(global.machine_to_launch()?, self.timing.gpu.as_deref(), &self.file, global)?;
        let start = opened.project.variant(&self.variant)?;
        let workspace = opened.trying_options().for_only(&start).starting_from(&start);
        let axes = self.vary.iter().map(|typed| SweepAxis::parse(typed, &workspace.base)).collect::<Result<_>>()?;
        let tuner = Tuner::new(&workspace, axes, options)?;

        let (cancel, line) = (Cancel::default(), ProgressLine::bar());
        shutdown::cancel_on_interrupt(&cancel);
        let TuneCommand { sweep, saved, failure } =
            TuneCommand::run(tuner, self.no_run, &|step| line.show(&step), &cancel)?;

        let mut outcome = self.reports.write(&sweep, global);
        outcome.json.insert("saved".into(), saved.map(|path| path.to_string_lossy().into_owned()).into());
        if let Some(error) = failure {
            outcome.failure = Some(error.cause);
            outcome.diagnostics.extend(error.diagnostics);
        }
        Ok(outcome)
    }

    fn options(&self) -> Result<Options> {
        self.reports.formats()?;
        Ok(Options {
            budget: self.budget,
            trials: self.trials.map(|trials| trials as usize),
            seed: self.seed,
            numerics: self.numerics,
            fresh: self.fresh,
            method: self.timing.method()?,
            format_diff: Some(report::diff),
        })
    }
}
