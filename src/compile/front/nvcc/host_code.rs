//! Leaving out host code that cannot compile on this machine, and that matters only for the kernels that it launches.

use std::ops::Range;

use crate::compile::front::{Prepared, Run};
use crate::source::cxx::{self, Declaration, Kind, Token};
use crate::source::tree::{File, Tree};
use crate::support::diagnostic::{Diagnostic, Result, Severity};
use crate::support::files::{self, tidy};
use crate::support::text;

/// Each round can bring out errors that those of the round before had hidden.
const ROUNDS: usize = 6;
/// In the first rounds single statements go, which spares the launches beside them.
const STATEMENT_ROUNDS: usize = 3;
/// Starts every function that was changed. It needs no return value after it, and it is an error in device code, so
/// nothing that a kernel calls can be changed unseen.
const MARK: &str = "throw 0;";
/// Unused variables and unreachable code, which the changes leave behind.
const SIDE_EFFECTS: [&str; 5] = ["111", "128", "177", "549", "550"];
/// What CUDA 13 took out of the host's API or gave other arguments.
const RETIRED_API: [&str; 8] = [
    "cudaMemLocation",
    "\"cudaDeviceProp\" has no member",
    "cuCtxCreate",
    "cudaThreadSynchronize",
    "cudaThreadExit",
    "cudaGraphEdgeData",
    "cudaMemPrefetchAsync",
    "cudaMemAdvise",
];

pub fn uses_retired_api(run: &Run) -> bool {
    let errors = run.diagnostics.iter().filter(|d| d.is_error());
    errors
        .flat_map(|d| d.context.iter().chain([&d.message]))
        .any(|text| RETIRED_API.iter().any(|name| text.contains(name)))
}

/// Goes on from `run` with `attempt` until the host code that fails is gone, and warns of what was left out.
pub fn prune(prepared: &mut Prepared, mut run: Run, attempt: impl Fn(&Prepared) -> Result<Run>) -> Result<Run> {
    let mut left_out: Vec<Diagnostic> = Vec::new();
    let launches_before = launches(&prepared.tree);
    for round in 0..ROUNDS {
        let errors: Vec<_> = run.diagnostics.iter().filter(|d| d.is_error()).collect();
        let mut met = Vec::new();
        for file in &mut prepared.tree.files {
            met.extend(prune_file(file, &errors, round < STATEMENT_ROUNDS));
        }
        if met.is_empty() {
            break;
        }
        let next = attempt(prepared)?;
        if next.diagnostics.iter().any(|d| d.message.contains("does not support exception handling")) {
            break;
        }
        left_out.extend(met);
        run = next;
    }
    run.diagnostics.retain(|d| d.is_error() || !d.code.as_deref().is_some_and(|code| SIDE_EFFECTS.contains(&code)));
    if let Some((first, others)) = left_out.split_first() {
        let message =
            format!("host code that does not compile here was left out, with any launches in it: {}", first.message);
        let context = others
            .iter()
            .take(8)
            .map(|d| format!("  {}: {}", d.place().unwrap_or_default(), text::clip(&d.message, 200)))
            .collect();
        // A launch that is gone may have been all that instantiated a kernel.
        let severity = if launches(&prepared.tree) < launches_before { Severity::Warning } else { Severity::Note };
        run.diagnostics.push(Diagnostic {
            file: first.file.clone(),
            line: first.line,
            context,
            ..Diagnostic::new(severity, message).with_code("host-code")
        });
    }
    Ok(run)
}

fn launches(tree: &Tree) -> usize {
    tree.files.iter().map(|file| memchr::memmem::find_iter(&file.text, "<<<").count()).sum()
}

/// Gives the first error of each declaration that it changed.
fn prune_file(file: &mut File, errors: &[&Diagnostic], by_statement: bool) -> Vec<Diagnostic> {
    let path = tidy(&file.path);
    let own: Vec<_> = errors.iter().filter(|error| error.path().is_some_and(|other| tidy(&other) == path)).collect();
    if own.is_empty() {
        return vec![];
    }
    let (mut met, mut edits) = (Vec::new(), Vec::new());
    for declaration in cxx::declarations(&file.text).iter().filter(|declaration| !declaration.is_for_device()) {
        let within: Vec<_> =
            own.iter().filter(|error| error.line.is_some_and(|line| declaration.spans_line(line))).collect();
        if let Some(first) = within.first() {
            met.push(Diagnostic::clone(first));
            let lines: Vec<_> = within.iter().filter_map(|error| error.line).collect();
            edits.extend(cuts(&file.text, declaration, &lines, by_statement));
        }
    }
    let edits = edits.into_iter().map(|(range, new)| (range.clone(), new + &only_directives(&file.text[range])));
    file.set_text(cxx::splice(&file.text, edits));
    met
}

