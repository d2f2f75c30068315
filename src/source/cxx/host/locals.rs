//! The variables that an item declares, and which of them a name means.

use std::ops::Range;

use super::Item;
use super::calls::{enclosing_bracket, split_arguments};
use crate::source::cxx::signatures::Variable;
use crate::source::cxx::token::{Kind, Token, closing_angle, closing_bracket};

const CONTROL: [&str; 4] = ["for", "if", "while", "switch"];
/// A statement that starts with one of these declares no variable.
const OTHER_STATEMENTS: [&str; 9] = ["return", "else", "do", "case", "goto", "delete", "throw", "using", "typedef"];
const SPECIFIERS: [&str; 7] = ["const", "constexpr", "static", "inline", "volatile", "register", "__restrict__"];

pub struct Local<'a> {
    pub name: &'a str,
    /// This is the index of its name.
    pub at: usize,
    /// It is the type without qualifiers, stars, namespaces or template arguments.
    pub type_name: String,
    pub is_pointer: bool,
    pub is_const: bool,
    pub initial: Initial,
    pub(super) scope: Range<usize>,
}

/// How a variable gets its first value. The ranges are of the item's tokens.
#[derive(Clone, PartialEq, Eq)]
pub enum Initial {
    Nothing,
    /// `= value`
    Value(Range<usize>),
    /// `(a, b)` or `{a, b}`, with the brackets.
    List(Range<usize>),
    /// It is the parameter in this place of the item's own function.
    Parameter(usize),
    /// It is an array, a reference, a class's member, or the like.
    Unknown,
}

impl<'a> Item<'a> {
    /// The variable that `name` means at the token `at`.
    pub fn local(&self, name: &str, at: usize) -> Option<&Local<'a>> {
        let locals = self.locals.get_or_init(|| self.read_locals());
        locals.iter().rfind(|local| local.name == name && local.scope.contains(&at))
    }

    fn read_locals(&self) -> Vec<Local<'a>> {
        let tokens = self.tokens();
        let own_list_end = if self.is_function() { self.head().map(|head| head.end) } else { None };
        let mut locals = declared_at(tokens, 0, tokens.len());
        for (at, pair) in tokens.windows(2).enumerate() {
            let (before, token) = (&pair[0], &pair[1]);
            if token.is("(") && before.is_any(&CONTROL) {
                locals.extend(declared_at(tokens, at + 2, end_of_control(tokens, at + 1)));
            } else if token.is("(") && (before.kind == Kind::Word || before.is_any(&["]", ">"])) {
                locals.extend(parameters(tokens, at + 1, own_list_end));
            } else if before.is_any(&[";", "{", "}"]) && token.kind == Kind::Word {
                let mut declared = declared_at(tokens, at + 1, end_of_block(tokens, at + 1));
                if !self.is_function() && enclosing_bracket(tokens, at + 1).is_some_and(|open| is_class(tokens, open)) {
                    for member in &mut declared {
                        member.initial = Initial::Unknown;
                    }
                }
                locals.extend(declared);
            }
        }
        // One block declares a name twice only in the branches of an `#if`.
        for index in 0..locals.len() {
            let (earlier, later) = locals.split_at_mut(index);
            if earlier.iter().any(|other| other.name == later[0].name && other.scope.end == later[0].scope.end) {
                later[0].initial = Initial::Unknown;
            }
        }
        locals
    }
}

/// Whether the bracket at `open` is the outermost, which in an item that is no function is that of a class.
fn is_class(tokens: &[Token], open: usize) -> bool {
    enclosing_bracket(tokens, open).is_none()
}

/// The index of the first of `marks` from `start` on outside all brackets, or else of the end of the block.
pub(super) fn next_mark(tokens: &[Token], start: usize, marks: &[&str]) -> usize {
    let mut depth = 0;
    for (at, token) in tokens.iter().enumerate().skip(start) {
        depth += token.nesting();
        if depth < 0 || (depth == 0 && token.is_any(marks)) {
            return at;
        }
    }
    tokens.len()
}

pub(super) fn end_of_block(tokens: &[Token], inner: usize) -> usize {
    next_mark(tokens, inner, &[])
}

/// The end of the `for` or `if` whose parenthesis is at `open`.
fn end_of_control(tokens: &[Token], open: usize) -> usize {
    next_mark(tokens, end_of_block(tokens, open + 1) + 1, &[";", "}"])
}

