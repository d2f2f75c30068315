//! Asked for and got: where a build that succeeded is not what its settings or its author meant.

use object::{Object, ObjectSection};

use super::VariantSpec;
use super::assemble::Unit;
use super::outline::Program;
use crate::asm::Kernel;
use crate::options::Settings;
use crate::support::arch::Features;
use crate::support::diagnostic::Diagnostic;
use crate::support::text;

/// The code of a warning about spills.
pub const SPILL: &str = "spill";
/// Names reach hundreds of characters. A diagnostic's `kernel` has the whole one.
const NAME_WIDTH: usize = 80;

pub fn warnings(spec: &VariantSpec, kernels: &[Kernel], units: &[Unit]) -> Vec<Diagnostic> {
    let may_trap = units.iter().any(|unit| ["trap;", "brkpt;", "__assertfail"].iter().any(|w| unit.ptx.contains(w)));
    let program = Program::new(units.iter().filter(|_| may_trap).map(|unit| unit.ptx.as_str()));
    let of = |kernel: &Kernel| {
        [capped(&spec.settings, kernel), program.only_traps(&kernel.symbol).then(|| trap(spec, kernel))]
    };
    kernels.iter().flat_map(of).flatten().collect()
}

/// Puts ptxas's notes on an ignored `setmaxnreg`, which name no function, on the kernels that lost that instruction.
pub fn attribute(diagnostics: &mut Vec<Diagnostic>, kernels: &[Kernel], units: &[Unit], cubin: &[u8]) {
    const SETMAXREG: u16 = 0x9c8;
    let is_unplaced = |d: &Diagnostic| d.kernel.is_none() && d.message.contains("'setmaxnreg' ignored");
    let (true, Ok(elf)) = (diagnostics.iter().any(is_unplaced), object::File::parse(cubin)) else { return };
    let program = Program::new(units.iter().map(|unit| unit.ptx.as_str()));
    let kept = |kernel: &Kernel| {
        let code = elf.section_by_name(&format!(".text.{}", kernel.symbol)).and_then(|text| text.data().ok());
        code.unwrap_or_default()
            .chunks_exact(16)
            .any(|word| u16::from_le_bytes([word[0], word[1]]) & 0xfff == SETMAXREG)
    };
    let losers: Vec<_> = kernels.iter().filter(|k| program.uses(&k.symbol, "setmaxnreg") && !kept(k)).collect();
    if losers.is_empty() {
        return;
    }
    for note in diagnostics.extract_if(.., |d| is_unplaced(d)).collect::<Vec<_>>() {
        let on = |kernel: &&Kernel| {
            let message = format!("{}: {}", text::clip(kernel.short_name(), NAME_WIDTH), note.message);
            Diagnostic { message, ..note.clone() }.on_kernel(&kernel.name)
        };
        diagnostics.extend(losers.iter().map(on));
    }
}

/// A warning if `after` spills and `before`, the same kernel in the variant that it is compared with, does not.
pub fn new_spills(before: &Kernel, after: &Kernel) -> Option<Diagnostic> {
    (before.spill_bytes() == Some(0)).then_some(())?;
    Some(warning(after, SPILL, &format!("newly {}", spills(after)?)))
}

fn spills(kernel: &Kernel) -> Option<String> {
    let (stores, loads) = (kernel.spill_stores?, kernel.spill_loads?);
    (stores + loads > 0).then(|| format!("spills: {stores} bytes of stores and {loads} of loads"))
}

fn capped(settings: &Settings, kernel: &Kernel) -> Option<Diagnostic> {
    let cap = |key| Some((key, settings.get(key)?.as_int()?));
    let (key, cap) = cap("ptxas.max_registers").or(cap("max_registers"))?;
    let used = i64::from(kernel.registers);
    if used <= cap {
        // Registers are given out in eights. Further below the cap, the kernel's own bounds caused the spills.
        let spills = spills(kernel).filter(|_| used + 8 > cap)?;
        return Some(warning(kernel, SPILL, &format!("{spills}, under {key}={cap}")));
    }
    let why = match (settings.is_on("ptxas.override_directives"), kernel.max_threads, kernel.required_block) {
        (true, ..) => "what it calls, or one of its instructions, needs more".into(),
        (false, max_threads, required_block) => {
            let own = match (max_threads, required_block) {
                (Some(_), _) => "its __launch_bounds__ (.maxntid)",
                (_, Some(_)) => "its fixed block size (.reqntid)",
                _ => "a limit of its own, such as __maxnreg__ (.maxnreg),",
            };
            format!("{own} overrules the cap; ptxas.override_directives=true (--override-directive-values) enforces it")
        }
    };
    Some(warning(kernel, "cap-ignored", &format!("uses {used} registers although {key}={cap} was asked for: {why}")))
}

fn trap(spec: &VariantSpec, kernel: &Kernel) -> Diagnostic {
    let (arch, exact) = (spec.arch, spec.arch.exact());
    let way_out = match arch.features != Features::Exact && spec.toolchain.targets.contains(&exact) {
        true => format!("its work may need the instructions of {exact}; try arch={exact}"),
        false => "its work may be compiled for other targets or macros only".into(),
    };
    warning(kernel, "only-traps", &format!("only traps on {arch}: {way_out}"))
}

fn warning(kernel: &Kernel, code: &str, what: &str) -> Diagnostic {
    let name = text::clip(kernel.short_name(), NAME_WIDTH);
    Diagnostic::warning(format!("{name} {what}")).with_code(code).on_kernel(&kernel.name)
}
