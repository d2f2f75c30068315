//! Cuts a PTX file into statements, and groups those into variables and functions.

use std::collections::HashMap;
use std::sync::Arc;

use crate::asm::listing;

/// Directives that end with their line, not with a semicolon.
const UNTERMINATED: [&str; 5] = [".loc", ".file", ".version", ".target", ".address_size"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Piece<'a> {
    Statement(&'a str),
    Label(&'a str),
    Open,
    Close,
}

/// A variable, or a function with its body. Each piece comes with its line number.
pub struct Item<'a> {
    pub line: u32,
    pub head: &'a str,
    pub body: Vec<(u32, Piece<'a>)>,
}

#[derive(Default)]
pub struct Module<'a> {
    pub items: HashMap<&'a str, Item<'a>>,
    /// The target, and whatever else holds for the whole file.
    pub directives: Vec<(u32, &'a str)>,
    pub files: HashMap<u32, Arc<str>>,
}

impl<'a> Module<'a> {
    /// `text` must be without comments.
    pub fn read(text: &'a str) -> Self {
        let mut module = Self::default();
        let (mut depth, mut function) = (0_u32, None);
        for (line, piece) in pieces(text) {
            depth += u32::from(piece == Piece::Open);
            match piece {
                Piece::Statement(head) if head.starts_with(".file") => module.files.extend(file(head)),
                Piece::Statement(head) if depth == 0 => match (head.split_ascii_whitespace().next(), declared(head)) {
                    (Some(".section"), _) => function = None,
                    (Some(".version" | ".loc"), _) => {}
                    (_, Some(name)) => {
                        // A prototype may stand before or after the definition.
                        if module.items.get(name).is_none_or(|item| item.body.is_empty()) {
                            module.items.insert(name, Item { line, head, body: Vec::new() });
                        }
                        function = Some(name);
                    }
                    _ => module.directives.push((line, head)),
                },
                _ => {
                    if let Some(item) = function.and_then(|name| module.items.get_mut(name)) {
                        item.body.push((line, piece));
                    }
                }
            }
            depth = depth.saturating_sub(u32::from(piece == Piece::Close));
        }
        module
    }
}

pub fn is_function(head: &str) -> bool {
    head.split(|c: char| c.is_ascii_whitespace() || c == '(').take(3).any(|word| word == ".entry" || word == ".func")
}

/// The name that a statement declares: its first identifier outside parentheses.
pub fn declared(head: &str) -> Option<&str> {
    let first = head.split_ascii_whitespace().next()?;
    let declares = [".visible", ".extern", ".weak", ".common", ".global", ".const", ".shared", ".local", ".param"];
    let outside = |at: usize| head[..at].matches('(').count() == head[..at].matches(')').count();
    let name = listing::words(head, 0..head.len()).find(|word| outside(word.start))?;
    (declares.contains(&first) || is_function(head)).then(|| &head[name])
}

/// The number and path of `.file 1 "path"`.
fn file(directive: &str) -> Option<(u32, Arc<str>)> {
    let mut parts = directive.strip_prefix(".file")?.split('"');
    let number = parts.next()?.trim().parse().ok()?;
    // Bytes outside ASCII are written as octal escapes.
    let (mut rest, mut path) = (parts.next()?.as_bytes(), Vec::new());
    while let Some((byte, length)) = match *rest {
        [b'\\', a @ b'0'..=b'3', b @ b'0'..=b'7', c @ b'0'..=b'7', ..] => {
            Some(((a & 7) << 6 | (b & 7) << 3 | c & 7, 4))
        }
        [b'\\', byte, ..] => Some((byte, 2)),
        [byte, ..] => Some((byte, 1)),
        [] => None,
    } {
        path.push(byte);
        rest = &rest[length..];
    }
    Some((number, String::from_utf8_lossy(&path).into()))
}

/// `text` without its comments, and with every line where it was.
pub fn without_comments(text: &str) -> String {
    let mut out = String::with_capacity(text.len());
    let mut rest = text;
    while let Some(at) = rest.bytes().position(|byte| byte == b'/' || byte == b'"') {
        out.push_str(&rest[..at]);
        rest = &rest[at..];
        let length = if rest.starts_with("//") {
            rest.find('\n').unwrap_or(rest.len())
        } else if let Some(comment) = rest.strip_prefix("/*") {
            let length = comment.find("*/").map_or(rest.len(), |end| end + 4);
            out.extend(rest[..length].matches('\n').chain([" "]));
            length
        } else {
            let length = if rest.starts_with('"') { string_length(rest) } else { 1 };
            out.push_str(&rest[..length]);
            length
        };
        rest = &rest[length..];
    }
    out + rest
}

/// Of the string that opens `text`, with its quotes. One that is never closed ends with its line.
fn string_length(text: &str) -> usize {
    text[1..].find(['"', '\n']).map_or(text.len(), |end| end + 2)
}

fn pieces(text: &str) -> impl Iterator<Item = (u32, Piece<'_>)> {
    let (mut rest, mut line, mut counted) = (text, 1, 0);
    std::iter::from_fn(move || {
        rest = rest.trim_start_matches(|c: char| c.is_whitespace() || c == ';');
        let start = text.len() - rest.len();
        line += text[counted..start].bytes().filter(|&byte| byte == b'\n').count() as u32;
        counted = start;
        let (piece, length) = match rest.bytes().next()? {
            b'{' => (Piece::Open, 1),
            b'}' => (Piece::Close, 1),
            _ => statement(rest),
        };
        rest = &rest[length..];
        Some((line, piece))
    })
}

/// The statement or label that opens `text`, and its length.
fn statement(text: &str) -> (Piece<'_>, usize) {
    let (first, after) =
        text.split_at(text.find(|c: char| c.is_whitespace() || ":;{}".contains(c)).unwrap_or(text.len()));
    let after = after.trim_start_matches([' ', '\t']);
    if after.starts_with(':') && !after.starts_with("::") {
        return (Piece::Label(first), text.len() - after.len() + 1);
    }
    let (mut at, mut depth) = (0, 0);
    while let Some(&byte) = text.as_bytes().get(at) {
        match byte {
            b';' => break,
            b'\n' if UNTERMINATED.contains(&first) => break,
            b'{' if first == ".section" || first.starts_with('.') && is_function(&text[..at]) => break,
            b'}' if depth == 0 => break,
            b'{' => depth += 1,
            b'}' => depth -= 1,
            b'"' => at += string_length(&text[at..]) - 1,
            _ => {}
        }
        at += 1;
    }
    (Piece::Statement(text[..at].trim_end()), at)
}
