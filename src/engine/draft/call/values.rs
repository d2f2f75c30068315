//! Follows a name in the host code to its value: a number, a `dim3`, or the allocation of a pointer.

use super::formula::{Arithmetic, Term};
use super::reader::{Reader, Site};
use crate::options::Key;
use crate::source::cxx::host::{Call, Initial, Item, Local, SourceLine, Write, split_arguments};
use crate::source::cxx::{Token, closing_bracket};

pub const AXES: [&str; 3] = ["x", "y", "z"];
const ALLOCATORS: [&str; 5] = ["cudaMalloc", "cudaMallocManaged", "cudaMallocAsync", "cudaMallocHost", "cudaHostAlloc"];

/// A variable as it is seen from some site.
pub struct Seen<'a> {
    pub owner: &'a Item<'a>,
    pub local: &'a Local<'a>,
    /// This is the site of its declaration.
    pub home: Site<'a>,
    /// The index of the use, if that is in the same function.
    used_at: Option<usize>,
}

impl<'a> Seen<'a> {
    /// What the caller passes for it, if it is a parameter.
    pub fn passed(&self) -> Option<(&'a [Token<'a>], Site<'a>)> {
        let Initial::Parameter(place) = self.local.initial else { return None };
        let (site, call) = self.home.frame.as_ref()?.caller.as_ref()?;
        Some((call.arguments.get(place)?, site.clone()))
    }
}

/// `name` or `name.member`, if `tokens` are no more than that.
pub fn place<'a>(tokens: &[Token<'a>]) -> Option<(&'a str, Option<&'a str>)> {
    match tokens {
        [name] => Some((name.word()?, None)),
        [name, dot, member] if dot.is(".") => Some((name.word()?, Some(member.word()?))),
        _ => None,
    }
}

/// The items in the brackets that are all of `tokens`.
fn list<'a, 't>(tokens: &'t [Token<'a>]) -> Option<Vec<&'t [Token<'a>]>> {
    let is_list = tokens.first()?.nesting() == 1 && closing_bracket(tokens) == Some(tokens.len() - 1);
    is_list.then(|| split_arguments(&tokens[1..tokens.len() - 1]))
}

