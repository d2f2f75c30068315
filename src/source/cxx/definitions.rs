//! The macros and constants that a source defines.

use std::collections::HashSet;
use std::ops::Range;

use super::token::{Kind, Token, closing_angle, span, tokens};
use crate::support::expr::{Expr, Names};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    Macro,
    /// `constexpr` or `const`.
    Constant,
    Enumerator,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Definition<'a> {
    pub name: &'a str,
    pub form: Form,
    /// For a macro, this is all that follows its name.
    pub value: Range<usize>,
    pub line: u32,
    /// It stands in an `#if` that asks about this very name, and so makes way for a `-D`.
    pub guarded: bool,
    /// It stands in an `#if` other than the file's include guard.
    pub conditional: bool,
    /// It is a constant inside a function or a class.
    pub scoped: bool,
}

/// An integer that `define.NAME` would change.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Tunable {
    pub name: String,
    pub value: i64,
    pub line: u32,
}

/// Gives them in the order of the source.
pub fn definitions(text: &[u8]) -> Vec<Definition<'_>> {
    let tokens: Vec<_> = tokens(text).collect();
    let mut reader = Reader { include_guards: usize::from(has_include_guard(&tokens)), ..Reader::default() };
    let mut index = 0;
    while let Some(token) = tokens.get(index) {
        if token.kind == Kind::Directive {
            reader.read_directive(&token.parts());
        } else {
            index += reader.read_code(token, &tokens[..index], &tokens[index + 1..]);
        }
        index += 1;
    }
    reader.found
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Bracket {
    Parenthesis,
    /// The brace of a namespace or an enumeration, which only groups names.
    Namespace,
    Other,
}

#[derive(Default)]
struct Reader<'a> {
    found: Vec<Definition<'a>>,
    /// For each open `#if`, the tokens of its conditions so far.
    conditions: Vec<Vec<Token<'a>>>,
    /// How many of those are the file's include guard.
    include_guards: usize,
    brackets: Vec<Bracket>,
    /// What a name with a value would be in the present statement.
    declaring: Option<Form>,
}

