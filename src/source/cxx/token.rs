//! Splits a source into tokens, leaving out spaces and comments.

use std::iter;
use std::ops::Range;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Word,
    Number,
    /// A string or a character.
    Quoted,
    /// One byte of punctuation.
    Mark,
    /// It runs from a `#` to the end of its line, and through continued lines.
    Directive,
}

#[derive(Clone, Copy, Debug)]
pub struct Token<'a> {
    pub kind: Kind,
    pub text: &'a [u8],
    pub start: usize,
    pub line: u32,
}

impl<'a> Token<'a> {
    pub fn is(&self, text: &str) -> bool {
        self.text == text.as_bytes()
    }

    pub fn is_any(&self, texts: &[&str]) -> bool {
        texts.iter().any(|text| self.is(text))
    }

    /// Whether it marks a function as a kernel.
    pub fn is_kernel_mark(&self) -> bool {
        self.is_any(&["__global__", "CUTLASS_GLOBAL"])
    }

    pub fn word(&self) -> Option<&'a str> {
        if self.kind == Kind::Word { str::from_utf8(self.text).ok() } else { None }
    }

    pub fn end(&self) -> usize {
        self.start + self.text.len()
    }

    /// 1 for an opening bracket and -1 for a closing one. Angle brackets do not count.
    pub fn nesting(&self) -> i32 {
        match self.text {
            b"(" | b"[" | b"{" => 1,
            b")" | b"]" | b"}" => -1,
            _ => 0,
        }
    }

    /// The tokens that follow a directive's `#`.
    pub fn parts(&self) -> Vec<Token<'a>> {
        self.after_hash().map(|token| Token { start: self.start + token.start, ..token }).collect()
    }

    /// The word that follows a directive's `#`.
    pub fn directive_name(&self) -> Option<&'a str> {
        if self.kind == Kind::Directive { self.after_hash().next()?.word() } else { None }
    }

    /// The name in a `#pragma pop_macro("NAME")`.
    pub fn restored_macro(&self) -> Option<&'a [u8]> {
        if self.directive_name() != Some("pragma") {
            return None;
        }
        match &self.parts()[..] {
            [_, pragma, _, name, ..] if pragma.is("pop_macro") => name.text.strip_prefix(b"\"")?.strip_suffix(b"\""),
            _ => None,
        }
    }

    fn after_hash(&self) -> Tokens<'a> {
        Tokens { text: self.text, at: 1, line: self.line, line_start: false, in_directive: true }
    }
}

pub fn tokens(text: &[u8]) -> impl Iterator<Item = Token<'_>> {
    Tokens { text, at: 0, line: 1, line_start: true, in_directive: false }
}

/// The index of the bracket that closes the one that `tokens` start with.
pub fn closing_bracket(tokens: &[Token]) -> Option<usize> {
    let mut depth = 0;
    for (index, token) in tokens.iter().enumerate() {
        depth += token.nesting();
        if depth == 0 {
            return Some(index);
        }
    }
    None
}

/// Whether `word` is in `text` by itself, even if only in a comment. This is much faster than reading the tokens.
pub fn mentions(text: &[u8], word: &str) -> bool {
    let is_word = |byte: Option<&u8>| byte.copied().is_some_and(in_word);
    memchr::memmem::find_iter(text, word).any(|at| !is_word(text[..at].last()) && !is_word(text.get(at + word.len())))
}

/// Whether the code or a directive of `text` names `word`, or pastes it together.
pub fn may_use(text: &[u8], word: &str) -> bool {
    if !mentions(text, word) && memchr::memmem::find(text, b"##").is_none() {
        return false;
    }
    let is_piece = |token: &Token| token.word().is_some_and(|piece| word.starts_with(piece) || word.ends_with(piece));
    let is_pasted = |three: &[Token]| {
        three[1].is("#") && ((is_piece(&three[0]) && three[2].is("#")) || (three[0].is("#") && is_piece(&three[2])))
    };
    tokens(text).any(|token| {
        let parts = if token.kind == Kind::Directive { token.parts() } else { vec![] };
        token.is(word) || parts.iter().any(|part| part.is(word)) || parts.windows(3).any(is_pasted)
    })
}

/// Says for each line whether it starts inside a block comment.
pub fn lines_in_comments(text: &[u8]) -> Vec<bool> {
    let mut lines = vec![false];
    let mut rest = text;
    while !rest.is_empty() {
        let (piece, after) = rest.split_at(measure(rest).1);
        lines.extend(iter::repeat_n(piece.starts_with(b"/*"), super::line_breaks(piece)));
        rest = after;
    }
    lines
}

/// Whether these tokens launch a kernel with `<<<`.
pub fn has_launch(tokens: &[Token]) -> bool {
    tokens.windows(3).any(|three| three.iter().all(|token| token.is("<")))
}

/// The span runs from the first of `tokens` to the last.
pub fn span(tokens: &[Token]) -> Option<Range<usize>> {
    Some(tokens.first()?.start..tokens.last()?.end())
}

/// `tokens` on one line, with a space wherever the source has anything between two of them.
pub fn spell(tokens: &[Token]) -> String {
    let mut text = String::new();
    for (index, token) in tokens.iter().enumerate() {
        if index > 0 && tokens[index - 1].end() < token.start {
            text.push(' ');
        }
        text += &String::from_utf8_lossy(token.text);
    }
    text
}

