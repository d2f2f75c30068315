//! Turns the logs of NVRTC, nvcc, libNVVM, ptxas and the linkers into diagnostics and spill counts.

use std::collections::HashMap;
use std::sync::LazyLock;

use regex::Regex;

use super::kernel::Spills;
use super::names;
use crate::support::diagnostic::{Diagnostic, Severity};

/// More than anyone reads; a macro blow-up can produce thousands.
const MAX_DIAGNOSTICS: usize = 200;
const MAX_CONTEXT: usize = 12;
const MAX_LINE: usize = 2000;

fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("the patterns in this file are valid")
}

/// `file(12): error #20-D: text` from the CUDA front end, `file:12:5: error: text` from the host's preprocessor,
/// and `file (12, 5): parse text` from libNVVM.
static PLACED: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"^(?<file>\S.*?)(?:\((?<line>[0-9]+)\)|:(?<line2>[0-9]+)(?::[0-9]+)?| \((?<line3>[0-9]+), [0-9]+\)): ",
        r"(?<kind>(?:catastrophic |fatal |internal )?[Ee]rror|[Ww]arning|note|remark|parse)",
        r"(?: #(?<code>[0-9]+)(?:-D)?)?:? (?<text>.*)"
    ))
});

/// `ptxas file, line 12; error : text`, `ptxas warning : text`, `nvrtc: error: text` and the like.
static UNPLACED: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"^(?:ptxas (?<file>.*), line (?<line>[0-9]+); |[A-Za-z0-9_+<>. -]+?:? +)??",
        r"(?<kind>(?:[Cc]atastrophic |fatal |[Ii]nternal )?[Ee]rror|ERROR|fatal|[Ww]arning|info)",
        r"(?: #?[0-9A-Za-z_-]+)? *: +(?:\((?<code>C[0-9]+)\) )?(?<text>.*)"
    ))
});

pub fn diagnostics(log: &str) -> Vec<Diagnostic> {
    let mut found: Vec<Diagnostic> = Vec::new();
    // An indented line belongs to the message above it, unless that was left out.
    let mut takes_context = false;
    for line in log.lines() {
        let line = crate::support::text::clip(line.trim_end(), MAX_LINE);
        if line.starts_with([' ', '\t']) {
            if let Some(last) = found.last_mut()
                && takes_context
                && last.context.len() < MAX_CONTEXT
            {
                last.context.push(line.into());
            }
        } else if !line.is_empty() {
            takes_context = false;
            if let Some(next) = diagnostic(&line)
                && (found.len() < MAX_DIAGNOSTICS || next.is_error())
            {
                found.push(next);
                takes_context = true;
            }
        }
        if found.len() >= 2 * MAX_DIAGNOSTICS {
            break;
        }
    }
    found.dedup();
    found
}

fn diagnostic(line: &str) -> Option<Diagnostic> {
    // Most lines of a clean build are ptxas's figures, and compiling the patterns costs more than reading those.
    let is_info = line.split(':').next().is_some_and(|head| head.trim_end().ends_with("info"));
    if is_info && !line.contains("(C") {
        return None;
    }
    let parts = PLACED.captures(line).or_else(|| UNPLACED.captures(line))?;
    let part = |name| parts.name(name).map(|m| m.as_str());
    let text = part("text")?;
    let severity = match part("kind")? {
        "warning" | "Warning" => Severity::Warning,
        // ptxas files a real loss of speed under "info".
        "info" if text.contains("Performance Loss") => Severity::Warning,
        "info" | "note" | "remark" => Severity::Note,
        _ => Severity::Error,
    };
    // ptxas and nvJitLink close their errors with the name of the step that failed.
    if text == "finish"
        || ["Ptx assembly aborted due to errors", "JIT the PTX ("].iter().any(|step| text.starts_with(step))
    {
        return None;
    }
    Some(Diagnostic {
        file: part("file").map(str::to_owned),
        line: part("line").or(part("line2")).or(part("line3")).and_then(|line| line.parse().ok()),
        code: part("code").map(str::to_owned),
        kernel: named_function(text).map(names::demangle),
        ..Diagnostic::new(severity, text)
    })
}

/// Whether the source itself refused to be compiled, by a failed `static_assert` or an `#error`.
pub fn is_assertion(diagnostic: &Diagnostic) -> bool {
    diagnostic.is_error() && ["static assert", "#error"].iter().any(|sign| diagnostic.message.contains(sign))
}

/// The `f` of `... function 'f' ...` or `... entry 'f' ...`.
fn named_function(text: &str) -> Option<&str> {
    let (_, rest) = text.split_once("function '").or_else(|| text.split_once("entry '"))?;
    rest.split('\'').next()
}

