//! The headers that a source includes, or asks about.
//!
//! A library's headers run to many megabytes, so tokens are read only where a search finds the word that matters.

use std::ops::Range;

use memchr::memmem;

use super::token::{self, Kind, tokens};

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

/// The headers that `#include` names. Those inside a block comment are listed too.
pub fn includes(text: &[u8]) -> Vec<Include> {
    const WORD: &str = "include";
    let mut found = Vec::new();
    for at in memmem::find_iter(text, WORD) {
        let word_end = at + WORD.len();
        if is_directive_name(text, at) && !text.get(word_end).copied().is_some_and(token::in_word) {
            let gap = text[word_end..].iter().take_while(|byte| is_blank(byte)).count();
            found.extend(header_at(text, word_end + gap));
        }
    }
    found
}

/// The headers that `__has_include` and `__has_include_next` are asked about. Those in comments are listed too.
pub fn probed_headers(text: &[u8]) -> Vec<Include> {
    const OPERATORS: [&str; 4] = ["__has_include", "__has_include_next", "__has_include__", "__has_include_next__"];
    let mut found = Vec::new();
    for at in memmem::find_iter(text, OPERATORS[0]) {
        let call: Vec<_> = tokens(&text[at..]).take(3).collect();
        if let [operator, open, header] = call[..]
            && operator.is_any(&OPERATORS)
            && open.is("(")
        {
            found.extend(header_at(text, at + header.start));
        }
    }
    found
}

fn is_blank(byte: &u8) -> bool {
    matches!(byte, b' ' | b'\t')
}

/// Whether only a `#` stands before `at` on its line.
fn is_directive_name(text: &[u8], at: usize) -> bool {
    let mut before = text[..at].iter().rev().filter(|byte| !is_blank(byte));
    before.next() == Some(&b'#') && matches!(before.next(), None | Some(b'\n'))
}

/// The header or macro that starts at `start`. A header's name is no string: it has neither escapes nor comments.
fn header_at(text: &[u8], start: usize) -> Option<Include> {
    let rest = &text[start..];
    let length = match *rest.first()? {
        open @ (b'"' | b'<') => {
            let close = if open == b'<' { b'>' } else { open };
            let name_length = memchr::memchr2(close, b'\n', &rest[1..])?;
            if name_length == 0 || rest[name_length + 1] != close {
                return None;
            }
            name_length + 2
        }
        b'A'..=b'Z' | b'a'..=b'z' | b'_' => tokens(rest).next()?.text.len(),
        _ => return None,
    };
    Some(Include::read(text, start..start + length))
}

/// The start of the line after the last `#include` before the first kernel, outside of every `#if` and bracket.
pub fn end_of_headers(text: &[u8]) -> Option<usize> {
    let (mut open_conditions, mut open_brackets) = (0, 0);
    let mut has_new_include = false;
    let mut end = None;
    for token in tokens(text).take_while(|token| !token.is_kernel_mark()) {
        open_brackets += token.nesting();
        if token.kind != Kind::Directive {
            continue;
        }
        match token.directive_name() {
            Some("if" | "ifdef" | "ifndef") => open_conditions += 1,
            Some("endif") => open_conditions -= 1,
            Some("include") => has_new_include = true,
            _ => {}
        }
        if open_conditions == 0 && has_new_include {
            has_new_include = false;
            if open_brackets == 0 && token.end() < text.len() {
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