/// The index of the `>` that closes the `<` at the start of `tokens`.
pub fn closing_angle(tokens: &[Token]) -> Option<usize> {
    let (mut angles, mut brackets) = (0, 0);
    for (index, token) in tokens.iter().take_while(|token| !token.is(";")).enumerate() {
        brackets += token.nesting();
        if brackets == 0 {
            angles += i32::from(token.is("<")) - i32::from(token.is(">"));
        }
        if angles == 0 {
            return Some(index);
        }
    }
    None
}

struct Tokens<'a> {
    text: &'a [u8],
    at: usize,
    line: u32,
    line_start: bool,
    in_directive: bool,
}

pub fn in_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'$' || !byte.is_ascii()
}

/// The length of the backslash and line break at the start of `rest`.
fn continuation(rest: &[u8]) -> Option<usize> {
    [&b"\\\n"[..], b"\\\r\n"].iter().find(|mark| rest.starts_with(mark)).map(|mark| mark.len())
}

/// The length of `rest` through the first `mark` after `from`, or all of it.
fn through(rest: &[u8], from: usize, mark: &[u8]) -> usize {
    rest[from..].windows(mark.len()).position(|window| window == mark).map_or(rest.len(), |at| from + at + mark.len())
}

/// The length of `rest` before the end of its line, or through an unescaped `quote`.
fn within_line(rest: &[u8], quote: Option<u8>) -> usize {
    let mut at = 1;
    while at < rest.len() && rest[at] != b'\n' {
        match rest[at] {
            b'\\' => at += continuation(&rest[at..]).unwrap_or(if quote.is_some() { 2 } else { 1 }),
            byte if Some(byte) == quote => return at + 1,
            _ => at += 1,
        }
    }
    at.min(rest.len())
}

/// The kind and length of what `rest` starts with. Spaces and comments have no kind.
fn measure(rest: &[u8]) -> (Option<Kind>, usize) {
    let run = |part: &dyn Fn(u8) -> bool| rest.iter().take_while(|&&byte| part(byte)).count();
    match rest {
        [b'/', b'/', ..] => (None, within_line(rest, None)),
        [b'/', b'*', ..] => (None, through(rest, 2, b"*/")),
        [b'\\', ..] => (None, continuation(rest).unwrap_or(1)),
        [quote @ (b'"' | b'\''), ..] => (Some(Kind::Quoted), within_line(rest, Some(*quote))),
        [b'0'..=b'9', ..] => (Some(Kind::Number), run(&|byte| in_word(byte) || byte == b'.' || byte == b'\'')),
        [first, ..] if first.is_ascii_whitespace() => (None, 1),
        [first, ..] if in_word(*first) => {
            let length = run(&in_word);
            match raw_string_length(rest, length) {
                Some(length) => (Some(Kind::Quoted), length),
                None => (Some(Kind::Word), length),
            }
        }
        _ => (Some(Kind::Mark), 1),
    }
}

/// The length of `R"x(...)x"`, if the word that ends at `prefix_end` starts one.
fn raw_string_length(rest: &[u8], prefix_end: usize) -> Option<usize> {
    const MAX_DELIMITER: usize = 16;
    if !matches!(&rest[..prefix_end], b"R" | b"LR" | b"uR" | b"UR" | b"u8R") {
        return None;
    }
    let quoted = rest[prefix_end..].strip_prefix(b"\"")?;
    let delimiter = &quoted[..quoted.iter().take(MAX_DELIMITER + 1).position(|&byte| byte == b'(')?];
    let close = [b")", delimiter, b"\""].concat();
    Some(through(rest, prefix_end + 1 + delimiter.len(), &close))
}

impl<'a> Iterator for Tokens<'a> {
    type Item = Token<'a>;

    fn next(&mut self) -> Option<Token<'a>> {
        loop {
            let rest = &self.text[self.at..];
            if rest.is_empty() {
                return None;
            }
            let (mut kind, mut length) = measure(rest);
            if rest[0] == b'#' && self.line_start && !self.in_directive {
                kind = Some(Kind::Directive);
                while rest.get(length).is_some_and(|&byte| byte != b'\n') {
                    length += measure(&rest[length..]).1;
                }
            }
            let (text, start, line) = (&rest[..length], self.at, self.line);
            self.at += length;
            self.line += super::line_breaks(text) as u32;
            self.line_start = text == b"\n" || (self.line_start && kind.is_none());
            if let Some(kind) = kind {
                return Some(Token { kind, text, start, line });
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn comments_strings_and_continued_lines_hide_what_they_hold() {
        let text = "a /* # b\n*/ \"c\\\"//\" 1'000u // d \\\n e\n  #define f \\\r\n g /*\n*/ h\nR\"x()\" i)x\" # j";
        let found: Vec<_> = tokens(text.as_bytes()).map(|token| (token.kind, token.line)).collect();
        use Kind::*;
        assert_eq!(found, [(Word, 1), (Quoted, 2), (Number, 2), (Directive, 4), (Quoted, 7), (Mark, 7), (Word, 7)]);
        assert_eq!(spell(&tokens(text.as_bytes()).nth(3).unwrap().parts()), "define f g h");
    }

    #[test]
    fn a_block_comment_opens_only_outside_quotes_and_other_comments() {
        for (text, expected) in [
            ("char quote = '\"'; /* a\nb */\nc", [false, true, false]),
            ("#define N 1'000 /* a\r\nb\r\nc */", [false, true, true]),
            ("/* never closed\nb\nc", [false, true, true]),
            ("R\"(\n/* a)\";\nb", [false, false, false]),
            ("\"/*\"\n// /*\nb", [false, false, false]),
        ] {
            assert_eq!(lines_in_comments(text.as_bytes()), expected, "{text}");
        }
    }
}
