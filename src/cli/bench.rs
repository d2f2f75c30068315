//! `warpdial bench`.

use std::path::PathBuf;
use std::time::Duration;

use clap::ValueHint;

use super::outcome::Outcome;
use super::progress::ProgressLine;
use super::shared::{Global, Open, seconds};
use crate::bench::{Method, Mode, stats};
use crate::engine::benchmark::{Benchmark, Options};
use crate::engine::sweep::ALL_GPUS;
use crate::report::benchmark as report;
use crate::support::diagnostic::{Error, Result};
use crate::support::process::Cancel;

/// Check the base and every named variant on the GPU, and time them against each other
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  warpdial bench nbody.cu\n  warpdial bench saxpy.cu -s param.n=65536 --graph")]
pub struct Args {
    /// A source with a project file beside it, or the .warpdial.toml file
    #[arg(value_hint = ValueHint::FilePath)]
    file: PathBuf,
    /// Only the base and this variant; may be repeated
    #[arg(long, value_name = "NAME")]
    variant: Vec<String>,
    /// Time the base against a second copy of itself, which must come out the same
    #[arg(long, conflicts_with = "variant")]
    self_check: bool,
    /// Also measure the energy of a launch, which takes a second for each variant
    #[arg(long)]
    energy: bool,
    /// Make the whole comparison N times, and count the verdicts
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..))]
    repeat: u32,
    #[command(flatten)]
    timing: Timing,
    #[command(flatten)]
    open: Open,
}

/// How to time, for each command that does.
#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Timing")]
pub struct Timing {
    /// Whether L2 is overwritten before each launch [default: cold]
    #[arg(long)]
    l2: Option<L2>,
    /// Time graphs of 32 launches, for kernels of a few microseconds; L2 is hot
    #[arg(long)]
    graph: bool,
    /// Differences within this many percent are `same` [default: 0.5]
    #[arg(long, value_name = "PERCENT", value_parser = percent)]
    margin: Option<f64>,
    /// The longest that a comparison samples [default: 2, and up to 30 for slow kernels]
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    time_limit: Option<Duration>,
    /// The GPU, by its CUDA index or its UUID; `tune` takes several, or `all` [default: the first]
    #[arg(long, value_name = "GPU", value_delimiter = ',')]
    pub gpu: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum L2 {
    Cold,
    Hot,
}

fn percent(text: &str) -> Result<f64, String> {
    match text.trim().trim_end_matches('%').parse::<f64>() {
        Ok(percent) if (0.0..100.0).contains(&percent) => Ok(percent / 100.0),
        _ => Err("expected a percentage, from 0 up to 100".into()),
    }
}

impl Timing {
    pub fn one_gpu(&self) -> Result<Option<&str>> {
        match &self.gpu[..] {
            [] => Ok(None),
            [gpu] if gpu == ALL_GPUS => Err(Error::missing("there is no GPU `all`; only `tune` takes them all")),
            [gpu] => Ok(Some(gpu)),
            _ => Err(Error::input("only `tune` takes several --gpu; name one")),
        }
    }

    pub fn method(&self) -> Result<Method> {
        let mode = match (self.l2, self.graph) {
            (Some(L2::Cold), true) => {
                return Err(Error::input(
                    "--graph runs launches back to back, so L2 cannot be cold; drop one of the two",
                ));
            }
            (_, true) => Mode::Graph,
            (Some(L2::Hot), _) => Mode::Hot,
            _ => Mode::Cold,
        };
        let margin = self.margin.unwrap_or(stats::DEFAULT_MARGIN);
        Ok(Method { mode, margin, time_limit: self.time_limit, energy: false })
    }
}

impl Args {
    pub fn run(self, global: &Global) -> Result<Outcome> {
        let options = Options {
            variants: &self.variant,
            self_check: self.self_check,
            repeat: self.repeat,
            method: Method { energy: self.energy, ..self.timing.method()? },
        };
        let workspace =
            self.open.workspace_on(global.machine_to_launch()?, self.timing.one_gpu()?, &self.file, global)?;
        let line = if global.json { ProgressLine::hidden() } else { ProgressLine::spinner() };
        let benchmark = Benchmark::run(&workspace, options, &mut |progress| line.show(&progress), &Cancel::default())?;
        let outcome = Outcome::new(report::text(&benchmark), report::json(&workspace, &benchmark));
        Ok(Outcome { failure: benchmark.failure, ..outcome.with(benchmark.diagnostics) })
    }
}
