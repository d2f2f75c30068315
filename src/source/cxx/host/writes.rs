//! The places that may change a variable. Where that cannot be told, it counts as changed.

use std::ops::Range;

use super::calls::{Call, enclosing_bracket};
use super::locals::{Local, next_mark};
use super::{HostCode, Item, is_member};
use crate::source::cxx::signatures::Variable;
use crate::source::cxx::token::{Kind, Token};

/// These keywords, types and library functions change none of their arguments. Nor does any of CUDA's C functions.
const BY_VALUE: &str = "if while switch return sizeof static_cast reinterpret_cast int unsigned long size_t float double \
    dim3 vector assert printf fprintf sprintf snprintf malloc calloc free memset memcpy min max ceil ceilf floor sqrt \
    sqrtf pow log2 abs resize reserve to_string";
const READING_METHODS: [&str; 7] = ["size", "data", "begin", "end", "empty", "front", "back"];

pub enum Write<'a> {
    /// A statement of its own gives the variable, or only its member, the value in this range of tokens.
    Assignment {
        value: Range<usize>,
        is_of_member: bool,
    },
    /// Its address is the first argument of this call.
    Output(Call<'a>),
    Other,
}

impl<'a> HostCode<'a> {
    /// What may change `local` of `owner`, or its `member`. Each comes with its item, and its index there.
    pub fn writes(&self, owner: &Item, local: &Local, member: Option<&str>) -> Vec<(&Item<'a>, usize, Write<'_>)> {
        let mut found = Vec::new();
        if local.is_const {
            return found;
        }
        let is_global = !owner.is_function() && local.scope.end == owner.tokens().len();
        for item in self.items.iter().filter(|item| is_global || std::ptr::addr_eq(*item, owner)) {
            let tokens = item.tokens();
            for at in (0..tokens.len()).filter(|&at| tokens[at].is(local.name) && !is_member(tokens, at)) {
                let is_use = match item.local(local.name, at) {
                    Some(meant) => std::ptr::addr_eq(meant, local) && at != local.at,
                    None => is_global,
                };
                if is_use {
                    found.extend(self.write_at(tokens, at, member).map(|write| (item, at, write)));
                }
            }
        }
        found
    }

