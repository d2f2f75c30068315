//! Fitting new text into the lines of a source.

use super::cxx;

/// Where new text goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layout {
    /// It joins the lines that are there, so each of them keeps its number.
    SameLines,
    /// It gets lines of its own, as a person would write it.
    NewLines,
}

/// The line end that `text` uses.
pub fn line_end(text: &[u8]) -> &'static str {
    let first_line = text.split(|&byte| byte == b'\n').next().unwrap_or_default();
    if first_line.ends_with(b"\r") { "\r\n" } else { "\n" }
}

/// What comes before `offset` on its line, if that is only space.
pub fn indent_before(text: &[u8], offset: usize) -> Option<&str> {
    let before = text[..offset].rsplit(|&byte| byte == b'\n').next()?;
    if before.trim_ascii().is_empty() { str::from_utf8(before).ok() } else { None }
}

fn indent_of_line(text: &[u8], offset: usize) -> Option<&str> {
    let before = text[..offset].rsplit(|&byte| byte == b'\n').next()?;
    indent_before(text, offset - before.trim_ascii_start().len())
}

/// Whether only space and comments follow `offset` on its line.
pub fn ends_line(text: &[u8], offset: usize) -> bool {
    cxx::tokens(&text[offset..]).next().is_none_or(|next| next.line > 1)
}

/// The offset and the text that put `statement` after the brace or the `;` that ends at `start`.
pub fn new_statement(text: &[u8], start: usize, statement: &str, layout: Layout) -> (usize, String) {
    let mut code = cxx::tokens(&text[start..]).filter(|token| token.kind != cxx::Kind::Directive);
    let indent = match code.next() {
        Some(next) if next.is("}") => indent_of_line(text, start),
        Some(next) => indent_before(text, start + next.start),
        None => None,
    };
    let rest_of_line = text[start..].split_inclusive(|&byte| byte == b'\n').next().unwrap_or_default();
    let is_line_free = rest_of_line.trim_ascii().is_empty() || rest_of_line.trim_ascii().starts_with(b"//");
    match indent {
        Some(indent) if layout == Layout::NewLines && is_line_free => {
            (start + rest_of_line.len(), format!("{indent}{statement}{}", line_end(text)))
        }
        _ => (start, format!(" {statement}")),
    }
}
