//! Cuts PTX into statements, and a statement into tokens. It reads no further than it is asked to.

use crate::asm::listing::Span;

/// These directives end with their line, not with a semicolon.
const UNTERMINATED: [&str; 5] = [".loc", ".file", ".version", ".target", ".address_size"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Piece<'a> {
    /// An instruction or a directive, with any comments inside it and without its semicolon.
    Statement(&'a str),
    Label(&'a str),
    Open,
    Close,
}

/// The pieces of a text, each with the bytes that it takes up.
#[derive(Clone)]
pub struct Pieces<'a> {
    text: &'a str,
    at: usize,
}

pub fn pieces(text: &str) -> Pieces<'_> {
    Pieces { text, at: 0 }
}

/// The instructions and directives of `text`, at any depth.
pub fn statements(text: &str) -> impl Iterator<Item = &str> {
    pieces(text).filter_map(|(_, piece)| match piece {
        Piece::Statement(statement) => Some(statement),
        _ => None,
    })
}

impl<'a> Iterator for Pieces<'a> {
    type Item = (Span, Piece<'a>);

    fn next(&mut self) -> Option<Self::Item> {
        let mut rest = skip_blanks(&self.text[self.at..]);
        while let Some(after) = rest.strip_prefix(';') {
            rest = skip_blanks(after);
        }
        let (piece, length) = match rest.bytes().next()? {
            b'{' => (Piece::Open, 1),
            b'}' => (Piece::Close, 1),
            _ => statement_or_label(rest),
        };
        let start = self.text.len() - rest.len();
        self.at = start + length;
        Some((start..self.at, piece))
    }
}

impl Pieces<'_> {
    /// Passes over the block that has just been opened, and gives its end. This is much faster than reading it.
    pub fn skip_block(&mut self) -> usize {
        let bytes = self.text.as_bytes();
        let mut depth = 1;
        while depth > 0 {
            let Some(gap) = bytes[self.at..].iter().position(|byte| matches!(byte, b'{' | b'}' | b'/' | b'"')) else {
                self.at = bytes.len();
                break;
            };
            self.at += gap;
            match bytes[self.at] {
                b'{' => depth += 1,
                b'}' => depth -= 1,
                _ => {}
            }
            self.at += comment_or_string_length(&self.text[self.at..]).unwrap_or(1);
        }
        self.at
    }
}

/// The statement or label that opens `text`, and its length with its semicolon or colon.
fn statement_or_label(text: &str) -> (Piece<'_>, usize) {
    let first_end = text.find(|c: char| c.is_whitespace() || matches!(c, ':' | ';' | '{' | '}')).unwrap_or(text.len());
    let (first, after) = text.split_at(first_end);
    let after = after.trim_start_matches([' ', '\t']);
    if after.starts_with(':') && !after.starts_with("::") {
        return (Piece::Label(first), text.len() - after.len() + 1);
    }
    let ends_with_line = UNTERMINATED.contains(&first);
    let (mut at, mut depth) = (0, 0);
    while let Some(&byte) = text.as_bytes().get(at) {
        match byte {
            b';' => return (Piece::Statement(text[..at].trim_end()), at + 1),
            b'\n' if ends_with_line => break,
            // Any other brace opens a vector operand or an initialiser.
            b'{' if first == ".section" || (first.starts_with('.') && is_function(&text[..at])) => break,
            b'}' if depth == 0 => break,
            b'{' => depth += 1,
            b'}' => depth -= 1,
            b'/' | b'"' => at += comment_or_string_length(&text[at..]).unwrap_or(1) - 1,
            _ => {}
        }
        at += 1;
    }
    (Piece::Statement(text[..at].trim_end()), at)
}

/// The names, numbers, strings, dotted words and single marks of a statement: `ld`, `.global`, `[`, `%rd1`, `]`.
pub fn tokens(statement: &str) -> impl Iterator<Item = &str> {
    let mut rest = statement;
    std::iter::from_fn(move || {
        rest = skip_blanks(rest);
        let length_of = |goes_on: fn(char) -> bool| rest[1..].find(|c| !goes_on(c)).map_or(rest.len(), |n| n + 1);
        let length = match rest.chars().next()? {
            '"' => string_length(rest),
            '0'..='9' => length_of(|c| in_name(c) || c == '.'),
            first if first == '.' || in_name(first) => length_of(in_name),
            mark => mark.len_utf8(),
        };
        let (token, after) = rest.split_at(length);
        rest = after;
        Some(token)
    })
}

