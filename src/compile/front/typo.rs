//! Telling a typo, which nvcc would refuse too, from code that only NVRTC refuses. In doubt it is no typo.

use std::path::Path;

use super::advice;
use crate::compile::{FrontEnd, VariantSpec};
use crate::source::cxx::{self, Declaration};
use crate::support::diagnostic::{Diagnostic, Error};
use crate::support::files;

/// Names that start so are built into nvcc or gcc, or stand in gcc's own headers.
const BUILT_IN: &[&str] = &[
    "__builtin",
    "__atomic",
    "__sync_",
    "__int128",
    "__uint128",
    "__float",
    "__fp16",
    "__bf16",
    "__is_",
    "__has_",
    "__nv",
    "__const",
    "__asm",
    "__null",
    "__gnu",
    "__signed",
    "__typeof",
    "__decltype",
    "__volatile",
    "__inline",
    "__restrict",
    "__attribute",
    "__alignof",
    "__complex",
    "__real",
    "__imag",
    "__auto_type",
    "__underlying_type",
    "__integer_pack",
    "__make_integer",
    "__type_pack",
    "typeof",
    "va_",
    "max_align_t",
    "FLT",
    "DBL",
    "LDBL",
    "DECIMAL_DIG",
    "LONG_LONG_",
    "ULONG_LONG_",
];
/// These headers of the C library, and what is in its folders `bits` and `sys`, hold all that CUDA's runtime header or
/// a standard header with a stand-in can bring in.
const C_HEADERS: &[&str] = &[
    "stdlib",
    "alloca",
    "assert",
    "ctype",
    "endian",
    "errno",
    "features",
    "inttypes",
    "limits",
    "locale",
    "math",
    "pthread",
    "sched",
    "stdint",
    "stdio",
    "string",
    "strings",
    "time",
    "wchar",
    "linux/limits",
    "asm-generic/errno",
    "asm-generic/errno-base",
];
/// These stand for the floating-point types in the names of the C library's math functions, as in `sqrtl` or `f32addf64`.
const TYPE_LETTERS: [&str; 9] = ["", "f", "d", "l", "f32", "f32x", "f64", "f64x", "f128"];
const SYSTEM_INCLUDE: &str = "/usr/include";

/// Whether NVRTC's `error` starts with a mistake in the user's own text.
pub fn is_typo(spec: &VariantSpec, error: &Error) -> bool {
    if lacks_closing_brace(error) {
        return true;
    }
    let Some(first) = error.first() else { return false };
    let Ok(tree) = spec.tree(FrontEnd::Nvrtc) else { return false };
    if !tree.own_files().any(|file| first.path().as_ref() == Some(&file.path)) {
        return false;
    }
    let Some(name) = advice::undefined_name(&first.message) else { return lacks_punctuation(first) };
    let uses_std = |text: &[u8]| memchr::memmem::find(text, b"using namespace std").is_some();
    !tree.own_files().any(|file| uses_std(&file.text)) && !nvcc_may_know(name, spec)
}

/// Whether the file ends inside a block, and nothing else is wrong. A function that follows the open one then stands
/// inside it, where NVRTC expects a `;` in place of its body.
fn lacks_closing_brace(error: &Error) -> bool {
    let errors: Vec<_> = error.diagnostics.iter().filter(|diagnostic| diagnostic.is_error()).collect();
    let Some((last, earlier)) = errors.split_last() else { return false };
    let is_nested_function = |error: &&Diagnostic| {
        error.message == "expected a \";\"" && split_at_caret(error).is_some_and(|(_, met)| met.starts_with('{'))
    };
    last.message == "expected a \"}\"" && last.line.is_none() && earlier.iter().all(is_nested_function)
}

/// Gives the quoted line of `error` before its caret, and from there on.
fn split_at_caret(error: &Diagnostic) -> Option<(&str, &str)> {
    let [line, caret, ..] = &error.context[..] else { return None };
    line.split_at_checked(caret.find('^')?)
}