/// The spills of each function that `ptxas -v` reports on, without those of its callees, by its symbol.
///
/// A function that is listed after a kernel is either that kernel's own copy, whose symbol is `$kernel$function`, or
/// compiled by itself and unrelated to it. The log does not tell which, so it is entered under both names.
pub fn spills(log: &str) -> HashMap<String, Spills> {
    let mut by_symbol = HashMap::new();
    let mut kernel = "";
    for (line, next) in log.lines().zip(log.lines().skip(1)) {
        if line.contains("Compiling entry function") {
            kernel = named_function(line).unwrap_or_default();
        } else if let Some((_, function)) = line.split_once("Function properties for ")
            && let Some(spills) = spills_on(next)
        {
            by_symbol.insert(format!("${kernel}${}", function.trim()), spills);
            by_symbol.insert(function.trim().to_owned(), spills);
        }
    }
    by_symbol
}

/// Reads `8 bytes stack frame, 4 bytes spill stores, 8 bytes spill loads`.
fn spills_on(line: &str) -> Option<Spills> {
    let figure = |label| line.split(',').find_map(|part| part.trim().strip_suffix(label)?.parse().ok());
    Some(Spills { stores: figure(" bytes spill stores")?, loads: figure(" bytes spill loads")? })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn summary(log: &str) -> Vec<String> {
        diagnostics(log).iter().map(ToString::to_string).collect()
    }

    #[test]
    fn each_tool_s_form_is_read() {
        for (log, expected) in [
            (
                "/a (b)/k.cu(7): error: identifier \"x\" is undefined",
                "/a (b)/k.cu:7: error: identifier \"x\" is undefined",
            ),
            ("/k.cu(2): warning #177-D: unused", "/k.cu:2: warning[177]: unused"),
            ("/k.cu(1): catastrophic error: cannot open \"a.h\"", "/k.cu:1: error: cannot open \"a.h\""),
            ("/k.cu:3:10: fatal error: a.h: No such file", "/k.cu:3: error: a.h: No such file"),
            ("/k.ll (9, 3): parse expected type", "/k.ll:9: error: expected type"),
            ("ptxas k.ptx, line 26; error   : Unknown symbol 'y'", "k.ptx:26: error: Unknown symbol 'y'"),
            ("ptxas fatal   : Unresolved extern function 'f'", "error: Unresolved extern function 'f'"),
            ("nvrtc: error: unrecognized option -x found", "error: unrecognized option -x found"),
            ("nvlink error   : Undefined reference to 'g'", "error: Undefined reference to 'g'"),
            ("ptxas info    : (C7508) Potential Performance Loss: x", "warning[C7508]: Potential Performance Loss: x"),
        ] {
            assert_eq!(summary(log), [expected]);
        }
    }

    #[test]
    fn a_failed_assertion_is_told_from_other_errors() {
        for (log, expected) in [
            ("/k.cu(3): error: static assertion failed with \"too wide\"", true),
            ("/k.cu(3): catastrophic error: #error directive: define N", true),
            ("/k.cu:3:2: error: #error define N", true),
            ("/k.cu(3): error: identifier \"N\" is undefined", false),
        ] {
            assert_eq!(is_assertion(&diagnostics(log)[0]), expected, "{log}");
        }
    }

    #[test]
    fn figures_are_not_messages_and_each_function_has_its_own_spills() {
        let log = "ptxas info    : Compiling entry function 'k' for 'sm_90'\n\
                   ptxas info    : Function properties for k\n    8 bytes stack frame, 4 bytes spill stores, 8 bytes spill loads\n\
                   ptxas info    : Function properties for f\n    0 bytes stack frame, 16 bytes spill stores, 0 bytes spill loads\n";
        assert_eq!(diagnostics(log), []);
        assert_eq!(spills(log)["k"], Spills { stores: 4, loads: 8 });
        assert_eq!([spills(log)["f"], spills(log)["$k$f"]], [Spills { stores: 16, loads: 0 }; 2]);
    }

    proptest::proptest! {
        #![proptest_config(crate::seeded())]
        #[test]
        fn an_error_is_found_among_any_other_lines(noise in "((ptxas|k.cu|[():;,# ]|error|line|9{1,12}|bytes spill loads|\\PC){0,9}\n){0,6}") {
            let log = format!("{noise}/k.cu(7): error: found\n{noise}");
            proptest::prop_assert!(summary(&log).contains(&"/k.cu:7: error: found".to_owned()));
            proptest::prop_assert!(spills(&log).is_empty());
        }
    }
}
