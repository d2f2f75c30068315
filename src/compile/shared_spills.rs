//! `shared_spills`: the pragma that lets ptxas spill to shared memory, and the conditions under which it does.
//!
//! It goes into the PTX, where each kernel can be judged by itself. ptxas gives up on a whole file if one kernel with
//! the pragma uses dynamic shared memory, or spills and makes a call by the ABI.

use super::VariantSpec;
use super::assemble::Unit;
use super::explain::says;
use crate::asm::Kernel;
use crate::asm::ptx::{self, CallGraph};
use crate::options::{AssemblerChoice, Key};
use crate::source::cxx;
use crate::support::diagnostic::{Diagnostic, Error, Result};
use crate::support::release::Release;

/// The code of what is said about a kernel that `shared_spills` does not suit.
pub const SHARED_SPILLS: &str = "shared-spills";
pub(super) const PRAGMA_NAME: &str = "enable_smem_spilling";
/// ptxas takes the pragma from this version of PTX on.
const FIRST_PTX_VERSION: Release = Release::new(8, 7);

/// The pragma as a statement of PTX.
pub fn pragma() -> String {
    format!(".pragma \"{PRAGMA_NAME}\";")
}

/// The pragma as a statement of CUDA source.
pub fn inline_asm() -> String {
    format!("asm volatile({:?});", pragma())
}

/// Whether the kernel with this symbol has the pragma in `ptx`.
pub fn is_enabled(ptx: &str, symbol: &str) -> bool {
    ptx::find(ptx, symbol).is_some_and(|entry| ptx[entry.span].contains(PRAGMA_NAME))
}

/// Refuses the settings beside which ptxas would, and that the table of options cannot tell.
pub(super) fn check(spec: &VariantSpec) -> Result<()> {
    let settings = &spec.settings;
    if !settings.is_on(&Key::SHARED_SPILLS) {
        return Ok(());
    }
    let why = match settings.assembler() {
        AssemblerChoice::Nvrtc => "NVRTC assembles its PTX before the pragma can be added; set assembler=ptxas",
        AssemblerChoice::Nvjitlink => "ptxas refuses it in the relocatable code of nvJitLink; set assembler=ptxas",
        AssemblerChoice::Ptxas if settings.is_on(&Key::DEBUG) && !settings.is_on(&Key::DEBUG_OPTIMIZE) => {
            "ptxas refuses it in a debug build; unset debug, or set debug_optimize"
        }
        AssemblerChoice::Ptxas => return Ok(()),
    };
    Err(Error::input(format!("{} = true: {why}", Key::SHARED_SPILLS)))
}

/// Gives the pragma to each kernel of `unit` that can have it, if the settings ask for that. No line moves.
pub(super) fn enable(spec: &VariantSpec, unit: &mut Unit) {
    if !spec.settings.is_on(&Key::SHARED_SPILLS) {
        return;
    }
    let calls = CallGraph::new([unit.ptx.as_str()]);
    let kernels = ptx::kernel_symbols(&unit.ptx);
    let mut edits = vec![];
    for item in ptx::items(&unit.ptx) {
        if let (Some(name), Some(body)) = (item.name(), item.body)
            && kernels.iter().any(|kernel| kernel == name)
            && refusal(name, &calls).is_none()
            && !unit.ptx[item.span.clone()].contains(PRAGMA_NAME)
        {
            let inside = item.span.end - body.len() + 1;
            edits.push((inside..inside, format!(" {}", pragma())));
        }
    }
    if !edits.is_empty()
        && let Some(version) = ptx::version(&unit.ptx).filter(|version| *version < FIRST_PTX_VERSION)
        && let Some(directive) = ptx::items(&unit.ptx).find(|item| item.head.starts_with(".version"))
    {
        edits.insert(0, (directive.span, format!(".version {FIRST_PTX_VERSION}")));
        let message =
            format!("shared_spills needs PTX {FIRST_PTX_VERSION}, so this PTX {version} is assembled as that");
        unit.diagnostics.push(Diagnostic::note(message).with_code("ptx-version"));
    }
    unit.ptx = String::from_utf8_lossy(&cxx::splice(unit.ptx.as_bytes(), edits)).into();
}

/// What the kernel with this symbol does that ptxas refuses beside the pragma, and the way out.
fn refusal(symbol: &str, calls: &CallGraph) -> Option<(String, &'static str)> {
    if calls.uses_dynamic_shared(&[symbol]) {
        return Some(("uses dynamic shared memory".into(), "a __shared__ array of a fixed size would allow it"));
    }
    let external = calls.reachable(&[symbol]).into_iter().find(|function| !calls.defines(function))?;
    Some(match external {
        "__assertfail" => ("has an assert".into(), "define.NDEBUG=1 takes that out"),
        "vprintf" => ("calls printf".into(), "take that call out"),
        _ => (format!("calls {external}"), "take that call out"),
    })
}

/// Whether nothing in `ptx` keeps the pragma from serving `kernel`.
pub fn suits(kernel: &Kernel, ptx: &str) -> bool {
    kernel.unknown_stack.is_none() && refusal(&kernel.symbol, &CallGraph::new([ptx])).is_none()
}

/// What keeps `shared_spills` from serving `kernel`, as the rest of a sentence that starts with its name.
pub(super) fn obstacle(kernel: &Kernel, calls: &CallGraph) -> Option<String> {
    if !calls.defines(&kernel.symbol) {
        return None;
    }
    if let Some((what, way_out)) = refusal(&kernel.symbol, calls) {
        return Some(format!(
            "{what}, with which ptxas refuses shared_spills, so it is compiled without that; {way_out}"
        ));
    }
    if kernel.shared_bytes > 0 && kernel.stated_threads().is_none() {
        return Some(format!(
            "has no launch bounds, so shared_spills sizes its spills for the largest block, and it has {} bytes of \
             shared memory; add __launch_bounds__, or set ptxas.max_threads",
            kernel.shared_bytes
        ));
    }
    None
}

/// What to do when ptxas has refused the pragma for a reason that the settings did not show.
pub(super) fn advice(error: &Error) -> Option<Diagnostic> {
    let condition = if says(error, &["Smem spilling should not be enabled when functions use abi"]) {
        "in a kernel without recursion, calls through pointers, assert or printf; take those out"
    } else if says(error, &[PRAGMA_NAME]) {
        "in a whole, optimised program, and in a kernel that reaches no `extern __shared__`; leave out \
         --compile-only, -g and --Ofast-compile"
    } else {
        return None;
    };
    let message = format!("spills go to shared memory only {condition}, or do without shared_spills and its pragma");
    Some(Diagnostic::note(message).with_code(SHARED_SPILLS))
}
