//! The headers that a source includes, or asks about.

use std::ops::Range;
use std::sync::LazyLock;

use regex::bytes::Regex;

use super::token::{Kind, tokens};

/// A pattern and not the tokens, since a library's headers run to many megabytes.
static INCLUDE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?m-u)^[ \t]*#[ \t]*include[ \t]*(?:"[^"\n]+"|<[^>\n]+>|[ \t][A-Za-z_][A-Za-z0-9_]*)"#)
        .expect("it is valid")
});

static PROBE: LazyLock<Regex> = LazyLock::new(|| {
    let gap = r"(?:\s|\\\r?\n|/\*(?s:.*?)\*/)*";
    let header = r#""[^"\n]+"|<[^>\n]+>|[A-Za-z_][A-Za-z0-9_]*"#;
    Regex::new(&format!(r"(?-u)__has_include(?:_next)?(?:__)?{gap}\({gap}({header})")).expect("it is valid")
});

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Include {
    /// The header, or the macro that stands for it.
    pub name: String,
    /// `"` or `<`, or nothing for a macro.
    pub delimiter: Option<char>,
    /// The name with its delimiters.
    pub span: Range<usize>,
}

impl Include {
    /// Reads `"name"`, `<name>` or `MACRO`.
    pub fn read(text: &[u8], span: Range<usize>) -> Self {
        let written = String::from_utf8_lossy(&text[span.clone()]);
        let delimiter = written.chars().next().filter(|first| matches!(first, '"' | '<'));
        Self { name: written.trim_matches(['"', '<', '>']).into(), delimiter, span }
    }

    /// Whether it is looked for beside the including file first.
    pub fn is_quoted(&self) -> bool {
        self.delimiter == Some('"')
    }
}

/// Those inside a block comment are listed too.
pub fn includes(text: &[u8]) -> Vec<Include> {
    if !mentions(text, b"include") {
        return vec![];
    }
    let read = |line: regex::bytes::Match| {
        let rest = line.as_bytes().trim_ascii_start()[1..].trim_ascii_start()["include".len()..].trim_ascii_start();
        Include::read(text, line.end() - rest.len()..line.end())
    };
    INCLUDE.find_iter(text).map(read).collect()
}

/// The headers that `__has_include` and `__has_include_next` are asked about. Those in comments are listed too.
pub fn probed_headers(text: &[u8]) -> Vec<Include> {
    if !mentions(text, b"__has_include") {
        return vec![];
    }
    let headers = PROBE.captures_iter(text).filter_map(|probe| probe.get(1));
    headers.map(|header| Include::read(text, header.range())).collect()
}

/// This spares compiling a pattern, which would be a good part of a small kernel's whole build.
fn mentions<const N: usize>(text: &[u8], word: &[u8; N]) -> bool {
    text.array_windows().any(|window| window == word)
}

/// The start of the line after the last `#include` before the first kernel, outside of every `#if` and bracket.
pub fn end_of_headers(text: &[u8]) -> Option<usize> {
    let (mut conditions, mut brackets, mut included, mut end) = (0, 0, false, None);
    for token in tokens(text).take_while(|token| !token.is("__global__")) {
        brackets += token.nesting();
        if token.kind == Kind::Directive {
            match token.parts().first().and_then(|name| name.word()) {
                Some("if" | "ifdef" | "ifndef") => conditions += 1,
                Some("endif") => conditions -= 1,
                Some("include") => included = true,
                _ => {}
            }
            if conditions == 0 && std::mem::take(&mut included) && brackets == 0 && token.end() < text.len() {
                end = Some(token.end() + 1);
            }
        }
    }
    end
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_form_is_read_and_the_headers_end_outside_a_condition() {
        let head = "#include<a.h>\r\n#if X\n # include \"b c.h\" // d\n#include WHICH\n#endif\n";
        let text = format!("{head}#define N 1\n// #include <e>\n__global__ void k() {{}}\n#include_next <f>\n");
        let found: Vec<_> = includes(text.as_bytes()).into_iter().map(|i| (i.name, i.delimiter)).collect();
        assert_eq!(found, [("a.h".into(), Some('<')), ("b c.h".into(), Some('"')), ("WHICH".into(), None)]);
        assert_eq!(end_of_headers(text.as_bytes()), Some(head.len()));
    }

    #[test]
    fn a_probe_names_its_header_and_a_test_for_the_operator_names_none() {
        let text = "#if defined(__has_include) && __has_include(\"a.h\") && N > 1\n#ifdef __has_include\n#include <no.h>\n\
                    #elif __has_include_next ( /* or */ \\\n <b/c.h> ) || __has_include(WHICH)\n";
        let found: Vec<_> = probed_headers(text.as_bytes()).into_iter().map(|i| (i.name, i.delimiter)).collect();
        assert_eq!(found, [("a.h".into(), Some('"')), ("b/c.h".into(), Some('<')), ("WHICH".into(), None)]);
    }
}
