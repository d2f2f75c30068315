//! The work of `warpdial bench`: which variants are compared, how often, and what their runs come to.

use super::Workspace;
use super::measure::{self, PreparedVariant};
use crate::bench::stats::{self, Verdict};
use crate::bench::{Comparison, Method, Session, VariantResult};
use crate::project::{BASE, Variant};
use crate::support::diagnostic::{Cause, Diagnostic, Result};
use crate::support::process::Cancel;
use crate::support::progress::{Phase, Progress};

/// The name of the base's second copy in a self-check.
const TWIN: &str = "base-again";

#[derive(Clone, Copy, Debug)]
pub struct Options<'a> {
    /// The names of the variants to compare with the base. If there are none, all are compared.
    pub variants: &'a [String],
    /// Whether to compare the base with a second copy of itself instead.
    pub self_check: bool,
    /// How often to make the whole comparison.
    pub repeat: u32,
    pub method: Method,
}

pub struct Benchmark {
    /// The base comes first.
    pub variants: Vec<PreparedVariant>,
    /// There are none without a GPU.
    pub runs: Vec<Comparison>,
    pub diagnostics: Vec<Diagnostic>,
    pub failure: Option<Cause>,
    /// It still holds the variants of the last run.
    pub session: Option<Session>,
}

impl Benchmark {
    /// Without a GPU it fails, but still has what the cubins tell.
    pub fn run(
        workspace: &Workspace,
        options: Options,
        progress: &mut dyn FnMut(Progress),
        cancel: &Cancel,
    ) -> Result<Self> {
        let chosen = chosen_variants(workspace, options)?;
        // The GPU's context is made while the variants compile.
        let session = workspace.start_session();
        progress(Phase::Compiling.into());
        let mut variants = workspace.prepare(&chosen, cancel)?;
        if options.self_check {
            variants.push(variants[0].twin(TWIN));
        }
        let mut benchmark = Self { variants, runs: vec![], diagnostics: vec![], failure: None, session: None };
        match session {
            Ok(mut session) => {
                for _ in 0..options.repeat {
                    let run = measure::time(&benchmark.variants, &mut session, &options.method, progress, cancel)?;
                    benchmark.runs.push(run);
                }
                benchmark.session = Some(session);
            }
            Err(no_gpu) => {
                benchmark.failure = Some(no_gpu.cause);
                benchmark.diagnostics = no_gpu.diagnostics;
            }
        }
        benchmark.diagnostics.extend(compile_warnings(&benchmark.variants));
        benchmark.diagnostics.extend(workspace.guessed_launch());
        benchmark.conclude(options.self_check);
        Ok(benchmark)
    }

    /// The run that stands for all: the first in which something went wrong, else the first.
    pub fn shown(&self) -> Option<&Comparison> {
        self.troubled_run().or(self.runs.first())
    }

    /// What became of each variant in the run that is shown, or without a GPU.
    pub fn results(&self) -> Vec<VariantResult> {
        match self.shown() {
            Some(run) => run.outcomes.clone(),
            None => self.variants.iter().map(PreparedVariant::untimed).collect(),
        }
    }

    /// In how many runs the variant at `index` got `verdict`.
    pub fn count(&self, index: usize, verdict: Verdict) -> usize {
        self.runs.iter().filter(|run| run.outcomes[index].verdict == Some(verdict)).count()
    }

    fn troubled_run(&self) -> Option<&Comparison> {
        self.runs.iter().find(|run| !run.outcomes.iter().all(VariantResult::is_ok))
    }

    /// Gathers what the runs have to say, and decides whether they failed.
    fn conclude(&mut self, is_self_check: bool) {
        for result in self.results() {
            self.diagnostics.extend(result.named_diagnostics());
        }
        if let Some(run) = self.shown() {
            self.diagnostics.extend(run.diagnostics.clone());
        }
        if self.troubled_run().is_some() {
            self.failure = Some(Cause::Failed);
        }
        if is_self_check && self.twin_differs() {
            let message =
                "two copies of the same code got different times; do not trust small differences on this GPU now";
            self.diagnostics.push(Diagnostic::error(message).with_code("self-check"));
            self.failure = Some(Cause::Failed);
        }
    }

    /// Over many runs, the method allows itself its stated share of false verdicts.
    fn twin_differs(&self) -> bool {
        let twin = self.variants.len() - 1;
        let false_verdicts = self.count(twin, Verdict::Faster) + self.count(twin, Verdict::Slower);
        false_verdicts as f64 > stats::RISK * self.runs.len() as f64
    }
}

/// The base and the variants that were asked for, in the project's order.
fn chosen_variants(workspace: &Workspace, options: Options) -> Result<Vec<Variant>> {
    let project = &workspace.project;
    let named = options.variants.iter().map(|name| project.variant(name)).collect::<Result<Vec<_>>>()?;
    let takes_all = named.is_empty() && !options.self_check;
    Ok(project.all_variants().filter(|variant| takes_all || variant.name == BASE || named.contains(variant)).collect())
}

/// The base's warnings, and what each other variant adds to them: an ignored cap or a new spill explains a time.
fn compile_warnings(variants: &[PreparedVariant]) -> Vec<Diagnostic> {
    let base = variants[0].compiled.as_ref();
    let of_base = base.map(|base| base.diagnostics()).unwrap_or_default();
    let mut warnings = of_base.clone();
    for PreparedVariant { variant, compiled, .. } in variants {
        let own = match (compiled, base) {
            (Some(compiled), Some(base)) => compiled.diagnostics_against(base),
            (Some(compiled), None) => compiled.diagnostics(),
            (None, _) => continue,
        };
        for warning in own {
            if !of_base.contains(&warning) {
                warnings.push(Diagnostic { message: format!("{}: {}", variant.name, warning.message), ..warning });
            }
        }
    }
    warnings
}
