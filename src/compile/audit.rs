//! Asked for and got: where a build that succeeded is not what its settings or its author meant.

use std::cell::LazyCell;

use super::assemble::{Unit, call_graph};
use super::shared_spills::{self, SHARED_SPILLS};
use super::{Compilation, FrontEnd, Purpose, VariantSpec};
use crate::asm::{Kernel, names};
use crate::options::{Key, Settings};
use crate::support::arch::Arch;
use crate::support::diagnostic::Diagnostic;

/// The code of a warning about spills.
pub const SPILL: &str = "spill";
/// Names reach hundreds of characters. A diagnostic's `kernel` has the whole one.
const NAME_WIDTH: usize = 80;

impl Compilation<'_> {
    /// The warnings on those of `kernels` that were asked for. One on a trap takes a second run of the front end.
    pub(super) fn warnings(self, kernels: &[Kernel], instance: Option<&str>, units: &[Unit]) -> Vec<Diagnostic> {
        let calls = call_graph(units);
        let exact_units = LazyCell::new(|| self.for_exact_target(units).unwrap_or_default());
        let exact_calls = LazyCell::new(|| call_graph(&exact_units));
        let mut warnings = Vec::new();
        for kernel in names::asked_for(kernels, instance.or(self.spec.kernel.as_deref())) {
            warnings.extend(register_cap_warning(&self.spec.settings, kernel));
            if self.spec.settings.is_on(&Key::SHARED_SPILLS)
                && let Some(obstacle) = shared_spills::obstacle(kernel, &calls)
            {
                warnings.push(warning(kernel, SHARED_SPILLS, &obstacle).on_setting(Key::SHARED_SPILLS.as_str()));
            }
            if calls.only_traps(&kernel.symbol) {
                let works_there = exact_calls.defines(&kernel.symbol) && !exact_calls.only_traps(&kernel.symbol);
                warnings.push(trap_warning(self.spec.arch, kernel, works_there));
            }
        }
        warnings
    }

    /// The CUDA sources among `units` as they are for `sm_90a` in place of `sm_90`, if there is such a target.
    fn for_exact_target(self, units: &[Unit]) -> Option<Vec<Unit>> {
        let arch = self.spec.arch.exact();
        // PTX for an older virtual target stays what it is under another `arch`.
        if arch == self.spec.arch
            || self.purpose == Purpose::Scan
            || self.spec.virtual_arch != self.spec.arch
            || !self.spec.toolchain.targets.contains(&arch)
        {
            return None;
        }
        let spec = VariantSpec { arch, virtual_arch: arch, ..self.spec.clone() };
        let compilation = Compilation { purpose: Purpose::Once, ..self.of(&spec) };
        let from_cuda = units.iter().filter(|unit| matches!(unit.front_end, Some(FrontEnd::Nvrtc | FrontEnd::Nvcc)));
        from_cuda.map(|unit| compilation.unit(&unit.source).ok()).collect()
    }
}

/// Puts ptxas's notes on an ignored `setmaxnreg`, which name no function, on the kernels that lost that instruction.
pub fn attribute(diagnostics: &mut Vec<Diagnostic>, kernels: &[Kernel], units: &[Unit]) {
    let is_unplaced = |d: &Diagnostic| d.kernel.is_none() && d.message.contains("'setmaxnreg' ignored");
    if !diagnostics.iter().any(is_unplaced) {
        return;
    }
    let calls = call_graph(units);
    let has_lost_it = |kernel: &&Kernel| kernel.setmaxnreg.is_none() && calls.uses(&[&kernel.symbol], "setmaxnreg");
    let affected: Vec<_> = kernels.iter().filter(has_lost_it).collect();
    if affected.is_empty() {
        return;
    }
    for note in diagnostics.extract_if(.., |d| is_unplaced(d)).collect::<Vec<_>>() {
        for kernel in &affected {
            let message = format!("{}: {}", names::abbreviated(kernel.short_name(), NAME_WIDTH), note.message);
            diagnostics.push(Diagnostic { message, ..note.clone() }.on_kernel(&kernel.name));
        }
    }
}

/// A warning if `after` spills and `before`, the same kernel in the variant that it is compared with, does not.
pub fn new_spills(before: &Kernel, after: &Kernel) -> Option<Diagnostic> {
    if before.spill_bytes() != Some(0) {
        return None;
    }
    Some(warning(after, SPILL, &format!("newly {}", spills(after)?)))
}

fn spills(kernel: &Kernel) -> Option<String> {
    match (kernel.spill_stores?, kernel.spill_loads?) {
        (0, 0) => None,
        (stores, loads) => Some(format!("spills: {stores} bytes of stores and {loads} of loads")),
    }
}

/// A warning if a cap on the registers made the kernel spill, or did not hold.
fn register_cap_warning(settings: &Settings, kernel: &Kernel) -> Option<Diagnostic> {
    let key = settings.register_cap_key()?;
    let (cap, used) = (settings.get(&key)?.as_int()?, i64::from(kernel.registers));
    if used > cap {
        let why = why_cap_was_ignored(settings, kernel);
        let what = format!("uses {used} registers although {key}={cap} was asked for: {why}");
        return Some(warning(kernel, "cap-ignored", &what));
    }
    // Registers are given out in eights. Further below the cap, the kernel's own bounds caused the spills.
    if used + 8 <= cap {
        return None;
    }
    Some(warning(kernel, SPILL, &format!("{}, under {key}={cap}", spills(kernel)?)))
}

fn why_cap_was_ignored(settings: &Settings, kernel: &Kernel) -> String {
    if settings.is_on(&Key::PTXAS_OVERRIDE_DIRECTIVES) {
        return "what it calls, or one of its instructions, needs more".into();
    }
    let own = if kernel.max_threads.is_some() {
        "its __launch_bounds__ (.maxntid)"
    } else if kernel.required_block.is_some() {
        "its fixed block size (.reqntid)"
    } else {
        "a limit of its own, such as __maxnreg__ (.maxnreg),"
    };
    format!("{own} overrules the cap; ptxas.override_directives=true (--override-directive-values) enforces it")
}

fn trap_warning(arch: Arch, kernel: &Kernel, works_on_exact_target: bool) -> Diagnostic {
    let way_out = if works_on_exact_target {
        format!("its work needs the instructions of {0}; set arch={0}", arch.exact())
    } else {
        "a template argument, a macro or a test of the target may have disabled its code".into()
    };
    warning(kernel, "only-traps", &format!("only traps on {arch}: {way_out}"))
}

fn warning(kernel: &Kernel, code: &str, what: &str) -> Diagnostic {
    let name = names::abbreviated(kernel.short_name(), NAME_WIDTH);
    Diagnostic::warning(format!("{name} {what}")).with_code(code).on_kernel(&kernel.name)
}
