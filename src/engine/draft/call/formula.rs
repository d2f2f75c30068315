//! Puts an expression of C++ into the words of a launch's formulas. Their parser then judges the result.

use super::reader::{Reader, Site};
use crate::launch::Element;
use crate::source::cxx::host::Call;
use crate::source::cxx::{Kind, Token, Variable, closing_bracket, integer, spell};
use crate::support::expr::Expr;

/// What C++ computes an expression in.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Arithmetic {
    Integer,
    /// It is floating point, with a whole value.
    Whole,
    Real,
}

#[derive(Clone)]
pub struct Term {
    pub text: String,
    pub arithmetic: Arithmetic,
    /// It divides integers, which a formula for a float would not round.
    pub truncates: bool,
}

impl Term {
    pub fn integer(text: impl ToString) -> Self {
        Self { text: text.to_string(), arithmetic: Arithmetic::Integer, truncates: false }
    }

    /// Its formula, if its value is whole.
    pub fn whole(&self) -> Option<Expr> {
        if self.arithmetic == Arithmetic::Real { None } else { Some(Expr::parse(&self.text).ok()?.simplified()) }
    }

    /// Its formula for an argument that is a float.
    pub fn real(&self) -> Option<Expr> {
        let expr = self.whole().or_else(|| Some(Expr::parse(&self.text).ok()?.tidied()))?;
        let is_worked_out = self.arithmetic != Arithmetic::Real && expr.names().is_empty();
        (is_worked_out || !self.truncates).then_some(expr)
    }

    /// The same value as one operand, whatever stands around it.
    pub fn enclosed(self) -> Self {
        match self.whole() {
            Some(expr) if expr.names().is_empty() => Self { text: format!("({expr})"), truncates: false, ..self },
            _ => Self { text: format!("({})", self.text), ..self },
        }
    }

    /// Formulas neither round a fraction nor wrap, so only the conversions that do neither are followed.
    pub fn converted_to(self, element: Element) -> Option<Self> {
        let term = self.enclosed();
        if element.is_float() {
            return Some(Self { arithmetic: term.arithmetic.max(Arithmetic::Whole), ..term });
        }
        let (least, most) = element.range();
        let fits = match term.whole()?.eval(&Default::default()) {
            Ok(value) => (least..=most).contains(&(value as f64)),
            Err(_) => element.size() >= 4,
        };
        fits.then_some(Self { arithmetic: Arithmetic::Integer, ..term })
    }
}

