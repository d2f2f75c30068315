//! Makes `param`s of the host code's variables, so that the sizes that share a variable there change together.

use super::Parameter;
use super::formula::Term;
use super::reader::{Identity, Reader, Site};
use super::values::place;
use crate::source::cxx::host::{Initial, Item};
use crate::source::cxx::{self, Token, closing_bracket};
use crate::support::expr::Names;

impl<'a> Reader<'a> {
    fn identity(&self, name: &'a str, member: Option<&str>, site: &Site<'a>) -> Identity<'a> {
        let declared = self.variable(name, site).map(|seen| (seen.owner.line(seen.local.at), seen.local.at));
        Identity { name, declared, member: member.map(String::from) }
    }

    /// Makes the variable that `tokens` name the `param` called `parameter`, and so too what callers pass for it.
    pub fn name_after(&mut self, parameter: &str, tokens: &[Token<'a>], field: Option<&str>, site: &Site<'a>) {
        let Some((name, member)) = place(tokens) else { return };
        let member = member.or(field);
        self.named.push((self.identity(name, member, site), parameter.into()));
        if let Some(seen) = self.variable(name, site)
            && self.code.writes(seen.owner, seen.local, member).is_empty()
            && let Some((passed, site)) = seen.passed()
        {
            self.name_after(parameter, passed, member, &site);
        }
    }

    /// Makes `param`s of the known variables that the size in `tokens` is worked out from, such as those of `B * T`.
    /// Each keeps its name, unless that is among the `taken`.
    pub fn name_factors(&mut self, tokens: &[Token<'a>], site: &Site<'a>, taken: &Names) {
        for (at, token) in tokens.iter().enumerate() {
            let is_member =
                [at.wrapping_sub(1), at + 1].iter().any(|&at| tokens.get(at).is_some_and(|dot| dot.is(".")));
            if is_member {
                continue;
            }
            let Some(name) = token.word() else { continue };
            let Some(seen) = self.variable(name, site) else { continue };
            if self.defined_value(name, None, site).is_none_or(|(term, _)| term.whole().is_none()) {
                continue;
            }
            let identity = self.identity(name, None, site);
            let is_new = self.named.iter().all(|(other, parameter)| *other != identity && parameter != name);
            if tokens.len() > 1 && is_new && !taken.contains_key(name) {
                self.name_after(name, &tokens[at..=at], None, site);
            }
            if let Some((passed, site)) = seen.passed() {
                self.name_factors(passed, &site, taken);
            } else if let Initial::Value(value) = &seen.local.initial {
                self.name_factors(&seen.owner.tokens()[value.clone()], &seen.home, taken);
            }
        }
    }

    /// The value of a name or of its member. One that was named after a `param` gives that, even if it is unknown.
    pub fn value(&self, name: &'a str, member: Option<&str>, site: &Site<'a>) -> Option<Term> {
        let _step = self.step()?;
        if let Some((_, term)) = site.arguments.iter().find(|(own, _)| *own == name.as_bytes()) {
            return member.is_none().then(|| term.clone());
        }
        let found = self.defined_value(name, member, site);
        let identity = self.identity(name, member, site);
        let Some((_, parameter)) = self.named.iter().find(|(named, _)| *named == identity) else {
            return found.map(|(term, _)| term);
        };
        let known = match found {
            None if self.changes_later(name, member, site) => return None,
            None => Parameter::Unknown,
            Some((term, line)) => match (term.whole().map(|expr| expr.eval(&Default::default())), line) {
                // A macro without parentheses is no single operand.
                (Some(Ok(value)), Some(line)) if is_one_operand(&term) => Parameter::Known(value, line),
                _ => return Some(term),
            },
        };
        self.parameters.borrow_mut().insert(parameter.clone(), known);
        Some(Term::integer(parameter))
    }

    /// Whether a variable may have another value at the launch than it has at `site`.
    fn changes_later(&self, name: &str, member: Option<&str>, site: &Site<'a>) -> bool {
        let Some(seen) = self.variable(name, site) else { return false };
        let is_here = |item: &Item| site.frame.as_ref().is_some_and(|frame| std::ptr::addr_eq(frame.function, item));
        self.code.writes(seen.owner, seen.local, member).iter().any(|(item, at, _)| !is_here(item) || *at > site.at)
    }
}

fn is_one_operand(term: &Term) -> bool {
    let tokens: Vec<_> = cxx::tokens(term.text.as_bytes()).collect();
    closing_bracket(&tokens) == Some(tokens.len().saturating_sub(1))
}