/// Whether a `;` or a bracket is missing. An unknown macro draws the same messages, but in the middle of a line.
fn lacks_punctuation(error: &Diagnostic) -> bool {
    if !["\";\"", "\")\"", "\"]\""].iter().any(|mark| error.message.strip_prefix("expected a ") == Some(mark)) {
        return false;
    }
    let Some((before, met)) = split_at_caret(error) else { return false };
    let word = met.split(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap_or_default();
    let may_be_macro = is_reserved(word) || word.starts_with(char::is_uppercase);
    met.starts_with([';', '}']) || (before.trim().is_empty() && !may_be_macro)
}

/// Whether it is spelt as a compiler's own macros are, such as `__GNUC__`, `_LP64` and `__ATOMIC_RELAXED`.
fn is_reserved(name: &str) -> bool {
    name.ends_with("__") || (name.starts_with('_') && name.trim_start_matches('_').starts_with(char::is_uppercase))
}

fn nvcc_may_know(name: &str, spec: &VariantSpec) -> bool {
    if is_reserved(name) || BUILT_IN.iter().any(|start| name.starts_with(start)) {
        return true;
    }
    let system = Path::new(SYSTEM_INCLUDE);
    let mut headers: Vec<_> = C_HEADERS.iter().map(|name| system.join(name).with_extension("h")).collect();
    if !headers[0].is_file() {
        return true;
    }
    for home in [system.into(), system.join(format!("{}-linux-gnu", std::env::consts::ARCH))] {
        headers.extend(["bits", "bits/types", "sys"].iter().flat_map(|folder| files::children(&home.join(folder))));
    }
    for home in &spec.toolchain.include {
        headers.extend([files::children(home), files::children(&home.join("crt"))].concat());
    }
    headers.iter().any(|path| {
        let Ok(text) = files::read(path) else { return false };
        let lists_math = path.file_name().is_some_and(|file| file.as_encoded_bytes().starts_with(b"mathcalls"));
        declares(&text, name) || (lists_math && pastes_together(&text, name))
    })
}

/// Whether `name` is made of a function in this list, which glibc's macros declare once for each type.
fn pastes_together(list: &[u8], name: &str) -> bool {
    let name = name.trim_start_matches('_').trim_end_matches("_r");
    let mut stems = Vec::new();
    for rest in TYPE_LETTERS.iter().filter_map(|result| name.strip_prefix(result)) {
        stems.extend(TYPE_LETTERS.iter().filter_map(|argument| rest.strip_suffix(argument)));
    }
    let is_listed = |word: &[u8]| stems.iter().any(|stem| word.strip_prefix(b"__").unwrap_or(word) == stem.as_bytes());
    let tokens: Vec<_> = cxx::tokens(list).collect();
    tokens.windows(2).any(|two| two[0].is_any(&["(", ","]) && is_listed(two[1].text))
}

/// Whether a header has `name` as a macro, a constant, a type or a function, and not just as a parameter or a local.
fn declares(text: &[u8], name: &str) -> bool {
    if !cxx::mentions(text, name) {
        return false;
    }
    let is_defined_by = |token: &cxx::Token| {
        token.directive_name() == Some("define") && token.parts().get(1).is_some_and(|defined| defined.is(name))
    };
    cxx::tokens(text).any(|token| is_defined_by(&token))
        || cxx::declarations(text).iter().any(|declaration| introduces(declaration, name))
}

fn introduces(declaration: &Declaration, name: &str) -> bool {
    let tokens = declaration.tokens();
    // The name of a pointer to a function stands in parentheses, and an enumerator in braces.
    let may_be_nested = declaration.body().is_none() && tokens.iter().any(|token| token.is_any(&["typedef", "enum"]));
    let mut depth = 0;
    for token in tokens {
        depth += token.nesting();
        if token.is(name) && (depth == 0 || may_be_nested) {
            return true;
        }
    }
    false
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_header_declares_its_macros_types_and_constants_and_not_its_parameters() {
        let header = b"#define LIMIT(idx) (idx)\n#  define OTHER 1\nextern \"C\" { typedef void (*callback)(int);\n\
                       enum mode { quick }; struct dim { int row; }; int run(int tid) { int local; } } // remark";
        for name in ["LIMIT", "OTHER", "callback", "mode", "quick", "dim", "run"] {
            assert!(declares(header, name), "{name}");
        }
        for name in ["idx", "row", "tid", "local", "remark"] {
            assert!(!declares(header, name), "{name}");
        }
    }
}