impl<'a> Reader<'a> {
    pub fn term(&self, tokens: &[Token<'a>], site: &Site<'a>) -> Option<Term> {
        let _step = self.step()?;
        let mut term = Term::integer("");
        let (mut rest, mut last, mut divides) = (tokens, None, false);
        while let Some(first) = rest.first() {
            if first.kind == Kind::Mark && !first.is_any(&["(", "."]) {
                // The marks of one operator, such as `<<`, stay together.
                let is_joined = rest.get(1).is_some_and(|next| next.kind == Kind::Mark && next.start == first.end());
                term.text += &format!("{}{}", spell(&rest[..1]), if is_joined { "" } else { " " });
                divides = first.is("/");
                rest = &rest[1..];
                continue;
            }
            let (operand, length) = self.operand(rest, site)?;
            let are_integers = last == Some(Arithmetic::Integer) && operand.arithmetic == Arithmetic::Integer;
            term.truncates |= operand.truncates || (divides && are_integers);
            term.arithmetic = term.arithmetic.max(operand.arithmetic);
            if divides && term.arithmetic != Arithmetic::Integer {
                term.arithmetic = Arithmetic::Real;
            }
            term.text += &format!("{} ", operand.text);
            (rest, last) = (&rest[length..], Some(operand.arithmetic));
        }
        term.text.truncate(term.text.trim_end().len());
        (term.text.len() < 4096).then_some(term)
    }

    /// The operand that `tokens` start with, and its number of tokens.
    fn operand(&self, tokens: &[Token<'a>], site: &Site<'a>) -> Option<(Term, usize)> {
        let _step = self.step()?;
        match tokens {
            [open, ..] if open.is("(") => {
                let close = closing_bracket(tokens)?;
                let Some(element) = self.scalar_type(&tokens[1..close], site) else {
                    return Some((self.term(&tokens[1..close], site)?.enclosed(), close + 1));
                };
                let (operand, length) = self.operand(&tokens[close + 1..], site)?;
                Some((operand.converted_to(element)?, close + 1 + length))
            }
            [first, ..] if first.kind == Kind::Number || first.is(".") => number(tokens),
            [std, first, second, rest @ ..] if std.is("std") && first.is(":") && second.is(":") => {
                self.operand(rest, site).map(|(term, length)| (term, length + 3))
            }
            [name, dot, size, open, _, ..] if dot.is(".") && size.is("size") && open.is("(") => {
                Some((self.vector_size(name.word()?, site)?, 5))
            }
            [name, dot, member, ..] if dot.is(".") => Some((self.value(name.word()?, member.word(), site)?, 3)),
            [name, ..] => match Call::at(tokens, 0) {
                Some(call) => Some((self.call(&call, &tokens[call.at..call.end], site)?, call.end)),
                None => Some((self.value(name.word()?, None, site)?, 1)),
            },
            [] => None,
        }
    }

    /// `tokens` are those of `call`, which may also be a cast or a use of a macro.
    fn call(&self, call: &Call, tokens: &[Token<'a>], site: &Site<'a>) -> Option<Term> {
        let own = |part: &[Token]| {
            let start = tokens.iter().position(|token| part.first().is_some_and(|first| first.start == token.start))?;
            tokens.get(start..start + part.len())
        };
        let arguments: Vec<_> = call.arguments.iter().map(|argument| own(argument)).collect::<Option<_>>()?;
        match (call.name, &arguments[..]) {
            ("sizeof", [of]) => return self.size_of(of, site).map(Term::integer),
            ("ceil" | "ceilf", [quotient]) => return self.ceiling(quotient, site),
            _ => {}
        }
        let terms: Vec<_> = arguments.iter().map(|argument| self.term(argument, site)).collect::<Option<_>>()?;
        let cast = if call.name == "static_cast" { own(call.template_arguments.first()?)? } else { &tokens[..1] };
        if let (Some(element), [term]) = (self.scalar_type(cast, site), &terms[..])
            && self.code.functions(call.name).next().is_none()
        {
            return term.clone().converted_to(element);
        }
        if self.code.has_macro(call.name) {
            let definition = &self.code.only_macro(call.name)?.definition;
            let names = definition.parameters.as_ref().filter(|names| names.len() == terms.len())?;
            let arguments = names.iter().copied().zip(terms).collect();
            return self.term(&definition.body, &Site { arguments, ..site.clone() });
        }
        if self.code.functions(call.name).next().is_some() {
            return self.result_of(call.name, terms);
        }
        let arithmetic = terms.iter().map(|term| term.arithmetic).max()?;
        let (name, arithmetic) = match call.name {
            "min" | "max" => (call.name, arithmetic),
            "sqrt" | "sqrtf" => ("sqrt", Arithmetic::Real),
            _ => return None,
        };
        let texts: Vec<_> = terms.iter().map(|term| term.text.as_str()).collect();
        let truncates = terms.iter().any(|term| term.truncates);
        Some(Term { text: format!("{name}({})", texts.join(", ")), arithmetic, truncates })
    }

    /// The result of a function of the source that has nothing but a `return`.
    fn result_of(&self, name: &str, terms: Vec<Term>) -> Option<Term> {
        let (function, head) = self.code.only_function(name)?;
        if head.arguments.len() != terms.len() {
            return None;
        }
        let mut site = Site::outside_functions();
        for (parameter, term) in head.arguments.iter().zip(terms) {
            let variable = Variable::read(parameter);
            let name = parameter.iter().rfind(|token| token.word() == variable.name.as_deref())?;
            let term = match self.number_type(&variable.type_name) {
                Some(of) => term.converted_to(of.element)?,
                None if term.arithmetic == Arithmetic::Integer => term.enclosed(),
                None => return None,
            };
            site.arguments.push((name.text, term));
        }
        let result = self.term(function.returned()?, &site)?;
        match self.scalar_type(function.tokens().get(head.at.checked_sub(1)?..head.at)?, &site) {
            Some(element) => result.converted_to(element),
            None => (result.arithmetic == Arithmetic::Integer).then(|| result.enclosed()),
        }
    }

    /// `ceil(n / (float) size)`, and the like.
    fn ceiling(&self, tokens: &[Token<'a>], site: &Site<'a>) -> Option<Term> {
        let all = self.term(tokens, site)?;
        if all.arithmetic != Arithmetic::Real {
            return Some(Term { arithmetic: Arithmetic::Whole, ..all.enclosed() });
        }
        let mut slash = self.operand(tokens, site)?.1;
        while tokens.get(slash)?.is("*") {
            slash += 1 + self.operand(&tokens[slash + 1..], site)?.1;
        }
        let (divisor, length) = self.operand(&tokens[slash + 1..], site)?;
        if !tokens[slash].is("/") || slash + 1 + length != tokens.len() {
            return None;
        }
        let dividend = self.term(&tokens[..slash], site)?;
        let text = format!("ceil_div({}, {})", dividend.whole()?, divisor.whole()?);
        Some(Term { text, arithmetic: Arithmetic::Whole, truncates: all.truncates })
    }
}

/// The number that `tokens` start with. `.5f` is two tokens, and `1e-5` three.
fn number(tokens: &[Token]) -> Option<(Term, usize)> {
    let mut length = if tokens[0].is(".") { 2 } else { 1 };
    let first = tokens.get(length - 1)?.text;
    if length == 1
        && let Some(value) = integer(first)
    {
        return Some((Term::integer(value), 1));
    }
    if first.ends_with(b"e") || first.ends_with(b"E") {
        length += 2;
    }
    let value: f64 = spell(tokens.get(..length)?).trim_end_matches(['f', 'F']).parse().ok()?;
    let arithmetic = if value.fract() == 0.0 && value < 1e15 { Arithmetic::Whole } else { Arithmetic::Real };
    Some((Term { text: format!("{value:?}"), arithmetic, truncates: false }, length))
}