impl<'a> Reader<'a> {
    fn read_directive(&mut self, parts: &[Token<'a>]) {
        let [keyword, rest @ ..] = parts else { return };
        match keyword.text {
            b"if" | b"ifdef" | b"ifndef" => self.conditions.push(rest.into()),
            b"elif" => {
                if let Some(open) = self.conditions.last_mut() {
                    open.extend(rest);
                }
            }
            b"endif" => _ = self.conditions.pop(),
            b"define" => {
                if let (Some(name), Some(last)) = (rest.first(), rest.last()) {
                    self.define(name, Form::Macro, name.end()..last.end());
                }
            }
            _ => {}
        }
    }

    /// Gives the number of tokens `after` this one that it has read too.
    fn read_code(&mut self, token: &Token<'a>, before: &[Token], after: &[Token]) -> usize {
        match token.text {
            // The default values of a template's parameters define nothing.
            b"template" => {
                if let Some(close @ 1..) = closing_angle(after) {
                    return close + 1;
                }
            }
            b"constexpr" | b"const" if self.brackets.last() != Some(&Bracket::Parenthesis) => {
                self.declaring = Some(Form::Constant);
            }
            b"enum" => self.declaring = Some(Form::Enumerator),
            b"{" if self.declaring == Some(Form::Enumerator) || opens_namespace(before) => {
                self.brackets.push(Bracket::Namespace);
            }
            b"(" | b"[" | b"{" => {
                self.brackets.push(if token.is("(") { Bracket::Parenthesis } else { Bracket::Other });
                self.declaring = None;
            }
            b")" | b"]" | b"}" => {
                self.brackets.pop();
                self.declaring = None;
            }
            b";" => self.declaring = None,
            _ => return self.read_initialiser(token, after),
        }
        0
    }

    /// Defines `name` if a value follows it, and gives the number of tokens of that.
    fn read_initialiser(&mut self, name: &Token<'a>, after: &[Token]) -> usize {
        let Some(form) = self.declaring else { return 0 };
        let Some(end) = end_of_initialiser(after, form) else { return 0 };
        if let Some(value) = span(&after[1..end]) {
            self.define(name, form, value);
        }
        if after[0].is("{") { end + 1 } else { end }
    }

    fn define(&mut self, name: &Token<'a>, form: Form, value: Range<usize>) {
        let Some(word) = name.word() else { return };
        self.found.push(Definition {
            name: word,
            form,
            value,
            line: name.line,
            guarded: self.conditions.iter().flatten().any(|asked| asked.text == name.text),
            conditional: self.conditions.len() > self.include_guards,
            scoped: form != Form::Macro && self.brackets.iter().any(|bracket| *bracket != Bracket::Namespace),
        });
    }
}

/// Whether a brace after these tokens is that of a namespace or of `extern "C"`.
fn opens_namespace(before: &[Token]) -> bool {
    let mut head = before.iter().rev().take_while(|token| !token.is_any(&[";", "{", "}"]));
    before.last().is_some_and(|last| last.is("\"C\"")) || head.any(|token| token.is("namespace"))
}

fn has_include_guard(tokens: &[Token]) -> bool {
    let [first, second, ..] = tokens else { return false };
    if first.directive_name() != Some("ifndef") || second.directive_name() != Some("define") {
        return false;
    }
    matches!((&first.parts()[..], &second.parts()[..]), ([_, asked], [_, defined]) if asked.text == defined.text)
}

/// Where the value ends, if `rest` starts with `= value` or `{value}`.
fn end_of_initialiser(rest: &[Token], form: Form) -> Option<usize> {
    let is_braced = rest.first()?.is("{") && form == Form::Constant;
    if !is_braced && !rest[0].is("=") {
        return None;
    }
    let mut depth = 0;
    for (index, token) in rest.iter().enumerate().skip(1) {
        depth += token.nesting();
        if token.kind == Kind::Directive || (token.is(";") && is_braced) {
            return None;
        }
        // Any other comma lies between template arguments.
        let starts_next = token.is(",")
            && (form == Form::Enumerator || rest.get(index + 2).is_some_and(|next| next.is_any(&["=", "{"])));
        if depth < 0 || (depth == 0 && (token.is(";") || starts_next)) {
            return Some(index);
        }
    }
    None
}

/// The macros and constants whose value is an integer that depends on nothing else, each name once.
pub fn tunables(source: &str) -> Vec<Tunable> {
    let mut seen = HashSet::new();
    let mut tunables = Vec::new();
    for Definition { name, form, value, line, .. } in definitions(source.as_bytes()) {
        if form == Form::Enumerator || name.starts_with('_') {
            continue;
        }
        if let Some(value) = integer(&source.as_bytes()[value])
            && seen.insert(name)
        {
            tunables.push(Tunable { name: name.into(), value, line });
        }
    }
    tunables
}

/// The value of an expression that has only integers and operators.
pub fn integer(text: &[u8]) -> Option<i64> {
    let mut expression = String::new();
    for token in tokens(text) {
        let text = str::from_utf8(token.text).ok()?;
        match token.kind {
            Kind::Mark => expression += text,
            Kind::Number => expression += &integer_literal(text)?.to_string(),
            _ => return None,
        }
    }
    Expr::parse(&expression).ok()?.eval(&Names::default()).ok()
}

fn integer_literal(text: &str) -> Option<i64> {
    let lower = text.to_ascii_lowercase().replace('\'', "");
    let digits = lower.trim_end_matches(['u', 'l']);
    let (digits, radix) = match digits.strip_prefix("0x") {
        Some(hex) => (hex, 16),
        None if digits.starts_with('0') => (digits, 8),
        None => (digits, 10),
    };
    i64::from_str_radix(digits, radix).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    const SOURCE: &str = "#ifndef K_H\n#define K_H\n#define TILE (4 * 4) // sixteen\n#if !defined(BM)\n#define BM 0x80u\n#endif\n\
        static constexpr int A = 2, B{3}, C = pick<A, B>::value;\nenum { E = 1, F };\n\
        template <const int N = 4> int f(const int x = 5) const { const int local = 1 << 10; int y = 7; }\n#define SQ(x) 2\n#endif";

    #[test]
    fn every_form_is_found_with_its_value() {
        let found = definitions(SOURCE.as_bytes());
        let summary = found
            .iter()
            .map(|d| format!("{}{}={}", d.name, if d.guarded { "?" } else { "" }, SOURCE[d.value.clone()].trim()));
        let expected = "K_H?=; TILE=(4 * 4); BM?=0x80u; A=2; B=3; C=pick<A, B>::value; E=1; local=1 << 10; SQ=(x) 2";
        assert_eq!(summary.collect::<Vec<_>>().join("; "), expected);
        assert_eq!(found.iter().filter(|d| d.conditional).map(|d| d.name).collect::<Vec<_>>(), ["BM"]);
    }

    #[test]
    fn only_free_integers_are_tunable() {
        let found: Vec<_> =
            tunables(SOURCE).into_iter().map(|t| format!("{}={}@{}", t.name, t.value, t.line)).collect();
        assert_eq!(found, ["TILE=16@3", "BM=128@5", "A=2@7", "B=3@7", "local=1024@9"]);
    }
}