/// The least to take out of `declaration` for errors on `lines`: statements, its body, or all of it.
fn cuts(text: &[u8], declaration: &Declaration, lines: &[u32], by_statement: bool) -> Vec<(Range<usize>, String)> {
    let whole = vec![(declaration.span(), String::new())];
    let Some(body) = declaration.body() else { return whole };
    let head = declaration.line()..files::line_of(text, body.start);
    let is_emptied = text[body.clone()].trim_ascii() == MARK.as_bytes();
    if is_emptied || lines.iter().any(|line| head.contains(line)) {
        return whole;
    }
    let whole_body = vec![(body.clone(), MARK.into())];
    if !by_statement {
        return whole_body;
    }
    let mut cuts = vec![(body.start..body.start, MARK.into())];
    for &line in lines {
        match statement_cut(declaration.tokens(), line) {
            Some(cut) if body.contains(&cut.0.start) => cuts.push(cut),
            _ => return whole_body,
        }
    }
    cuts.sort_by_key(|(range, _)| (range.start, range.end));
    cuts.dedup_by(|next, kept| next.0.start < kept.0.end);
    cuts
}

/// Takes out the plain statement on `line`. If that declares a variable, only its value goes.
fn statement_cut(tokens: &[Token], line: u32) -> Option<(Range<usize>, String)> {
    let inside = tokens.iter().position(|token| token.line >= line && !token.is_any(&["{", "}"]))?;
    let mut start = tokens[..inside].iter().rposition(|token| token.is_any(&[";", "{", "}"]))? + 1;
    let mut length = None;
    while let Some(of_call) = macro_call_without_semicolon(&tokens[start..]) {
        if start + of_call > inside {
            length = Some(of_call);
            break;
        }
        start += of_call;
    }
    let length = length.or_else(|| tokens[start..].iter().position(|token| token.is(";")))?;
    let statement = &tokens[start..start + length];
    let steers =
        |token: &Token| token.is_any(&["if", "else", "for", "while", "do", "switch", "case", "default", "constexpr"]);
    if cxx::has_launch(statement)
        || statement.iter().any(steers)
        || statement.iter().map(Token::nesting).sum::<i32>() != 0
    {
        return None;
    }
    let end = statement.last()?.end();
    match statement.iter().position(|token| token.is_any(&["=", "("])).map(|at| &statement[..=at]) {
        Some([.., kind, name, equals]) if equals.is("=") && name.kind == Kind::Word && !kind.is(".") => {
            // A variable's own name has the right type, and is no constant that could pick a kernel.
            let value = if statement.iter().any(|token| token.is("auto")) { "at::Tensor()" } else { name.word()? };
            Some((equals.end()..end, value.into()))
        }
        _ => Some((statement[0].start..end, String::new())),
    }
}

/// The number of tokens in the call that `tokens` start with, if the next line begins another statement. A macro that
/// stands for a block is called so.
fn macro_call_without_semicolon(tokens: &[Token]) -> Option<usize> {
    let [name, open, ..] = tokens else { return None };
    if name.kind != Kind::Word || name.is_any(&["if", "for", "while", "switch"]) || !open.is("(") {
        return None;
    }
    let close = 1 + cxx::closing_bracket(&tokens[1..])?;
    let next = tokens.get(close + 1)?;
    let is_apart = next.line > tokens[close].line && (next.kind == Kind::Word || next.is("}"));
    is_apart.then_some(close + 1)
}

/// The same lines with no code on them. An `#if` or a `#define` among them may reach beyond them.
fn only_directives(text: &[u8]) -> String {
    let reaches = |token: &Token| token.kind == Kind::Directive && token.directive_name() != Some("pragma");
    let (mut kept, mut done) = (String::new(), 0);
    for directive in cxx::tokens(text).filter(reaches) {
        kept += &"\n".repeat(cxx::line_breaks(&text[done..directive.start]));
        kept += &String::from_utf8_lossy(directive.text);
        done = directive.end();
    }
    kept + &"\n".repeat(cxx::line_breaks(&text[done..]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_least_is_taken_out_and_lines_stay() {
        let source = "void f(\n) {\n  int n = bad(\n1);\n  bad();\n  k<<<bad, 1>>>();\n}\n__device__ void g() { bad(); } CUTLASS_GLOBAL void k() { bad(); }";
        for (line, expected) in [
            (4, source.replace(") {\n  int n = bad(\n1)", ") {throw 0;\n  int n =n\n")),
            (5, source.replace(") {\n", ") {throw 0;\n").replace("  bad();", "  ;")),
            (
                6,
                "void f(\n) {throw 0;\n\n\n\n\n}\n__device__ void g() { bad(); } CUTLASS_GLOBAL void k() { bad(); }"
                    .into(),
            ),
            (1, "\n\n\n\n\n\n\n__device__ void g() { bad(); } CUTLASS_GLOBAL void k() { bad(); }".into()),
            (8, source.into()),
        ] {
            let mut file = File {
                path: "/k.cu".into(),
                text: source.as_bytes().into(),
                hash: Default::default(),
                in_memory: false,
            };
            prune_file(&mut file, &[&Diagnostic::error("bad").at("/k.cu".as_ref(), Some(line))], true);
            assert_eq!(String::from_utf8(file.text.to_vec()).unwrap(), expected);
        }
    }
}
