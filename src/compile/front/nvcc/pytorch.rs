//! PyTorch extension files without PyTorch.
//!
//! A stand-in declares enough for the usual host code to compile, since only its launches instantiate the kernels.
//! Host code that needs more is left out. Device code is never touched.

use std::collections::BTreeSet;
use std::path::{Component, Path};

use super::host_code;
use crate::compile::front::{Prepared, Run};
use crate::options::Key;
use crate::source::cxx::{self, Token};
use crate::source::tree::Tree;
use crate::support::diagnostic::{Diagnostic, Result};

const DEVICE: &str = include_str!("../../../../assets/headers/pytorch/device.h");
const HOST: &str = include_str!("../../../../assets/headers/pytorch/host.h");
const KERNEL_UTILS: &str = include_str!("../../../../assets/headers/pytorch/kernel_utils.h");
const RELAXED_CONSTEXPR: Key = Key::option("relaxed_constexpr");
const ROOTS: [&str; 7] = ["torch", "ATen", "c10", "THC", "TH", "pybind11", "Python.h"];

/// The headers to put in place of those of PyTorch's that `tree` lacks, by include name.
pub fn stand_ins(tree: &Tree) -> Vec<(String, Vec<u8>)> {
    let is_pytorch = |name: &&String| {
        let stays_inside = Path::new(name).components().all(|part| matches!(part, Component::Normal(_)));
        stays_inside && ROOTS.contains(&name.split('/').next().unwrap_or_default())
    };
    let text =
        |name: &str| if name.contains("KernelUtils") { KERNEL_UTILS } else { "#include <warpdial_pytorch_host.h>\n" };
    let forward = |name: &String| (name.clone(), text(name).into());
    let mut headers: Vec<_> = tree.elsewhere.iter().filter(is_pytorch).map(forward).collect();
    if !headers.is_empty() {
        headers.push(("warpdial_pytorch_device.h".into(), DEVICE.into()));
        headers.push(("warpdial_pytorch_host.h".into(), [called_names(tree), HOST.into()].concat().into()));
    }
    headers
}

/// PyTorch has thousands of functions and methods that give a tensor. These macros list the ones that `tree` may call.
fn called_names(tree: &Tree) -> String {
    let (mut functions, mut methods) = (BTreeSet::new(), BTreeSet::new());
    for (before, name) in tree.own_files().flat_map(|file| calls(&file.text)) {
        match before {
            [scope, _, colon] if colon.is(":") && scope.is_any(&["torch", "at"]) => functions.insert(name),
            [_, dash, mark] if mark.is(".") || (dash.is("-") && mark.is(">")) => methods.insert(name),
            _ => false,
        };
    }
    let declared = |text: &'static str| calls(text.as_bytes()).into_iter().map(|(_, name)| name).collect();
    let (functions, methods) = (&(&functions - &declared(HOST)) - &declared(DEVICE), &methods - &declared(HOST));
    let list = |list: &str, names: BTreeSet<&str>| {
        // A name that turns out to be a macro cannot be declared.
        let each = |name: &str| {
            format!("#ifdef {name}\n#define {list}_{name}(F)\n#else\n#define {list}_{name}(F) F({name})\n#endif\n")
        };
        let calls: String = names.iter().map(|name| format!(" {list}_{name}(F)")).collect();
        format!("{}#define {list}(F){calls}\n", names.iter().copied().map(each).collect::<String>())
    };
    format!("#pragma once\n{}{}#line 1\n", list("WARPDIAL_FUNCTIONS", functions), list("WARPDIAL_METHODS", methods))
}

/// Each word in lower case that a `(` follows, with the three tokens before it.
fn calls(text: &[u8]) -> Vec<([Token<'_>; 3], &str)> {
    let tokens = cxx::tokens(text).flat_map(|t| if t.kind == cxx::Kind::Directive { t.parts() } else { vec![t] });
    let tokens: Vec<_> = tokens.collect();
    let found = tokens.windows(5).filter(|five| five[4].is("(") && !five[3].is("operator"));
    let named = found.filter_map(|five| Some(([five[0], five[1], five[2]], five[3].word()?)));
    named.filter(|(_, name)| !name.starts_with(char::is_uppercase)).collect()
}

/// Runs `attempt`, which has the stand-ins.
pub fn compile(prepared: &mut Prepared, attempt: impl Fn(&Prepared) -> Result<Run>) -> Result<Run> {
    // As torch.utils.cpp_extension always does.
    prepared.spec.settings.set(&RELAXED_CONSTEXPR, true);
    let first = attempt(prepared)?;
    let mut run = host_code::prune(prepared, first, attempt)?;
    let message = "PyTorch's headers are not on the include path, so warpdial used substitutes; code that uses their \
        types and atomics may differ until you add the real ones with -I";
    run.diagnostics.push(Diagnostic::note(message).with_code("pytorch"));
    Ok(run)
}
