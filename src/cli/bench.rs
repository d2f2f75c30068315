//! `warpdial bench`.

use std::path::PathBuf;
use std::time::Duration;

use clap::ValueHint;
use indicatif::{ProgressBar, ProgressStyle};
use serde_json::{Value, json};

use super::outcome::Outcome;
use super::shared::{Global, Open, seconds};
use crate::bench::stats::{self, Verdict};
use crate::bench::{self, Comparison, Method, Mode, Session};
use crate::engine::measure::{self, PreparedVariant};
use crate::engine::{Compiled, Workspace};
use crate::project::{BASE, Variant};
use crate::report::{kernels, timing};
use crate::support::diagnostic::{Cause, Diagnostic, Error, Result};
use crate::support::process::Cancel;
use crate::support::progress::{Phase, Progress};
use crate::support::text;

const TWIN: &str = "base-again";
const VERDICTS: [Verdict; 4] = [Verdict::Faster, Verdict::Slower, Verdict::Same, Verdict::Unclear];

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
    /// The GPU, by its CUDA index or its UUID [default: the first]
    #[arg(long, value_name = "GPU")]
    pub gpu: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum L2 {
    Cold,
    Hot,
}

fn percent(text: &str) -> Result<f64, String> {
    let value = text.trim().trim_end_matches('%').parse::<f64>().ok().filter(|value| (0.0..100.0).contains(value));
    value.map(|value| value / 100.0).ok_or_else(|| "expected a percentage, from 0 up to 100".into())
}

impl Timing {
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

/// Makes the chosen GPU's target the default one. Without the flag it is the first GPU's already.
pub fn aim_at(workspace: &mut Workspace, gpu: Option<&str>) -> Result<()> {
    if gpu.is_some() && workspace.base.arch().is_none() && workspace.input.own_target()?.is_none() {
        workspace.base.set("arch", crate::gpu::choose(gpu)?.arch.to_string().as_str());
    }
    Ok(())
}

impl Args {
    pub fn run(self, global: &Global) -> Result<Outcome> {
        let (method, gpu) = (Method { energy: self.energy, ..self.timing.method()? }, self.timing.gpu.as_deref());
        let mut workspace = self.open.workspace(&self.file, global)?;
        aim_at(&mut workspace, gpu)?;
        let variants = self.variants(&workspace)?;
        let (session, cancel, spinner) = (Session::start(gpu), Cancel::default(), Spinner::new(global));
        let mut entrants = workspace.prepare(&variants, &cancel)?;
        if let Some(base) = entrants.first().filter(|_| self.self_check).cloned() {
            let variant = Variant { name: TWIN.into(), ..base.variant };
            entrants.push(PreparedVariant { variant, candidate: base.candidate.map(|base| base.twin(TWIN)), ..base });
        }
        let mut session = match session {
            Ok(session) => session,
            Err(no_gpu) => return Ok(untimed(&workspace, &entrants, no_gpu)),
        };
        let compare = |_| measure::time(&entrants, &mut session, &method, &mut |step| spinner.show(&step), &cancel);
        let runs = (0..self.repeat).map(compare).collect::<Result<Vec<_>>>()?;
        Ok(self.report(&workspace, &entrants, &runs))
    }

    fn variants(&self, workspace: &Workspace) -> Result<Vec<Variant>> {
        let named = self.variant.iter().map(|name| workspace.project.variant(name)).collect::<Result<Vec<_>>>()?;
        let wanted = |variant: &Variant| named.contains(variant) || (named.is_empty() && !self.self_check);
        Ok(workspace.project.all_variants().filter(|variant| variant.name == BASE || wanted(variant)).collect())
    }

