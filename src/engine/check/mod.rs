//! The work of `warpdial check`: compiling a variant, timing it if a limit asks for that, and holding it to its limits.

mod limits;

use limits::Limits;
pub use limits::{Against, Baseline, Finding, other_target, read_baseline};

use super::scan::{Fate, Scan};
use super::{Block, Compiled, Figures, Workspace};
use crate::asm::Kernel;
use crate::bench::{self, Method};
use crate::gpu::GpuUse;
use crate::project::{Budget, Variant};
use crate::support::diagnostic::{Cause, Diagnostic, Error, Result};
use crate::support::process::Cancel;

#[derive(Clone, Copy, Debug)]
pub struct Options<'a> {
    pub baseline: Option<&'a Baseline>,
    /// Whether to leave a limit on the time unchecked.
    pub no_run: bool,
    pub method: Method,
}

pub struct Check {
    pub compiled: Compiled,
    pub findings: Vec<Finding>,
    pub time: Option<Time>,
    pub diagnostics: Vec<Diagnostic>,
    /// Why the time could not be measured.
    untimed: Option<Cause>,
}

pub struct Time {
    /// The GPU's name and the state of its L2. Only times that agree in both are compared.
    pub gpu: String,
    pub median_us: f64,
}

impl Check {
    pub fn run(workspace: &Workspace, variant: &Variant, options: Options, cancel: &Cancel) -> Result<Self> {
        let limits = Limits { budget: workspace.project.budget, baseline: options.baseline };
        let is_timed = limits.needs_gpu() && !options.no_run;
        let mut workspace = workspace.clone();
        if is_timed {
            workspace.machine.host.gpu_use = GpuUse::Launches;
        }
        let workspace = &workspace;
        let compiled = workspace.compile_variant(variant, cancel)?;
        if let Some(baseline) = options.baseline {
            baseline.require_target(compiled.build.arch)?;
        }
        let findings = compiled.kernels().into_iter().flat_map(|kernel| limits.resources(kernel)).collect();
        let mut check = Self { findings, time: None, diagnostics: compiled.diagnostics(), untimed: None, compiled };
        check.diagnostics.extend(unchecked_kernels(workspace, &check.compiled));
        for kernel in check.compiled.kernels() {
            let block = workspace.block(&check.compiled, kernel);
            check.diagnostics.extend(unchecked_dynamic_shared(kernel, block, limits.budget));
        }
        if is_timed {
            match check.measure(workspace, variant, &options.method, cancel) {
                Ok(time) => check.hold_time(limits, time)?,
                Err(error) => check.go_on_untimed(error),
            }
        } else if check.findings.is_empty() {
            check.diagnostics.push(nothing_checked());
        }
        Ok(check)
    }

    /// A figure over its limit matters more than a GPU that is missing.
    pub fn failure(&self) -> Option<Cause> {
        if self.findings.iter().any(|finding| !finding.ok) { Some(Cause::Failed) } else { self.untimed }
    }

    fn measure(&mut self, workspace: &Workspace, variant: &Variant, method: &Method, cancel: &Cancel) -> Result<Time> {
        // A mistake in the launch comes before the lack of a GPU.
        let candidate = workspace.candidate(&variant.name, &self.compiled)?;
        let comparison = bench::compare(&mut workspace.start_session()?, &[candidate], method, &mut |_| {}, cancel)?;
        let result = &comparison.outcomes[0];
        let Some(time) = result.time_us else {
            return Err(Error::failed(result.problem().unwrap_or("it was not timed")));
        };
        self.diagnostics.extend(result.diagnostics.iter().chain(&comparison.diagnostics).cloned());
        Ok(Time { gpu: format!("{}, {}", comparison.gpu.name, method.mode), median_us: time.median })
    }

    fn hold_time(&mut self, limits: Limits, time: Time) -> Result<()> {
        match limits.time(self.compiled.kernel()?, &time.gpu, time.median_us) {
            Some(finding) => self.findings.push(finding),
            None => {
                self.diagnostics.push(Diagnostic::warning("time_us was not checked: the baseline is from another GPU"));
            }
        }
        self.time = Some(time);
        Ok(())
    }

    fn go_on_untimed(&mut self, error: Error) {
        self.untimed = Some(error.cause);
        self.diagnostics.extend(error.diagnostics);
        self.diagnostics.push(Diagnostic::note("time_us was not checked; --no-run checks the rest alone"));
    }
}

/// Holds each kernel of a scan to its earlier self, or to the budget of its file. Nothing is timed.
pub fn of_scan(scan: &mut Scan) -> Vec<Finding> {
    let mut findings = vec![];
    for row in &scan.rows {
        let baseline = match row.fate() {
            Some(Fate::Removed) => continue,
            None | Some(Fate::Unknown) => None,
            Some(_) => {
                // The scan has paired the two, even if the kernel's parameters have changed.
                let (name, symbol) = (row.figures.name.clone(), row.figures.symbol.clone());
                let before = row.before().map(|before| Figures { name, symbol, ..before.clone() });
                Some(Baseline::of(row.home.arch, before.as_ref()))
            }
        };
        let limits = Limits { budget: row.home.budget, baseline: baseline.as_ref() };
        let file = Some(row.home.place());
        findings.extend(
            limits
                .resources(&row.figures.kernel())
                .into_iter()
                .map(|finding| Finding { file: file.clone(), ..finding }),
        );
    }
    if scan.rows.iter().any(|row| row.home.budget.time_us.is_some()) {
        scan.diagnostics
            .push(Diagnostic::warning("time_us was not checked; `warpdial check` of a single file times it"));
    }
    if findings.is_empty() {
        scan.diagnostics.push(nothing_checked());
    }
    findings
}

fn nothing_checked() -> Diagnostic {
    let why = "nothing was checked; add a [budget] to the project file, or name a --baseline";
    Diagnostic::warning(why).with_code("no-limits")
}

/// A note if the project file, and not the command, leaves some of the file's kernels out.
fn unchecked_kernels(workspace: &Workspace, compiled: &Compiled) -> Option<Diagnostic> {
    let (checked, all) = (compiled.kernels().len(), compiled.build.kernel_names().len());
    if checked == all || workspace.opening.kernel.is_some() {
        return None;
    }
    let message = format!("the project's `kernel` limits this check to {checked} of the file's {all} kernels");
    Some(Diagnostic::note(message))
}

/// A warning if the budget for static shared memory holds, and might not with the dynamic.
fn unchecked_dynamic_shared(kernel: &Kernel, block: Block, budget: Budget) -> Option<Diagnostic> {
    let spare = budget.shared_bytes?.checked_sub(kernel.shared_bytes)?;
    let amount = match block.dynamic_shared_bytes {
        Some(bytes) if bytes <= spare => return None,
        Some(bytes) => format!("{bytes} bytes"),
        None => "an unknown amount".into(),
    };
    let name = kernel.short_name();
    let message =
        format!("the budget's shared_bytes counts static memory only, and {name} has {amount} of dynamic too");
    Some(Diagnostic::warning(message).with_code("dynamic-shared").on_kernel(&kernel.name))
}
