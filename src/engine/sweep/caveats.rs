//! What sets a sweep's variants apart beside their settings, and would be taken for the effect of those.

use std::collections::HashMap;

use super::record::Sweep;
use crate::compile::shared_spills::SHARED_SPILLS;
use crate::compile::{FRONT_END_CHOICE, OVERRIDE, OVERRIDE_HIDDEN};
use crate::engine::block::LAUNCH_SIZE;
use crate::engine::idle_settings::UNUSED;
use crate::engine::other_source::OTHER_HEADER;
use crate::engine::{Compiled, Figures, Workspace};
use crate::options::Key;
use crate::source::unroll::SEVERAL_LOOPS;
use crate::support::diagnostic::{Diagnostic, Severity};
use crate::support::text;

/// The codes of the warnings that a variant was not compiled, or its block not found, as for its base.
const UNLIKE_THE_BASE: [&str; 3] = [FRONT_END_CHOICE, OTHER_HEADER, LAUNCH_SIZE];
/// The codes of what is said about one setting, which may be an axis that the base lacks.
const ON_SETTINGS: [&str; 5] = [OVERRIDE, OVERRIDE_HIDDEN, UNUSED, SEVERAL_LOOPS, SHARED_SPILLS];

/// Contenders are within 10% of the leader, which leaves room for GPUs that differ by this factor.
const EQUAL_GPUS: f64 = 1.05;

/// Takes the warnings of the variant that is about to be added. The first that compiles gives them for all, and a later
/// one adds only what became of its settings and that it is unlike the base, once for each kind.
pub(super) fn take_warnings(sweep: &mut Sweep, name: &str, compiled: &Compiled) {
    if sweep.variants.iter().all(|earlier| earlier.kernel.is_none()) {
        sweep.diagnostics.extend(compiled.diagnostics());
        return;
    }
    for own in compiled.diagnostics().iter().filter(|d| ON_SETTINGS.contains(&d.code.as_deref().unwrap_or_default())) {
        // Those that differ only in the setting's value are alike.
        let is_alike =
            |d: &Diagnostic| (&d.code, &d.file, d.line, &d.setting) == (&own.code, &own.file, own.line, &own.setting);
        if !sweep.diagnostics.iter().any(is_alike) {
            sweep.diagnostics.push(own.clone());
        }
    }
    let of_launch = compiled.launch_size_warnings();
    for code in UNLIKE_THE_BASE {
        let is_of_kind = |d: &&Diagnostic| d.severity == Severity::Warning && d.has_code(code);
        if let Some(warning) = compiled.build.diagnostics.iter().chain(&of_launch).find(is_of_kind)
            && sweep.diagnostics.iter().find(is_of_kind).is_none()
        {
            let message = format!("in variants such as {name}: {}", warning.message);
            sweep.diagnostics.push(Diagnostic { message, ..warning.clone() });
        }
    }
}

/// What shows only once all rows are there. A merge has no `workspace`.
pub(super) fn on_all_rows(sweep: &Sweep, workspace: Option<&Workspace>) -> Vec<Diagnostic> {
    let caveats = [
        guessed_beside_known_block(sweep),
        ranked_without(sweep, "spills", |kernel| kernel.spill_bytes().is_none()),
        ranked_without(sweep, "occupancy", |kernel| kernel.occupancy.is_none()),
        other_kernel_in_another_source(sweep),
        unequal_gpus(sweep),
    ];
    let idle = sweep.idle_keys(workspace).into_iter();
    let idle = idle.map(|key| Diagnostic::note(format!("{key} gave the same code with each value")));
    caveats.into_iter().flatten().chain(idle).collect()
}

/// Scaling by the base is only as good as the base stands for the others, and as its own time was undisturbed.
fn unequal_gpus(sweep: &Sweep) -> Option<Diagnostic> {
    let [low_us, high_us] = sweep.timing.as_ref()?.span_of_base_us()?;
    if high_us <= low_us * EQUAL_GPUS {
        return None;
    }
    let message = format!(
        "the base took {:.0}% longer with one worker than with another, so the final may have missed a contender; \
         sweep the first rows again on one GPU",
        (high_us / low_us - 1.0) * 100.0
    );
    Some(Diagnostic::warning(message).with_code("unequal-gpus"))
}

/// A warning if a sweep without times lacks one of the figures that it ranks by.
fn ranked_without(sweep: &Sweep, figure: &str, is_unknown: fn(&Figures) -> bool) -> Option<Diagnostic> {
    if sweep.timing.is_some() {
        return None;
    }
    let kernels = || sweep.variants.iter().filter(|row| row.ranked).filter_map(|row| row.kernel.as_ref());
    let unknown = kernels().filter(|kernel| is_unknown(kernel)).count();
    let message = if unknown == 0 {
        return None;
    } else if unknown == kernels().count() {
        format!("no variant has a known figure for {figure}, so the ranks leave that out")
    } else {
        format!(
            "the figure for {figure} is unknown in {}, where it ranks as the worst",
            text::count(unknown, "variant")
        )
    };
    Some(Diagnostic::warning(message).with_code("unknown-figure"))
}

/// Without times, occupancy counts in the ranks.
fn guessed_beside_known_block(sweep: &Sweep) -> Option<Diagnostic> {
    if sweep.timing.is_some() {
        return None;
    }
    let blocks = || sweep.variants.iter().filter_map(|row| Some((row.name(), row.kernel.as_ref()?.threads)));
    let (guessed, _) = blocks().find(|(_, threads)| threads.is_none())?;
    let (known, threads) = blocks().find_map(|(name, threads)| Some((name, threads?)))?;
    let message = format!(
        "{guessed} is ranked at a guessed block size, and {known} at {threads} threads; --block N gives all the same"
    );
    Some(Diagnostic::warning(message).with_code("other-block"))
}

fn other_kernel_in_another_source(sweep: &Sweep) -> Option<Diagnostic> {
    if sweep.axes.iter().all(|axis| axis.key != Key::SOURCE) {
        return None;
    }
    // Other settings may choose the kernel too, so only rows that are equal in those are compared.
    let mut first_of_its_settings = HashMap::new();
    for row in &sweep.variants {
        let Some(kernel) = &row.kernel else { continue };
        let kernel = kernel.short_name();
        let other_settings = row.settings.over(&sweep.base).filtered(|key, _| *key != Key::SOURCE);
        let (first, its_kernel) = *first_of_its_settings.entry(other_settings).or_insert((row.name(), kernel));
        if its_kernel != kernel {
            let name = row.name();
            return Some(Diagnostic::note(format!("{first} has the kernel `{its_kernel}`, and {name} has `{kernel}`")));
        }
    }
    None
}
