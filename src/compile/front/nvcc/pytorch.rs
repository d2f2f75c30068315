//! PyTorch extension files without PyTorch.
//!
//! A stand-in declares enough for the usual host code to compile, since only its launches instantiate the kernels.
//! Host functions that need more are emptied. Device code is never touched.

use std::collections::BTreeSet;
use std::ops::Range;
use std::path::{Component, Path};

use crate::compile::front::{Prepared, Run};
use crate::compile::tree::{File, Tree, tidy};
use crate::cxx::{self, Declaration, Token};
use crate::diagnostic::{Diagnostic, Result};

/// The code of the note that PyTorch's headers were stood in for.
const PYTORCH: &str = "pytorch";

const DEVICE: &str = include_str!("../../../../assets/headers/pytorch/device.h");
const HOST: &str = include_str!("../../../../assets/headers/pytorch/host.h");
const ROOTS: [&str; 7] = ["torch", "ATen", "c10", "THC", "TH", "pybind11", "Python.h"];
/// Each round can bring out errors that those of the round before had hidden.
const ROUNDS: usize = 5;
/// This needs no return value, and is an error in device code, so nothing that a kernel calls can be lost unseen.
const EMPTY_BODY: &str = "throw 0;";

/// The headers to put in place of those of PyTorch's that `tree` lacks, by include name.
pub fn stand_ins(tree: &Tree) -> Vec<(String, Vec<u8>)> {
    let is_pytorch = |name: &&String| {
        let stays_inside = Path::new(name).components().all(|part| matches!(part, Component::Normal(_)));
        stays_inside && ROOTS.contains(&name.split('/').next().unwrap_or_default())
    };
    let forward = |name: &String| (name.clone(), b"#include <warpdial_pytorch_host.h>\n".to_vec());
    let mut headers: Vec<_> = tree.elsewhere.iter().filter(is_pytorch).map(forward).collect();
    if !headers.is_empty() {
        headers.push(("warpdial_pytorch_device.h".into(), DEVICE.into()));
        headers.push(("warpdial_pytorch_host.h".into(), [called_names(tree), HOST.into()].concat().into()));
    }
    headers
}

/// PyTorch has thousands of functions and methods that give a tensor. These macros list the ones that `tree` may call.
fn called_names(tree: &Tree) -> String {
    let declared: BTreeSet<_> =
        [DEVICE, HOST].iter().flat_map(|text| cxx::tokens(text.as_bytes())).filter_map(|t| t.word()).collect();
    let (mut functions, mut methods) = (BTreeSet::new(), BTreeSet::new());
    for file in tree.own_files() {
        let tokens =
            cxx::tokens(&file.text).flat_map(|t| if t.kind == cxx::Kind::Directive { t.parts() } else { vec![t] });
        let tokens: Vec<Token> = tokens.collect();
        for [scope, _, before, name, open] in tokens.windows(5).filter_map(|five| <&[Token; 5]>::try_from(five).ok()) {
            let name = name.word().filter(|name| open.is("(") && !declared.contains(name) && *name != "operator");
            match before.text {
                b":" if scope.is_any(&["torch", "at"]) => functions.extend(name),
                b"." | b">" if name.is_some_and(|name| name.starts_with(char::is_lowercase)) => methods.extend(name),
                _ => {}
            }
        }
    }
    let list = |list: &str, names: BTreeSet<&str>| {
        // A name that turns out to be a macro cannot be declared.
        let each = |name: &str| {
            format!("#ifdef {name}\n#define {list}_{name}(F)\n#else\n#define {list}_{name}(F) F({name})\n#endif\n")
        };
        let calls: String = names.iter().map(|name| format!(" {list}_{name}(F)")).collect();
        format!("{}#define {list}(F){calls}\n", names.iter().copied().map(each).collect::<String>())
    };
    format!("#pragma once\n{}{}", list("WARPDIAL_FUNCTIONS", functions), list("WARPDIAL_METHODS", methods))
}

/// Runs `attempt` until the host code that fails is gone.
pub fn compile(prepared: &mut Prepared, attempt: impl Fn(&Prepared) -> Result<Run>) -> Result<Run> {
    // As torch.utils.cpp_extension always does.
    prepared.request.settings.set("relaxed_constexpr", true);
    let mut emptied = BTreeSet::new();
    let mut run = attempt(prepared)?;
    for _ in 1..ROUNDS {
        let errors: Vec<_> = run.diagnostics.iter().filter(|d| d.is_error()).collect();
        let lines: Vec<_> =
            prepared.tree.files.iter_mut().flat_map(|file| empty_failing_host_code(file, &errors)).collect();
        if lines.is_empty() {
            break;
        }
        emptied.extend(lines);
        run = attempt(prepared)?;
    }
    // The stand-in's checks drop their arguments, which leaves variables unused.
    run.diagnostics.retain(|d| d.is_error() || !matches!(d.code.as_deref(), Some("177" | "550")));
    let mut message =
        "PyTorch's headers are not on the include path, so warpdial stood in for them; -I names the real ones"
            .to_owned();
    if !emptied.is_empty() {
        let places = crate::text::clip(&emptied.into_iter().collect::<Vec<_>>().join(", "), 200).into_owned();
        message += &format!(". Host code that needs more of them was left out, with any launches in it: {places}");
    }
    run.diagnostics.push(Diagnostic::note(message).with_code(PYTORCH));
    Ok(run)
}

/// Gives the place of each declaration that it changed.
fn empty_failing_host_code(file: &mut File, errors: &[&Diagnostic]) -> Vec<String> {
    let path = tidy(&file.path);
    let own = errors.iter().filter(|error| error.path().is_some_and(|other| tidy(&other) == path));
    let lines: Vec<u32> = own.filter_map(|error| error.line).collect();
    if lines.is_empty() {
        return vec![];
    }
    let has_failed = |declaration: &Declaration| {
        !declaration.is_for_device() && lines.iter().any(|&line| declaration.spans_line(line))
    };
    let failed: Vec<_> = cxx::declarations(&file.text).into_iter().filter(has_failed).collect();
    let edit = |declaration: &Declaration| {
        let fails_in_head = |body: &Range<usize>| {
            let is_empty = file.text[body.clone()].starts_with(EMPTY_BODY.as_bytes());
            is_empty
                || (declaration.line()..crate::files::line_of(&file.text, body.start)).any(|line| lines.contains(&line))
        };
        let (range, start) = declaration
            .body()
            .filter(|body| !fails_in_head(body))
            .map_or((declaration.span(), ""), |body| (body, EMPTY_BODY));
        (range.clone(), format!("{start}{}", only_directives(&file.text[range])))
    };
    let places =
        failed.iter().map(|declaration| format!("{}:{}", crate::files::name(&file.path), declaration.line())).collect();
    file.text = cxx::splice(&file.text, failed.iter().map(edit));
    file.changed = true;
    places
}

/// The same lines with no code on them. An `#if` or a `#define` among them may reach beyond them.
fn only_directives(text: &[u8]) -> String {
    let (mut kept, mut done) = (String::new(), 0);
    for directive in cxx::tokens(text).filter(|token| {
        token.kind == cxx::Kind::Directive && !token.parts().first().is_some_and(|word| word.is("pragma"))
    }) {
        kept += &"\n".repeat(cxx::line_breaks(&text[done..directive.start]));
        kept += &String::from_utf8_lossy(directive.text);
        done = directive.end();
    }
    kept + &"\n".repeat(cxx::line_breaks(&text[done..]))
}
