//! The macros and constants that a source defines.

use std::collections::HashSet;
use std::ops::Range;

use super::token::{Kind, Token, closing_angle, span, tokens};
use crate::support::expr::{Expr, Names};

/// Among the open brackets, a brace that only groups names: a namespace's or an enumeration's.
const NAMESPACE: &[u8] = b"namespace";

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
    /// For a macro, all that follows its name.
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

/// In the order of the source.
pub fn definitions(text: &[u8]) -> Vec<Definition<'_>> {
    let tokens: Vec<_> = tokens(text).collect();
    let mut found = Vec::new();
    // For each open `#if`, its conditions so far.
    let mut conditions: Vec<Vec<Token>> = Vec::new();
    let include_guards = usize::from(has_include_guard(&tokens));
    let (mut brackets, mut declaring, mut index) = (Vec::new(), None, 0);
    while let Some(token) = tokens.get(index) {
        let rest = &tokens[index + 1..];
        let mut defined = None;
        match token.text {
            _ if token.kind == Kind::Directive => match &token.parts()[..] {
                [word, condition @ ..] if word.is_any(&["if", "ifdef", "ifndef"]) => conditions.push(condition.into()),
                [word, condition @ ..] if word.is("elif") => {
                    conditions.last_mut().into_iter().for_each(|open| open.extend(condition))
                }
                [word, ..] if word.is("endif") => drop(conditions.pop()),
                [word, name, value @ ..] if word.is("define") => {
                    defined = Some((*name, Form::Macro, name.end()..value.last().unwrap_or(name).end()));
                }
                _ => {}
            },
            b"template" => index += closing_angle(rest).filter(|&end| end > 0).map_or(0, |end| end + 1),
            b"constexpr" | b"const" if brackets.last() != Some(&b"(".as_slice()) => declaring = Some(Form::Constant),
            b"enum" => declaring = Some(Form::Enumerator),
            b"{" if declaring == Some(Form::Enumerator) => brackets.push(NAMESPACE),
            b"{" if opens_namespace(&tokens[..index]) => brackets.push(NAMESPACE),
            b"(" | b"[" | b"{" => {
                brackets.push(token.text);
                declaring = None;
            }
            b")" | b"]" | b"}" => {
                brackets.pop();
                declaring = None;
            }
            b";" => declaring = None,
            _ => {
                if let Some((form, value)) = declaring.and_then(|form| Some((form, initialiser(rest, form)?))) {
                    defined = span(&rest[1..value]).map(|span| (*token, form, span));
                    index += value + usize::from(rest[0].is("{"));
                }
            }
        }
        if let Some((name, form, value)) = defined {
            let guarded = conditions.iter().flatten().any(|word| word.text == name.text);
            let (line, conditional) = (name.line, conditions.len() > include_guards);
            let scoped = form != Form::Macro && brackets.iter().any(|bracket| *bracket != NAMESPACE);
            found.extend(name.word().map(|name| Definition { name, form, value, line, guarded, conditional, scoped }));
        }
        index += 1;
    }
    found
}

/// Whether a brace after these tokens is that of a namespace or of `extern "C"`.
fn opens_namespace(before: &[Token]) -> bool {
    let mut head = before.iter().rev().take_while(|token| !token.is_any(&[";", "{", "}"]));
    before.last().is_some_and(|last| last.is("\"C\"")) || head.any(|token| token.is("namespace"))
}

fn has_include_guard(tokens: &[Token]) -> bool {
    let mut directives = tokens.iter().take(2).filter(|token| token.kind == Kind::Directive).map(Token::parts);
    matches!((directives.next().as_deref(), directives.next().as_deref()),
        (Some([ask, asked]), Some([define, defined])) if ask.is("ifndef") && define.is("define") && asked.text == defined.text)
}

/// Where the value ends, if `rest` starts with `= value` or `{value}`.
fn initialiser(rest: &[Token], form: Form) -> Option<usize> {
    rest.first().filter(|first| first.is("=") || (first.is("{") && form == Form::Constant))?;
    let mut depth = 0;
    for (index, token) in rest.iter().enumerate().skip(1) {
        depth += token.nesting();
        // Any other comma lies between template arguments.
        let next_starts =
            || form == Form::Enumerator || rest.get(index + 2).is_some_and(|next| next.is_any(&["=", "{"]));
        if token.kind == Kind::Directive || (token.is(";") && rest[0].is("{")) {
            return None;
        } else if depth < 0 || (depth == 0 && (token.is(";") || (token.is(",") && next_starts()))) {
            return Some(index);
        }
    }
    None
}

/// The macros and constants whose value is an integer that depends on nothing else, each name once.
pub fn tunables(source: &str) -> Vec<Tunable> {
    let mut seen = HashSet::new();
    let tunable = |definition: Definition| {
        let value = integer(source.get(definition.value).filter(|_| definition.form != Form::Enumerator)?)?;
        Some(Tunable { name: definition.name.into(), value, line: definition.line })
    };
    let own = definitions(source.as_bytes()).into_iter().filter(|definition| !definition.name.starts_with('_'));
    own.filter_map(tunable).filter(|tunable| seen.insert(tunable.name.clone())).collect()
}

fn integer(value: &str) -> Option<i64> {
    let plain = |token: Token| {
        let text = str::from_utf8(token.text).ok()?.to_ascii_lowercase().replace('\'', "");
        let digits = text.trim_end_matches(['u', 'l']);
        match (token.kind, digits.strip_prefix("0x")) {
            (Kind::Mark, _) => Some(text),
            (Kind::Number, Some(hex)) => i64::from_str_radix(hex, 16).ok().map(|number| number.to_string()),
            (Kind::Number, None) => {
                i64::from_str_radix(digits, if digits.starts_with('0') { 8 } else { 10 }).ok().map(|n| n.to_string())
            }
            _ => None,
        }
    };
    let expression: String = tokens(value.as_bytes()).map(plain).collect::<Option<_>>()?;
    Expr::parse(&expression).ok()?.eval(&Names::default()).ok()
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
