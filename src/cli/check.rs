//! `warpdial check`.

use std::path::PathBuf;

use serde_json::json;

use super::outcome::Outcome;
use super::shared::{Global, OneVariant};
use crate::diagnostic::{Cause, Diagnostic, Result};
use crate::engine::check::{Against, Baseline, Finding, Limits};
use crate::process::Cancel;
use crate::report::kernels;
use crate::report::table::{Table, figure};
use crate::text;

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
    variant: OneVariant,
}

impl Args {
    pub fn run(self, global: &Global) -> Result<Outcome> {
        let baseline = self.baseline.as_deref().map(Baseline::read).transpose()?;
        let (workspace, variant) = self.variant.open(global)?;
        let compiled = workspace.compile(&variant.settings, &Cancel::default())?;
        baseline.as_ref().map(|baseline| baseline.require_target(compiled.build.arch)).transpose()?;
        let limits = Limits { budget: workspace.project.budget, baseline: baseline.as_ref() };
        let findings: Vec<_> = compiled.kernels().into_iter().flat_map(|kernel| limits.resources(kernel)).collect();
        let mut diagnostics = compiled.build.diagnostics.clone();
        if findings.is_empty() && (self.no_run || !limits.needs_gpu()) {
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
            "checks": findings,
        });
        let failure = findings.iter().any(|finding| !finding.ok).then_some(Cause::Failed);
        Ok(Outcome { failure, ..Outcome::new(report(&findings), json).with(diagnostics) })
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
