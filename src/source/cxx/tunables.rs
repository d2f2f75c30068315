//! The integers of a source that can be varied.

use std::collections::HashSet;

use super::definitions::{Definition, Form, definitions};
use super::token::{Kind, tokens};
use crate::support::expr::{Expr, Names};

/// An integer that `define.NAME` would change.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Tunable {
    pub name: String,
    pub value: i64,
    pub line: u32,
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
