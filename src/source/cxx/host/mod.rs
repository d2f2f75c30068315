//! Host code as far as it bears on a launch: calls, the variables in them, and what may change those.

mod calls;
mod locals;
mod writes;

use std::cell::OnceCell;

pub use calls::{Call, split_arguments};
pub use locals::{Initial, Local};
pub use writes::Write;

use super::definitions::{Form, definitions};
use super::expansion::{self, Macro};
use super::outline::{Declaration, declarations};
use super::signatures::alias_names;
use super::token::{Kind, Token, has_launch, spell, tokens};

/// The functions, variables and macros of some files.
#[derive(Default)]
pub struct HostCode<'a> {
    pub items: Vec<Item<'a>>,
    macros: Vec<NamedMacro<'a>>,
    /// An `#undef` names each of these.
    undefined: Vec<&'a [u8]>,
    /// For each file, these are the offsets of its `#if`, `#else` and `#endif`.
    branches: Vec<Vec<usize>>,
}

/// A macro, or an enumerator with a value, which is read as a macro in parentheses.
pub struct NamedMacro<'a> {
    name: &'a [u8],
    pub definition: Macro<'a>,
    pub is_enumerator: bool,
    pub line: SourceLine,
}

/// One declaration at namespace scope.
pub struct Item<'a> {
    /// This is an index into the files that were read.
    pub file: usize,
    declaration: Declaration<'a>,
    locals: OnceCell<Vec<Local<'a>>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct SourceLine {
    pub file: usize,
    pub number: u32,
}

impl<'a> Item<'a> {
    pub fn tokens(&self) -> &[Token<'a>] {
        self.declaration.tokens()
    }

    pub fn line(&self, at: usize) -> SourceLine {
        SourceLine { file: self.file, number: self.tokens()[at].line }
    }

    pub fn is_function(&self) -> bool {
        self.declaration.body().is_some()
    }

    /// The name and the parameters of the function that it declares, which read as a call of it does.
    pub fn head(&self) -> Option<Call<'_>> {
        let mut depth = 0;
        for (at, token) in self.tokens().iter().enumerate().take_while(|(_, token)| !token.is("{")) {
            let is_name = token.word().is_some_and(|word| !word.starts_with("__") && word != "template");
            if depth == 0
                && is_name
                && let Some(call) = Call::at(self.tokens(), at)
            {
                return Some(call);
            }
            depth += token.nesting();
        }
        None
    }

    /// The place of `name` among its template's parameters.
    pub fn template_parameter(&self, name: &str) -> Option<usize> {
        let parameters = split_arguments(self.declaration.template_parameters()?);
        parameters.iter().position(|parameter| {
            parameter.iter().take_while(|token| !token.is("=")).last().is_some_and(|last| last.is(name))
        })
    }

    /// The conditions of the `if`s whose blocks hold the token `at`, each with what it must be for that to be reached.
    pub fn conditions(&self, mut at: usize) -> Vec<(Call<'_>, bool)> {
        let tokens = self.tokens();
        let opening = |close: usize| calls::enclosing_bracket(tokens, close);
        let condition = |brace: usize| {
            let keyword = opening(brace.checked_sub(1)?)?.checked_sub(1)?;
            Call::at(tokens, keyword).filter(|call| call.name == "if" && call.end == brace)
        };
        let mut found = Vec::new();
        while let Some(open) = opening(at) {
            match &tokens[..open] {
                [.., close, keyword] if close.is("}") && keyword.is("else") => {
                    found.extend(opening(open - 2).and_then(condition).map(|call| (call, false)));
                }
                _ => found.extend(condition(open).map(|call| (call, true))),
            }
            at = open;
        }
        found
    }

    /// The value of a function whose body is one `return`.
    pub fn returned(&self) -> Option<&[Token<'a>]> {
        let body = self.declaration.body()?;
        match &self.tokens()[self.tokens().partition_point(|token| token.start < body.start)..] {
            [keyword, value @ .., _, _] if keyword.is("return") => Some(value),
            _ => None,
        }
    }
}

