//! `warpdial check`.

use std::path::PathBuf;

use serde_json::json;

use super::bench::{Timing, aim_at};
use super::outcome::Outcome;
use super::shared::{Global, OneVariant};
use crate::bench::{self, Session};
use crate::engine::check::{Against, Baseline, Finding, Limits};
use crate::engine::{Compiled, Workspace};
use crate::project::BASE;
use crate::report::kernels;
use crate::report::table::{Table, figure};
use crate::support::diagnostic::{Cause, Diagnostic, Error, Result};
use crate::support::process::Cancel;
use crate::support::text;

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
        let (mut workspace, variant) = self.variant.open(global)?;
        aim_at(&mut workspace, self.timing.gpu.as_deref())?;
        let compiled = workspace.compile(&variant.settings, &Cancel::default())?;
        baseline.as_ref().map(|baseline| baseline.require_target(compiled.build.arch)).transpose()?;
        let limits = Limits { budget: workspace.project.budget, baseline: baseline.as_ref() };
        let mut findings: Vec<_> = compiled.kernels().into_iter().flat_map(|kernel| limits.resources(kernel)).collect();
        let (mut diagnostics, mut failure) = (compiled.diagnostics(), None);
        let timed = (limits.needs_gpu() && !self.no_run).then(|| self.time(&workspace, &compiled)).transpose();
        let (gpu, time_us) = timed
            .unwrap_or_else(|error| {
                failure = Some(error.cause);
                diagnostics.extend(error.diagnostics);
                diagnostics.push(Diagnostic::note("time_us was not checked; --no-run checks the rest alone"));
                None
            })
            .unzip();
        if let Some((gpu, time_us)) = gpu.as_ref().zip(time_us) {
            match limits.time(compiled.kernel()?, gpu, time_us) {
                Some(finding) => findings.push(finding),
                None => {
                    diagnostics.push(Diagnostic::warning("time_us was not checked: the baseline is from another GPU"))
                }
            }
        } else if findings.is_empty() && failure.is_none() {
            let why = "nothing was checked; add a [budget] to the project file, or name a --baseline";
            diagnostics.push(Diagnostic::warning(why).with_code("no-limits"));
        }
        diagnostics.extend(findings.iter().filter(|finding| !finding.ok).map(complaint));
        let figures: Vec<_> = compiled.kernels().iter().map(|k| kernels::json(&workspace, &compiled, k)).collect();
        let json = json!({
            "variant": variant.name,
            "settings": compiled.settings,
            "front_end": compiled.build.front_end,
            "arch": compiled.build.arch,
            "toolchain": compiled.build.toolchain.release.to_string(),
            "kernels": figures,
            "gpu": gpu,
            "time_us": time_us,
            "checks": findings,
        });
        let failure = findings.iter().any(|finding| !finding.ok).then_some(Cause::Failed).or(failure);
        Ok(Outcome { failure, ..Outcome::new(report(&findings), json).with(diagnostics) })
    }

    /// The GPU with how it was timed, and the median time.
    fn time(&self, workspace: &Workspace, compiled: &Compiled) -> Result<(String, f64)> {
        let (candidate, method) = (workspace.candidate(BASE, compiled)?, self.timing.method()?);
        let mut session = Session::start(self.timing.gpu.as_deref())?;
        let comparison = bench::compare(&mut session, &[candidate], &method, &mut |_| {}, &Cancel::default())?;
        let outcome = &comparison.outcomes[0];
        let time = outcome.time_us.ok_or_else(|| Error::failed(outcome.problem().unwrap_or("it was not timed")))?;
        Ok((format!("{}, {}", comparison.gpu.name, method.mode), time.median))
    }
}

fn amount(value: f64) -> String {
    if value.fract() == 0.0 { value.to_string() } else { format!("{value:.2}") }
}

fn origin(finding: &Finding) -> &'static str {
    match finding.against {
        Against::Budget => "the budget",
        Against::Baseline => "the baseline",
        Against::NewKernel => "the limit for a new kernel",
    }
}

fn complaint(finding: &Finding) -> Diagnostic {
    let (name, key, origin) = (text::clip(&finding.kernel, 100), finding.figure.key(), origin(finding));
    let limit = amount(finding.limit);
    let message = match finding.value {
        Some(value) => {
            let (over, value) = (amount(value - finding.limit), amount(value));
            format!("{name}: {key} is {value}, which is {over} over {origin} of {limit}")
        }
        None => format!("{name}: {key} is not known for this kernel, so it cannot be held to {origin} of {limit}"),
    };
    Diagnostic::error(message).with_code("budget").on_kernel(&finding.kernel)
}

/// Of many figures, only those that failed are listed.
fn report(findings: &[Finding]) -> String {
    let failed = findings.iter().filter(|finding| !finding.ok).count();
    let mut table = Table::new(["kernel", "figure", ">now", ">limit", "set by", ""]);
    for finding in findings.iter().filter(|finding| !finding.ok || findings.len() <= 20) {
        table.push([
            text::clip(&finding.kernel, 100).into(),
            finding.figure.key().into(),
            figure(finding.value.map(amount)),
            amount(finding.limit),
            origin(finding).into(),
            if finding.ok { "ok" } else { "FAILED" }.into(),
        ]);
    }
    let table = if table.rows.is_empty() { String::new() } else { table.text() };
    format!("{table}{} checked, {failed} failed\n", text::count(findings.len(), "figure"))
}
