//! What `warpdial check` prints.

use serde_json::{Value, json};

use super::kernels::{self, LONGEST_NAME};
use super::table::{Table, figure};
use crate::asm::names;
use crate::engine::Workspace;
use crate::engine::check::{Against, Check, Finding};
use crate::support::diagnostic::Diagnostic;
use crate::support::text::count;

/// Of more figures than this, only those that failed are listed.
const MOST_LISTED: usize = 20;

pub fn text(findings: &[Finding]) -> String {
    let mut table = Table::new(["kernel", "figure", ">now", ">limit", "set by", "", ""]);
    let lists_all = findings.len() <= MOST_LISTED;
    for finding in findings.iter().filter(|finding| lists_all || !finding.ok) {
        table.push([
            names::abbreviated(&finding.kernel, LONGEST_NAME),
            finding.figure.key().into(),
            figure(finding.value.map(amount)),
            amount(finding.limit),
            origin(finding).into(),
            if finding.ok { "ok" } else { "FAILED" }.into(),
            finding.file.clone().unwrap_or_default(),
        ]);
    }
    let table = if table.rows.is_empty() { String::new() } else { table.text() };
    format!("{table}{} checked, {} failed\n", count(findings.len(), "figure"), complaints(findings).count())
}

/// This is also the format of a baseline.
pub fn json(workspace: &Workspace, variant: &str, check: &Check) -> Value {
    let compiled = &check.compiled;
    let kernels: Vec<_> = compiled.kernels().iter().map(|kernel| kernels::json(workspace, compiled, kernel)).collect();
    json!({
        "variant": variant,
        "settings": compiled.settings,
        "front_end": compiled.build.front_end,
        "arch": compiled.build.arch,
        "toolchain": compiled.build.toolchain.release.to_string(),
        "kernels": kernels,
        "gpu": check.time.as_ref().map(|time| &time.gpu),
        "time_us": check.time.as_ref().map(|time| time.median_us),
        "checks": check.findings,
    })
}

/// An error for each figure that failed.
pub fn complaints(findings: &[Finding]) -> impl Iterator<Item = Diagnostic> {
    findings.iter().filter(|finding| !finding.ok).map(complaint)
}

fn complaint(finding: &Finding) -> Diagnostic {
    let (name, key) = (names::abbreviated(&finding.kernel, LONGEST_NAME), finding.figure.key());
    let limit = format!("{} of {}", origin(finding), amount(finding.limit));
    let message = match finding.value {
        Some(value) => {
            format!("{name}: {key} is {}, which is {} over {limit}", amount(value), amount(value - finding.limit))
        }
        None => {
            let why = finding.why_unknown.as_deref().unwrap_or_default();
            format!("{name}: {key} is not known for this kernel, which {why}, so it cannot be checked against {limit}")
        }
    };
    Diagnostic {
        file: finding.file.clone(),
        ..Diagnostic::error(message).with_code("budget").on_kernel(&finding.kernel)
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
