//! Calls and launches, split into their arguments.

use crate::source::cxx::token::{Kind, Token, closing_angle, closing_bracket, has_launch};

type Tokens<'a> = &'a [Token<'a>];

/// `name<template_arguments><<<configuration>>>(arguments)`, of which the middle two may be missing.
#[derive(Clone)]
pub struct Call<'a> {
    pub name: &'a str,
    /// This is the index of the name.
    pub at: usize,
    pub template_arguments: Vec<Tokens<'a>>,
    pub configuration: Vec<Tokens<'a>>,
    pub arguments: Vec<Tokens<'a>>,
    /// This is the index after the closing parenthesis.
    pub end: usize,
}

impl<'a> Call<'a> {
    pub fn at(tokens: Tokens<'a>, at: usize) -> Option<Self> {
        let name = tokens.get(at)?.word()?;
        let starts_launch = |rest: Tokens| rest.get(..3).is_some_and(has_launch);
        let mut rest = &tokens[at + 1..];
        let (mut template_arguments, mut configuration) = (vec![], vec![]);
        if rest.first()?.is("<") && !starts_launch(rest) {
            let close = closing_angle(rest)?;
            template_arguments = split_arguments(&rest[1..close]);
            rest = &rest[close + 1..];
        }
        if starts_launch(rest) {
            let is_end = |four: &[Token]| four[..3].iter().all(|token| token.is(">")) && four[3].is("(");
            let close = rest.windows(4).position(is_end)?;
            configuration = split_arguments(&rest[3..close]);
            rest = &rest[close + 3..];
        }
        if !rest.first()?.is("(") {
            return None;
        }
        let close = closing_bracket(rest)?;
        let end = tokens.len() - rest.len() + close + 1;
        Some(Self { name, at, template_arguments, configuration, arguments: split_arguments(&rest[1..close]), end })
    }

    /// The call in whose parentheses the token at `inner` stands, and the place of its argument.
    pub(super) fn around(tokens: Tokens<'a>, inner: usize) -> Option<(Self, usize)> {
        let open = enclosing_bracket(tokens, inner)?;
        let mut name = open.checked_sub(1)?;
        if tokens[name].is(">") {
            let is_name =
                |&at: &usize| tokens[at + 1].is("<") && closing_angle(&tokens[at + 1..]) == Some(name - at - 1);
            name = (0..name).rev().take_while(|&at| !tokens[at].is(";")).find(is_name)?;
        }
        let call = Self::at(tokens, name)?;
        let has_it = |argument: &Tokens| argument.iter().any(|token| token.start == tokens[inner].start);
        let place = call.arguments.iter().position(has_it)?;
        Some((call, place))
    }
}

/// The index of the innermost bracket that is open at `inner`.
pub(super) fn enclosing_bracket(tokens: &[Token], inner: usize) -> Option<usize> {
    let mut depth = 0;
    for at in (0..inner).rev() {
        depth += tokens[at].nesting();
        if depth > 0 {
            return Some(at);
        }
    }
    None
}

/// The expressions between commas. Unlike in a list of types, a `<` is most often an operator here.
pub fn split_arguments<'a, 't>(tokens: &'t [Token<'a>]) -> Vec<&'t [Token<'a>]> {
    let mut parts = Vec::new();
    let (mut depth, mut start, mut at) = (0, 0, 0);
    while let Some(token) = tokens.get(at) {
        depth += token.nesting();
        if depth == 0 && token.is(",") {
            parts.push(&tokens[start..at]);
            start = at + 1;
        } else if token.is("<")
            && at > 0
            && tokens[at - 1].kind == Kind::Word
            && let Some(close) = closing_angle(&tokens[at..])
            && tokens.get(at + close + 1).is_none_or(|next| next.is_any(&["(", "{", ":", "*", "&"]))
        {
            at += close;
        }
        at += 1;
    }
    if start < tokens.len() {
        parts.push(&tokens[start..]);
    }
    parts
}