    /// Of several runs it shows the first in which something went wrong, else the first.
    fn report(&self, workspace: &Workspace, entrants: &[PreparedVariant], runs: &[Comparison]) -> Outcome {
        let troubled = runs.iter().find(|run| !run.outcomes.iter().all(bench::VariantResult::is_ok));
        let shown = troubled.unwrap_or(&runs[0]);
        let mut outcome = Outcome::new(timing::text(shown), timing::json(shown))
            .with(compile_warnings(entrants))
            .with(timing::diagnostics(&shown.outcomes))
            .with(shown.diagnostics.clone());
        outcome.json.insert("variants".into(), variants_json(workspace, entrants, &shown.outcomes));
        outcome.failure = troubled.map(|_| Cause::Failed);
        let count =
            |index: usize, verdict| runs.iter().filter(|run| run.outcomes[index].verdict == Some(verdict)).count();
        if runs.len() > 1 {
            for (index, entrant) in entrants.iter().enumerate().skip(1) {
                let counts = VERDICTS.map(|verdict| format!("{} {verdict}", count(index, verdict))).join(", ");
                let line = format!("{} in {} runs: {counts}\n", text::printable(&entrant.variant.name), runs.len());
                outcome.text.extend(line.bytes());
            }
            outcome.json.insert("runs".into(), runs.iter().map(run_json).collect());
        }
        // Over many runs, the method allows itself its stated share of false verdicts.
        let false_verdicts = if self.self_check { count(1, Verdict::Faster) + count(1, Verdict::Slower) } else { 0 };
        if false_verdicts as f64 > stats::RISK * runs.len() as f64 {
            let message =
                "the same code came out different from itself; do not trust small differences on this GPU now";
            outcome.diagnostics.push(Diagnostic::error(message));
            outcome.failure = Some(Cause::Failed);
        }
        outcome
    }
}

/// The base's, and what each other variant adds to them: an ignored cap or a new spill explains a time.
fn compile_warnings(entrants: &[PreparedVariant]) -> Vec<Diagnostic> {
    let base = entrants.first().and_then(|entrant| entrant.compiled.as_ref());
    let of = |own: &Compiled| base.map_or_else(|| own.diagnostics(), |base| own.diagnostics_against(base));
    let of_base = base.map(Compiled::diagnostics).unwrap_or_default();
    let mut all = of_base.clone();
    for entrant in entrants {
        let own = entrant.compiled.iter().flat_map(of).filter(|diagnostic| !of_base.contains(diagnostic));
        all.extend(own.map(|d| Diagnostic { message: format!("{}: {}", entrant.variant.name, d.message), ..d }));
    }
    all
}

/// Without a GPU there is still what the cubins tell.
fn untimed(workspace: &Workspace, entrants: &[PreparedVariant], no_gpu: Error) -> Outcome {
    let outcomes: Vec<_> = entrants.iter().map(PreparedVariant::untimed).collect();
    let json = json!({ "best": null, "variants": variants_json(workspace, entrants, &outcomes) });
    let outcome = Outcome { failure: Some(no_gpu.cause), ..Outcome::new("", json) };
    outcome.with(no_gpu.diagnostics).with(timing::diagnostics(&outcomes))
}

fn variants_json(workspace: &Workspace, entrants: &[PreparedVariant], outcomes: &[bench::VariantResult]) -> Value {
    let variant = |(entrant, outcome): (&PreparedVariant, &bench::VariantResult)| {
        let compiled = entrant.compiled.as_ref();
        let mut object = json!(outcome);
        object["settings"] = json!(entrant.variant.settings);
        object["kernel"] = json!(compiled.and_then(|c| Some(kernels::json(workspace, c, c.kernel().ok()?))));
        object["front_end"] = json!(compiled.map(|compiled| compiled.build.front_end));
        object["arch"] = json!(compiled.map(|compiled| compiled.build.arch));
        object
    };
    entrants.iter().zip(outcomes).map(variant).collect()
}

fn run_json(run: &Comparison) -> Value {
    let brief = |o: &bench::VariantResult| json!({ "name": o.name, "status": o.status, "verdict": o.verdict, "time_us": o.time_us, "ratio": o.ratio });
    json!({ "sampling_s": run.sampling_s, "variants": run.outcomes.iter().map(brief).collect::<Vec<_>>() })
}

/// A line on standard error that says what is going on, where that is a terminal. It goes when dropped.
struct Spinner(ProgressBar);

impl Spinner {
    fn new(global: &Global) -> Self {
        let bar = if global.json { ProgressBar::hidden() } else { ProgressBar::new_spinner() };
        let spinner = Self(bar.with_style(ProgressStyle::default_spinner()));
        spinner.show(&Phase::Compiling.into());
        spinner.0.enable_steady_tick(Duration::from_millis(100));
        spinner
    }

    fn show(&self, step: &Progress) {
        self.0.set_message(text::printable(&step.to_string()).into_owned());
    }
}

impl Drop for Spinner {
    fn drop(&mut self) {
        self.0.finish_and_clear();
    }
}