    fn write_at<'t>(&self, tokens: &'t [Token<'t>], at: usize, member: Option<&str>) -> Option<Write<'t>> {
        let (mut before, mut after) = (&tokens[..at], &tokens[at + 1..]);
        // The parentheses of `(n)++` are neither a call's nor a condition's.
        while let ([.., outside, open], [close, ..]) = (before, after)
            && open.is("(")
            && close.is(")")
            && outside.kind == Kind::Mark
            && !outside.is_any(&[">", ")"])
        {
            (before, after) = (&before[..before.len() - 1], &after[1..]);
        }
        let mut is_of_member = false;
        match after {
            [dot, method, open, ..] if dot.is(".") && open.is("(") => {
                return (!method.is_any(&READING_METHODS)).then_some(Write::Other);
            }
            [dot, name, rest @ ..] if dot.is(".") && name.word() == member => (after, is_of_member) = (rest, true),
            [dot, ..] if dot.is(".") => return None,
            _ => {}
        }
        if starts_with(after, "[") || starts_with(after, "->") {
            return None;
        }
        if is_assigned(before, after) {
            if !starts_with(after, "=") || !before.last().is_some_and(|last| last.is_any(&[";", "{", "}"])) {
                return Some(Write::Other);
            }
            let start = tokens.len() - after.len() + 1;
            return Some(Write::Assignment { value: start..next_mark(tokens, start, &[";"]), is_of_member });
        }
        match before {
            [.., operand, and] if and.is("&") && (operand.kind != Kind::Mark || operand.is_any(&["&", "]"])) => None,
            [.., and] if and.is("&") => match Call::around(tokens, at) {
                Some((call, 0)) if is_of_member == member.is_some() => Some(Write::Output(call)),
                _ => Some(Write::Other),
            },
            // A reference is bound to it.
            [.., and, _, equals] if and.is("&") && equals.is("=") => Some(Write::Other),
            [.., last] if last.is_any(&["{", ","]) && self.initializes_references(tokens, at) => Some(Write::Other),
            [.., last] if last.is_any(&["(", ","]) && (starts_with(after, ")") || starts_with(after, ",")) => {
                let (call, place) = Call::around(tokens, at)?;
                self.may_change_argument(tokens, &call, place).then_some(Write::Other)
            }
            _ => None,
        }
    }

    /// Whether the token `at` stands in the braces that fill a struct of the source which has a reference in it.
    fn initializes_references(&self, tokens: &[Token], at: usize) -> bool {
        let Some(open) = enclosing_bracket(tokens, at).filter(|&open| tokens[open].is("{")) else { return false };
        let is_defined_with_references = |name: &str| {
            let starts = |pair: &[Token]| pair[0].is_any(&["struct", "class"]) && pair[1].is(name);
            self.items
                .iter()
                .map(Item::tokens)
                .any(|all| all.windows(2).any(starts) && all.iter().any(|own| own.is("&")))
        };
        tokens[..open].iter().rev().take(3).filter_map(Token::word).any(is_defined_with_references)
    }

    fn may_change_argument(&self, tokens: &[Token], call: &Call, place: usize) -> bool {
        if !call.configuration.is_empty() {
            return false;
        }
        if let Some(named) = self.only_macro(call.name) {
            let body = &named.definition.body;
            let Some(parameter) = named.definition.parameters.as_ref().and_then(|all| all.get(place)) else {
                return true;
            };
            let is_changed = |at: usize| {
                let before = &body[..at - body[..at].iter().rev().take_while(|token| token.is("(")).count()];
                let after = &body[at + 1 + body[at + 1..].iter().take_while(|token| token.is(")")).count()..];
                is_assigned(before, after) || ends_with(before, "&")
            };
            return (0..body.len()).any(|at| body[at].text == *parameter && is_changed(at));
        }
        let heads: Vec<_> = self.functions(call.name).map(|(_, head)| head).collect();
        if !heads.is_empty() {
            let is_reference = |parameter: &&[Token]| {
                parameter.iter().any(|token| token.is("&")) && !Variable::read(parameter).read_only
            };
            return heads.iter().any(|head| head.arguments.get(place).is_some_and(is_reference));
        }
        // In `std::vector<float> host(n)` the name is that of a variable.
        let follows_type =
            |last: &Token| (last.kind == Kind::Word && !last.is_any(&["else", "return"])) || last.is(">");
        let is_declaration = tokens[..call.at].last().is_some_and(follows_type) && !is_member(tokens, call.at);
        let is_cuda = ["cuda", "cublas", "curand", "cufft"].iter().any(|prefix| call.name.starts_with(prefix));
        !(is_declaration || is_cuda || BY_VALUE.split_whitespace().any(|name| name == call.name))
    }
}

/// Whether what stands between these tokens is assigned to, stepped, or read from a stream.
fn is_assigned(before: &[Token], after: &[Token]) -> bool {
    let operators = ["=", "+=", "-=", "*=", "/=", "%=", "&=", "|=", "^=", "<<=", ">>=", "++", "--"];
    let is_target = operators.iter().any(|operator| starts_with(after, operator)) && !starts_with(after, "==");
    is_target || ["++", "--", ">>"].iter().any(|operator| ends_with(before, operator))
}

fn starts_with(tokens: &[Token], marks: &str) -> bool {
    tokens
        .get(..marks.len())
        .is_some_and(|first| first.iter().zip(marks.bytes()).all(|(token, mark)| token.text == [mark]))
}

fn ends_with(tokens: &[Token], marks: &str) -> bool {
    tokens.len() >= marks.len() && starts_with(&tokens[tokens.len() - marks.len()..], marks)
}