pub fn in_name(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '_' | '$' | '%')
}

pub fn is_name(token: &str) -> bool {
    token.starts_with(|c: char| in_name(c) && !c.is_ascii_digit())
}

/// Whether `name` is in `text` by itself, even if only in a comment. This is much faster than reading the tokens.
pub fn mentions(text: &str, name: &str) -> bool {
    let is_whole = |at: usize| !text[..at].ends_with(in_name) && !text[at + name.len()..].starts_with(in_name);
    memchr::memmem::find_iter(text.as_bytes(), name).any(is_whole)
}

/// A statement's first token, such as `.loc`.
pub fn keyword(statement: &str) -> &str {
    tokens(statement).next().unwrap_or_default()
}

pub fn is_function(statement: &str) -> bool {
    tokens(statement).take(3).any(|token| token == ".entry" || token == ".func")
}

/// The variable or function that a statement declares, which is its first name outside parentheses.
pub fn declared_name(statement: &str) -> Option<&str> {
    const DECLARING: [&str; 11] = [
        ".visible", ".extern", ".weak", ".common", ".entry", ".func", ".global", ".const", ".shared", ".local",
        ".param",
    ];
    if !DECLARING.contains(&keyword(statement)) {
        return None;
    }
    let mut depth = 0;
    for token in tokens(statement) {
        match token {
            "(" => depth += 1,
            ")" => depth -= 1,
            _ if depth == 0 && is_name(token) => return Some(token),
            _ => {}
        }
    }
    None
}

/// The variables that a declaration has after its first: `b` of `.global .u32 a[2] = {1, 2}, b`.
pub fn further_declared_names(statement: &str) -> Vec<&str> {
    let (mut names, mut depth, mut follows_comma) = (Vec::new(), 0, false);
    for token in tokens(statement) {
        match token {
            "(" | "{" => depth += 1,
            ")" | "}" => depth -= 1,
            _ if follows_comma && depth == 0 && is_name(token) => names.push(token),
            _ => {}
        }
        follows_comma = token == ",";
    }
    names
}

/// `text` without its comments, and with every line where it was.
pub fn without_comments(text: &str) -> String {
    let mut out = String::with_capacity(text.len());
    let mut rest = text;
    while let Some(at) = memchr::memchr2(b'/', b'"', rest.as_bytes()) {
        out.push_str(&rest[..at]);
        rest = &rest[at..];
        let (found, after) = rest.split_at(comment_or_string_length(rest).unwrap_or(1));
        if found.starts_with("/*") {
            out.extend(found.matches('\n'));
            out.push(' ');
        } else if !found.starts_with("//") {
            out.push_str(found);
        }
        rest = after;
    }
    out + rest
}

/// What follows the spaces and comments at the start of `text`.
fn skip_blanks(text: &str) -> &str {
    let mut rest = text.trim_start();
    while let Some(length) = comment_length(rest) {
        rest = rest[length..].trim_start();
    }
    rest
}

fn comment_or_string_length(text: &str) -> Option<usize> {
    if text.starts_with('"') { Some(string_length(text)) } else { comment_length(text) }
}

fn comment_length(text: &str) -> Option<usize> {
    match text.as_bytes() {
        [b'/', b'/', ..] => Some(text.find('\n').unwrap_or(text.len())),
        [b'/', b'*', ..] => Some(text[2..].find("*/").map_or(text.len(), |end| end + 4)),
        _ => None,
    }
}

/// The length of the string that opens `text`, with its quotes. One that is never closed ends with its line.
fn string_length(text: &str) -> usize {
    text[1..].find(['"', '\n']).map_or(text.len(), |end| end + 2)
}

/// Gives the line numbers of ever later offsets in a text.
pub struct LineCounter<'a> {
    text: &'a str,
    at: usize,
    line: u32,
}

impl<'a> LineCounter<'a> {
    pub fn new(text: &'a str, first_line: u32) -> Self {
        Self { text, at: 0, line: first_line }
    }

    pub fn line_at(&mut self, offset: usize) -> u32 {
        self.line += memchr::memchr_iter(b'\n', &self.text.as_bytes()[self.at..offset]).count() as u32;
        self.at = offset;
        self.line
    }
}