impl<'a> HostCode<'a> {
    pub fn new(files: impl IntoIterator<Item = &'a [u8]>) -> Self {
        let mut code = Self::default();
        for (file, text) in files.into_iter().enumerate() {
            for declaration in declarations(text) {
                code.items.push(Item { file, declaration, locals: OnceCell::new() });
            }
            let mut branches = Vec::new();
            for directive in tokens(text).filter(|token| token.kind == Kind::Directive) {
                if let Some((name, definition)) = expansion::definition(&directive.parts()) {
                    let line = SourceLine { file, number: directive.line };
                    code.macros.push(NamedMacro { name, definition, is_enumerator: false, line });
                } else if directive.directive_name().is_some_and(|name| name.contains("if") || name == "else") {
                    branches.push(directive.start);
                } else if let [keyword, name, ..] = directive.parts()[..]
                    && keyword.is("undef")
                {
                    code.undefined.push(name.text);
                }
            }
            code.branches.push(branches);
            for found in definitions(text) {
                if found.form == Form::Enumerator && !found.scope.is_member {
                    let definition = Macro { parameters: None, body: tokens(&text[found.value]).collect() };
                    let (name, line) = (found.name.as_bytes(), SourceLine { file, number: found.line });
                    code.macros.push(NamedMacro { name, definition, is_enumerator: true, line });
                }
            }
        }
        code
    }

    /// Every call of the function or kernel `name`, with the item that has it.
    pub fn calls(&self, name: &str) -> Vec<(&Item<'a>, Call<'_>)> {
        let mut found = Vec::new();
        for item in &self.items {
            let tokens = item.tokens();
            let body = tokens.iter().position(|token| token.is("{")).unwrap_or(tokens.len());
            for at in body..tokens.len() {
                if tokens[at].is(name) && !is_member(tokens, at) {
                    found.extend(Call::at(tokens, at).map(|call| (item, call)));
                }
            }
        }
        found
    }

    /// The lines of the macros that launch the kernel `name`.
    pub fn launches_in_macros(&self, name: &str) -> Vec<SourceLine> {
        let launches = |body: &[Token]| has_launch(body) && body.iter().any(|token| token.is(name));
        self.macros.iter().filter(|named| launches(&named.definition.body)).map(|named| named.line).collect()
    }

    pub fn has_macro(&self, name: &str) -> bool {
        self.macros.iter().any(|named| named.name == name.as_bytes())
    }

    /// The macro `name`, unless it has unlike definitions or is undefined somewhere.
    pub fn only_macro(&self, name: &str) -> Option<&NamedMacro<'a>> {
        let mut all = self.macros.iter().filter(|named| named.name == name.as_bytes());
        if self.undefined.contains(&name.as_bytes()) {
            return None;
        }
        let first = all.next()?;
        all.all(|other| spell(&other.definition.body) == spell(&first.definition.body)).then_some(first)
    }

    /// The items that declare or define a function `name`.
    pub fn functions(&self, name: &str) -> impl Iterator<Item = (&Item<'a>, Call<'_>)> {
        let mentioning = self.items.iter().filter(move |item| item.tokens().iter().any(|token| token.is(name)));
        mentioning.filter_map(|item| Some((item, item.head()?))).filter(move |(_, head)| head.name == name)
    }

    /// The definition of the function `name`, unless it is overloaded.
    pub fn only_function(&self, name: &str) -> Option<(&Item<'a>, Call<'_>)> {
        only(self.functions(name).filter(|(item, _)| item.is_function() && item.declaration.kernel().is_none()))
    }

    /// The variable `name` at namespace scope, unless there are several.
    pub fn only_global(&self, name: &str) -> Option<(&Item<'a>, &Local<'a>)> {
        let items = self.items.iter().filter(|item| !item.is_function());
        let mentioning = items.filter(|item| item.tokens().iter().any(|token| token.is(name)));
        only(mentioning.filter_map(|item| Some((item, item.local(name, item.tokens().len() - 1)?))))
    }

    /// Whether the name of a type is given more than once, as in the branches of an `#if`.
    pub fn has_several_aliases(&self, name: &str) -> bool {
        let aliases = self.items.iter().flat_map(|item| alias_names(item.tokens())).filter(|alias| *alias == name);
        aliases.count() + self.macros.iter().filter(|named| named.name == name.as_bytes()).count() > 1
    }

    /// Whether the statement at `earlier` has run whenever `later` is reached.
    pub fn always_precedes(&self, item: &Item, earlier: usize, later: usize) -> bool {
        let tokens = item.tokens();
        if earlier >= later || later >= locals::end_of_block(tokens, earlier) {
            return false;
        }
        let between = tokens[earlier].start..tokens[later].start;
        let has_label = tokens[earlier..later].iter().any(|token| token.is_any(&["case", "default"]));
        !has_label && !self.branches[item.file].iter().any(|branch| between.contains(branch))
    }
}

fn only<T>(mut all: impl Iterator<Item = T>) -> Option<T> {
    let first = all.next()?;
    if all.next().is_none() { Some(first) } else { None }
}

/// Whether the word at `at` follows a `.` or a `->`.
fn is_member(tokens: &[Token], at: usize) -> bool {
    match &tokens[..at] {
        [.., dot] if dot.is(".") => true,
        [.., minus, angle] => minus.is("-") && angle.is(">"),
        _ => false,
    }
}