/// The parameters in the parentheses at `open`, if the body of a function or of a lambda follows those.
fn parameters<'a>(tokens: &[Token<'a>], open: usize, own_list_end: Option<usize>) -> Vec<Local<'a>> {
    let Some(close) = closing_bracket(&tokens[open..]).map(|length| open + length) else { return vec![] };
    let is_own = own_list_end == Some(close + 1);
    let is_suffix = |token: &Token| token.kind == Kind::Word || token.is_any(&["-", ">", ":"]);
    let body = close + 1 + tokens[close + 1..].iter().take_while(|token| is_suffix(token)).count();
    if !is_own && !tokens.get(body).is_some_and(|token| token.is("{")) {
        return vec![];
    }
    let end = if is_own { tokens.len() } else { end_of_block(tokens, body + 1) };
    let mut locals = Vec::new();
    for (place, parameter) in split_arguments(&tokens[open + 1..close]).into_iter().enumerate() {
        let variable = Variable::read(parameter);
        let Some(token) = parameter.iter().rfind(|token| token.word() == variable.name.as_deref()) else { continue };
        let Some(name) = token.word() else { continue };
        let at = index_of(tokens, token);
        let is_pointer = variable.extent.is_some() || parameter.iter().any(|token| token.is("*"));
        locals.push(Local {
            name,
            at,
            is_pointer,
            is_const: variable.read_only && !is_pointer,
            type_name: variable.type_name,
            initial: if is_own { Initial::Parameter(place) } else { Initial::Unknown },
            scope: at..end,
        });
    }
    locals
}

fn index_of(tokens: &[Token], token: &Token) -> usize {
    tokens.partition_point(|other| other.start < token.start)
}

/// The length of the type that a declaration starts with, if `tokens` start with a declaration.
fn type_length(tokens: &[Token]) -> Option<usize> {
    if tokens.first()?.is_any(&OTHER_STATEMENTS) {
        return None;
    }
    let mut length = 0;
    loop {
        match &tokens[length..] {
            [word, ..] if word.kind == Kind::Word => length += 1,
            [first, second, ..] if first.is(":") && second.is(":") => length += 2,
            [open, ..] if open.is("<") && length > 0 => length += closing_angle(&tokens[length..])? + 1,
            [star, ..] if star.is_any(&["*", "&"]) && length > 0 => return Some(length),
            _ => break,
        }
    }
    match &tokens[..length] {
        [.., before, name] if name.kind == Kind::Word && !before.is(":") => Some(length - 1),
        _ => None,
    }
}

/// The variables that the statement at `start` declares, which live until `scope_end`.
fn declared_at<'a>(tokens: &[Token<'a>], start: usize, scope_end: usize) -> Vec<Local<'a>> {
    let Some(length) = type_length(&tokens[start..]) else { return vec![] };
    let end = next_mark(tokens, start + length, &[";"]);
    // In `if (a * b)` and in `{a * b, c}` nothing is declared.
    let has_value = tokens[start + length..end].iter().any(|token| token.is_any(&["=", ":"]));
    let is_product = tokens.get(start + length).is_some_and(|next| next.kind == Kind::Mark);
    if !tokens.get(end).is_some_and(|last| last.is(";")) && (is_product || !has_value) {
        return vec![];
    }
    let mut of = tokens[start..start + length].to_vec();
    let is_const = of.iter().any(|token| token.is_any(&["const", "constexpr"]));
    let is_extern = of.iter().any(|token| token.is("extern"));
    of.retain(|token| !token.is_any(&SPECIFIERS));

    let mut locals = Vec::new();
    for declarator in split_arguments(&tokens[start + length..end]) {
        let marks = declarator.iter().take_while(|token| token.is_any(&["*", "&"]) || token.is_any(&SPECIFIERS));
        let (marks, rest) = declarator.split_at(marks.count());
        let Some(name) = rest.first().and_then(Token::word) else { break };
        let at = index_of(tokens, &rest[0]);
        let initial = match &rest[1..] {
            _ if is_extern || marks.iter().any(|mark| mark.is("&")) => Initial::Unknown,
            [] => Initial::Nothing,
            [equals, open, ..] if equals.is("=") && open.is("{") => Initial::List(at + 2..at + rest.len()),
            [equals, next, ..] if equals.is("=") && !next.is("=") => Initial::Value(at + 2..at + rest.len()),
            [open, ..] if open.is_any(&["(", "{"]) => Initial::List(at + 1..at + rest.len()),
            [other, ..] if other.is_any(&["[", ":"]) => Initial::Unknown,
            _ => break,
        };
        let is_pointer = marks.iter().any(|mark| mark.is("*"));
        let type_name = Variable::read(&[&of[..], &rest[..1]].concat()).type_name;
        let is_const = is_const && !is_pointer;
        locals.push(Local { name, at, type_name, is_pointer, is_const, initial, scope: at..scope_end });
    }
    locals
}