impl<'a> Reader<'a> {
    pub fn variable(&self, name: &str, site: &Site<'a>) -> Option<Seen<'a>> {
        if let Some(frame) = &site.frame {
            if let Some(local) = frame.function.local(name, site.at) {
                let (owner, home) = (frame.function, site.moved_to(local.at));
                return Some(Seen { owner, local, home, used_at: Some(site.at) });
            }
            if frame.function.template_parameter(name).is_some() {
                return None;
            }
        }
        let (owner, local) = self.code.only_global(name)?;
        if self.code.has_macro(name) {
            return None;
        }
        Some(Seen { owner, local, home: Site::new(owner, local.at, None), used_at: None })
    }

    /// The value, with the line that gives it.
    pub fn defined_value(
        &self,
        name: &str,
        member: Option<&str>,
        site: &Site<'a>,
    ) -> Option<(Term, Option<SourceLine>)> {
        let seen = self.variable(name, site);
        let is_parameter = |seen: &Seen| matches!(seen.local.initial, Initial::Parameter(_));
        let can_be_overridden = seen.as_ref().is_none_or(|seen| seen.local.is_const && !is_parameter(seen));
        if seen.is_none()
            && let Some(frame) = &site.frame
            && frame.function.template_parameter(name).is_some()
        {
            let (argument, site) = self.template_argument(name, frame)?;
            return Some((self.term(&argument, &site)?.enclosed(), site.line()));
        }
        if can_be_overridden && self.settings.get(&Key::define(name)).is_some() {
            let is_integer = member.is_none() && self.settings.names().contains_key(name);
            return is_integer.then(|| (Term::integer(name), None));
        }
        if let Some(seen) = seen {
            return self.variable_value(&seen, member).map(|(term, line)| (term, Some(line)));
        }
        if let ("true" | "false", None) = (name, member) {
            return Some((Term::integer(u8::from(name == "true")), None));
        }
        let named = self.code.only_macro(name).filter(|named| named.definition.parameters.is_none())?;
        let term = self.member_of(&named.definition.body, member, &site.moved_to(site.at))?;
        Some((if named.is_enumerator { term.enclosed() } else { term }, Some(named.line)))
    }

    /// A variable has a value if it is given one just once.
    fn variable_value(&self, seen: &Seen<'a>, member: Option<&str>) -> Option<(Term, SourceLine)> {
        let Seen { owner, local, home, .. } = seen;
        let tokens = owner.tokens();
        if local.is_pointer {
            return None;
        }
        let mut line = owner.line(local.at);
        let term = match (&self.code.writes(owner, local, member)[..], &local.initial) {
            ([(_, at, Write::Assignment { value, is_of_member })], Initial::Nothing) => {
                if !self.code.always_precedes(owner, *at, seen.used_at?) {
                    return None;
                }
                line = owner.line(*at);
                let member = if *is_of_member { None } else { member };
                self.member_of(&tokens[value.clone()], member, &home.moved_to(*at))?
            }
            ([], Initial::Nothing) if local.type_name == "dim3" => Term::integer(1),
            ([], Initial::Value(value)) => self.member_of(&tokens[value.clone()], member, home)?,
            ([], Initial::List(range)) => self.listed(&local.type_name, &tokens[range.clone()], member, home)?,
            ([], Initial::Parameter(_)) => {
                let (passed, site) = seen.passed()?;
                line = site.line()?;
                self.member_of(passed, member, &site)?
            }
            _ => return None,
        };
        let type_name = match member {
            None => local.type_name.clone(),
            Some(_) if local.type_name == "dim3" || local.type_name == "auto" => "auto".into(),
            Some(_) => {
                self.source.fields(&local.type_name)?.into_iter().find(|f| f.name.as_deref() == member)?.type_name
            }
        };
        let term = match self.number_type(&type_name) {
            Some(of) if of.lanes == 1 => term.converted_to(of.element)?,
            None if type_name == "auto" => term.enclosed(),
            _ => return None,
        };
        Some((term, line))
    }

    /// The value of an expression, or of its member. A number is taken for the `dim3` that it converts to.
    pub fn member_of(&self, tokens: &[Token<'a>], member: Option<&str>, site: &Site<'a>) -> Option<Term> {
        let _step = self.step()?;
        let Some(member) = member else { return self.term(tokens, site) };
        match tokens {
            [dim3, rest @ ..] if dim3.is("dim3") => return self.listed("dim3", rest, Some(member), site),
            [open, ..] if open.is("{") => return self.listed("dim3", tokens, Some(member), site),
            [name] if name.word().is_some_and(|name| self.has_members(name, site)) => {
                return self.value(name.word()?, Some(member), site);
            }
            _ => {}
        }
        match AXES.iter().position(|axis| *axis == member)? {
            0 => Some(Term { arithmetic: Arithmetic::Integer, ..self.term(tokens, site).filter(is_whole)?.enclosed() }),
            _ => self.is_number(tokens, site).then(|| Term::integer(1)),
        }
    }

    fn has_members(&self, name: &str, site: &Site<'a>) -> bool {
        let Some(Seen { owner, local, .. }) = self.variable(name, site) else { return false };
        match &local.initial {
            Initial::Value(value) if local.type_name == "auto" => owner.tokens()[value.start].is("dim3"),
            _ => local.type_name == "dim3" || self.source.fields(&local.type_name).is_some(),
        }
    }

    /// Whether an expression is a number, known or not, rather than a `dim3`.
    fn is_number(&self, tokens: &[Token<'a>], site: &Site<'a>) -> bool {
        let seen = place(tokens).filter(|(_, member)| member.is_none()).and_then(|(name, _)| self.variable(name, site));
        seen.is_some_and(|seen| self.number_type(&seen.local.type_name).is_some()) || self.term(tokens, site).is_some()
    }

    /// The value that the list in `tokens` gives a variable of this type, or its member.
    fn listed(&self, type_name: &str, tokens: &[Token<'a>], member: Option<&str>, site: &Site<'a>) -> Option<Term> {
        let items = list(tokens)?;
        match (&items[..], member) {
            ([only], None) => self.term(only, site),
            (_, None) => None,
            ([only], Some(_)) if type_name == "dim3" => self.member_of(only, member, site),
            (_, Some(member)) if type_name == "dim3" => {
                match items.get(AXES.iter().position(|axis| *axis == member)?) {
                    Some(item) => self.member_of(item, Some(AXES[0]), site),
                    None => Some(Term::integer(1)),
                }
            }
            (_, Some(_)) => {
                let fields = self.source.fields(type_name)?;
                // A constructor may take its arguments in any order.
                if !self.code.calls(type_name).is_empty() {
                    return None;
                }
                let place = fields.iter().position(|field| field.name.as_deref() == member)?;
                let is_plain = tokens[0].is("{") && items.len() == fields.len();
                if is_plain { self.term(items[place], site) } else { None }
            }
        }
    }

    /// The size of a `std::vector` that keeps the one it was made with.
    pub fn vector_size(&self, name: &str, site: &Site<'a>) -> Option<Term> {
        let Seen { owner, local, home, .. } = self.variable(name, site)?;
        let Initial::List(range) = &local.initial else { return None };
        let made = &owner.tokens()[range.clone()];
        if local.type_name != "vector" || !made[0].is("(") || !self.code.writes(owner, local, None).is_empty() {
            return None;
        }
        self.term(list(made)?.first()?, &home).filter(is_whole).map(Term::enclosed)
    }

    /// The bytes that were allocated for a pointer, and the line of that. It points to elements of `element_size`.
    pub fn allocation(
        &self,
        tokens: &'a [Token<'a>],
        field: Option<&str>,
        element_size: Option<usize>,
        site: &Site<'a>,
    ) -> Option<(Term, SourceLine)> {
        let _step = self.step()?;
        if let Some(inner) = without_cast(tokens) {
            return self.allocation(inner, field, None, site);
        }
        let (name, member) = place(tokens)?;
        let member = member.or(field);
        let seen = self.variable(name, site)?;
        match &self.code.writes(seen.owner, seen.local, member)[..] {
            [] => {
                let (passed, site) = seen.passed()?;
                let element_size = if seen.local.type_name == "void" { None } else { element_size };
                self.allocation(passed, member, element_size, &site)
            }
            [(item, at, Write::Output(call))] if ALLOCATORS.contains(&call.name) => {
                let is_here = std::ptr::addr_eq(*item, seen.owner);
                if is_here && *at > seen.used_at? {
                    return None;
                }
                let site = match &site.frame {
                    Some(frame) if std::ptr::addr_eq(frame.function, *item) => site.moved_to(*at),
                    _ => Site::new(item, *at, None),
                };
                let pointee = match (element_size, member) {
                    (Some(size), None) => Some((seen.local.type_name.clone(), size)),
                    _ => None,
                };
                self.pointee.replace(pointee);
                let bytes = call.arguments.get(1).and_then(|bytes| self.term(bytes, &site));
                self.pointee.replace(None);
                Some((bytes?, item.line(*at)))
            }
            _ => None,
        }
    }
}

fn is_whole(term: &Term) -> bool {
    term.arithmetic != Arithmetic::Real
}

/// The pointer in `(float4*) p` or in `reinterpret_cast<float4*>(p)`.
fn without_cast<'a>(tokens: &'a [Token<'a>]) -> Option<&'a [Token<'a>]> {
    if tokens.first()?.is("(") {
        return tokens.get(closing_bracket(tokens)? + 1..);
    }
    let call = Call::at(tokens, 0).filter(|call| call.name.ends_with("_cast") && call.end == tokens.len())?;
    call.arguments.first().copied()
}
