//! The `#if`s that are open at some point of a source.

use super::includes::{Include, includes};
use super::token::{Kind, Token, tokens};

/// One open `#if`.
pub struct Condition<'a> {
    /// Where its first directive starts.
    pub start: usize,
    /// The tokens of its conditions so far. `#ifndef X` is read as `! defined X`.
    tokens: Vec<Token<'a>>,
    is_first_branch: bool,
    pub is_include_guard: bool,
    /// The macros that its branches have undefined so far.
    undefined: Vec<&'a [u8]>,
}

/// A name that a condition asks about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tested<'a> {
    pub name: &'a str,
    /// The condition reads its value, and not just whether it is defined.
    pub by_value: bool,
}

impl<'a> Condition<'a> {
    pub fn tested(&self) -> Vec<Tested<'a>> {
        let mut tested = vec![];
        let mut follows_defined = false;
        for word in self.tokens.iter().filter_map(Token::word) {
            if word != "defined" {
                tested.push(Tested { name: word, by_value: !follows_defined });
            }
            follows_defined = word == "defined";
        }
        tested
    }

    /// Whether the present branch leaves `name` to a `-D`: it is taken only without one, or it checks the value.
    pub fn makes_way_for(&self, name: &str) -> bool {
        if self.undefined.contains(&name.as_bytes()) {
            return false;
        }
        if self.tested().contains(&Tested { name, by_value: true }) {
            return true;
        }
        let bare: Vec<_> = self.tokens.iter().filter(|token| !token.is_any(&["(", ")"])).collect();
        match bare[..] {
            [not, defined, asked] => self.is_first_branch && not.is("!") && defined.is("defined") && asked.is(name),
            [defined, asked] => !self.is_first_branch && defined.is("defined") && asked.is(name),
            _ => false,
        }
    }
}

pub struct Conditions<'a> {
    /// The outermost comes first.
    pub open: Vec<Condition<'a>>,
    /// Where the file's include guard starts, if it has one.
    include_guard: Option<usize>,
}

impl<'a> Conditions<'a> {
    /// `tokens` are those of the whole file.
    pub fn new(tokens: &[Token]) -> Self {
        Self { open: vec![], include_guard: include_guard(tokens) }
    }

    pub fn read(&mut self, directive: &Token<'a>) {
        let parts = directive.parts();
        let [keyword, rest @ ..] = &parts[..] else { return };
        let defined = Token { text: b"defined", ..*keyword };
        let not = Token { kind: Kind::Mark, text: b"!", ..*keyword };
        let tokens = match keyword.text {
            b"if" | b"elif" => rest.to_vec(),
            b"ifdef" | b"elifdef" => [&[defined], rest].concat(),
            b"ifndef" | b"elifndef" => [&[not, defined], rest].concat(),
            b"else" => vec![],
            b"endif" => {
                self.open.pop();
                return;
            }
            b"undef" => {
                for condition in &mut self.open {
                    condition.undefined.extend(rest.first().map(|name| name.text));
                }
                return;
            }
            _ => return,
        };
        if keyword.text.starts_with(b"if") {
            let (start, is_include_guard) = (directive.start, self.include_guard == Some(directive.start));
            self.open.push(Condition { start, tokens, is_first_branch: true, is_include_guard, undefined: vec![] });
        } else if let Some(innermost) = self.open.last_mut() {
            innermost.tokens.extend(tokens);
            innermost.is_first_branch = false;
            innermost.is_include_guard = false;
        }
    }

    /// Whether the preprocessor may pass over what comes next.
    pub fn is_conditional(&self) -> bool {
        self.open.iter().any(|condition| !condition.is_include_guard)
    }
}

fn include_guard(tokens: &[Token]) -> Option<usize> {
    let mut tokens = tokens.iter().skip_while(|token| token.directive_name() == Some("pragma"));
    let (first, second) = (tokens.next()?, tokens.next()?);
    if first.directive_name() != Some("ifndef") || second.directive_name() != Some("define") {
        return None;
    }
    // Without this, a switch such as `#ifndef NO_TILES` with its empty `#define` would pass for a guard.
    if tokens.last()?.directive_name() != Some("endif") {
        return None;
    }
    match (&first.parts()[..], &second.parts()[..]) {
        ([_, asked], [_, defined]) if asked.text == defined.text => Some(first.start),
        _ => None,
    }
}

/// The headers that the preprocessor reads whenever it reads `text`.
pub fn certain_includes(text: &[u8]) -> Vec<Include> {
    let tokens: Vec<_> = tokens(text).collect();
    let mut conditions = Conditions::new(&tokens);
    let mut found = vec![];
    for directive in tokens.iter().filter(|token| token.kind == Kind::Directive) {
        conditions.read(directive);
        if !conditions.is_conditional() {
            found.extend(includes(directive.text));
        }
    }
    found
}

/// The names in those conditions of `text` that decide on a `#define`, an `#undef`, an `#include` or one of `words`.
pub fn deciding_names<'a>(text: &'a [u8], words: &[&str]) -> Vec<Tested<'a>> {
    let tokens: Vec<_> = tokens(text).collect();
    let mut conditions = Conditions::new(&tokens);
    let mut found = vec![];
    for (index, token) in tokens.iter().enumerate() {
        if token.kind == Kind::Directive {
            conditions.read(token);
        }
        let is_declared =
            token.is_any(words) && tokens.get(index + 1).is_some_and(|next| next.is_any(&["=", "{", "("]));
        if is_declared || matches!(token.directive_name(), Some("define" | "undef" | "include")) {
            found.extend(conditions.open.iter().flat_map(Condition::tested));
        }
    }
    found
}
