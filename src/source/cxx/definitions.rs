//! The macros and constants that a source defines.

use std::ops::Range;

use super::conditions::Conditions;
use super::scopes::{Scope, Scopes};
use super::token::{Kind, Token, closing_angle, span, tokens};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    Macro,
    Constexpr,
    /// Its value may be known only at run time.
    Const,
    Enumerator,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Definition<'a> {
    pub name: &'a str,
    pub form: Form,
    /// Where its directive or its name starts.
    pub start: usize,
    /// For a macro, this is all that follows its name. It is empty for an enumerator without a value.
    pub value: Range<usize>,
    pub line: u32,
    /// The start of the `#if` around it that makes way for a `-D` of its name.
    pub guard: Option<usize>,
    /// It stands in some `#if` that asks about its name.
    pub is_asked_about: bool,
    /// It stands in an `#if` other than its own guard and the file's.
    pub conditional: bool,
    /// Where the file's next `#undef` of this macro starts.
    pub undefined_at: Option<usize>,
    pub scope: Scope,
}

/// Gives them in the order of the source.
pub fn definitions(text: &[u8]) -> Vec<Definition<'_>> {
    let tokens: Vec<_> = tokens(text).collect();
    let mut reader = Reader {
        found: vec![],
        conditions: Conditions::new(&tokens),
        scopes: Scopes::default(),
        declaring: None,
        suspended: vec![],
    };
    let mut index = 0;
    while let Some(token) = tokens.get(index) {
        if token.kind == Kind::Directive {
            reader.read_directive(token);
        } else {
            index += reader.read_code(token, &tokens[..index], &tokens[index + 1..]);
        }
        index += 1;
    }
    reader.found
}

struct Reader<'a> {
    found: Vec<Definition<'a>>,
    conditions: Conditions<'a>,
    scopes: Scopes,
    /// What a name with a value would be in the present statement.
    declaring: Option<Form>,
    /// What that was before each open bracket.
    suspended: Vec<Option<Form>>,
}

impl<'a> Reader<'a> {
    fn read_directive(&mut self, directive: &Token<'a>) {
        self.conditions.read(directive);
        self.scopes.read_directive(directive);
        let parts = directive.parts();
        let [keyword, name, rest @ ..] = &parts[..] else { return };
        if keyword.is("define") {
            let end = rest.last().unwrap_or(name).end();
            self.define(name, Form::Macro, directive.start, name.end()..end);
        } else if keyword.is("undef") {
            for earlier in &mut self.found {
                if earlier.form == Form::Macro && name.is(earlier.name) {
                    earlier.undefined_at.get_or_insert(directive.start);
                }
            }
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
            b"constexpr" if !self.scopes.is_in_parentheses() => self.declaring = Some(Form::Constexpr),
            b"const" if !self.scopes.is_in_parentheses() => _ = self.declaring.get_or_insert(Form::Const),
            b"(" | b"[" => self.suspend(token, before),
            b"{" if before.last().is_some_and(|last| last.is("=")) => self.suspend(token, before),
            b")" | b"]" | b"}" => {
                self.scopes.close();
                self.declaring = self.suspended.pop().flatten();
            }
            b"{" => {
                self.declaring = None;
                self.suspend(token, before);
                self.declaring = self.scopes.is_in_enumeration().then_some(Form::Enumerator);
            }
            // After a `:` come a constructor's members, whose values define nothing.
            b":" if before.last().is_some_and(|last| last.is_any(&[")", "noexcept"])) => self.declaring = None,
            b";" => self.declaring = None,
            _ => return self.read_initialiser(token, before, after),
        }
        0
    }

    /// Opens a bracket, after which the present statement goes on.
    fn suspend(&mut self, bracket: &Token, before: &[Token]) {
        self.scopes.open(bracket, before);
        self.suspended.push(self.declaring.take());
    }

    /// Defines `name` if a value follows it, and gives the number of tokens of that.
    fn read_initialiser(&mut self, name: &Token<'a>, before: &[Token], after: &[Token]) -> usize {
        let Some(form) = self.declaring else { return 0 };
        if name.kind != Kind::Word || name.is("operator") {
            return 0;
        }
        if form == Form::Enumerator && after.first().is_some_and(|next| next.is_any(&[",", "}"])) {
            self.define(name, form, name.start, name.end()..name.end());
            return 0;
        }
        let Some(end) = end_of_initialiser(after, form) else { return 0 };
        let Some(value) = span(&after[1..end]) else { return 0 };
        self.define(name, form, name.start, value);
        // `const int Tile::N = 4;` defines a member.
        if let ([.., owner, first, second], Some(defined)) = (before, self.found.last_mut())
            && first.is(":")
            && second.is(":")
        {
            defined.scope.names.extend(owner.word().map(String::from));
        }
        if after[0].is("=") { end } else { end + 1 }
    }

    fn define(&mut self, name: &Token<'a>, form: Form, start: usize, value: Range<usize>) {
        let Some(word) = name.word() else { return };
        let open = &self.conditions.open;
        let guard = open.iter().position(|condition| condition.makes_way_for(word));
        let around = &open[..guard.unwrap_or(open.len())];
        self.found.push(Definition {
            name: word,
            form,
            start,
            value,
            line: name.line,
            guard: guard.map(|index| open[index].start),
            is_asked_about: open.iter().any(|condition| condition.tested().iter().any(|tested| tested.name == word)),
            conditional: around.iter().any(|condition| !condition.is_include_guard),
            undefined_at: None,
            scope: if form == Form::Macro { Scope::default() } else { self.scopes.current() },
        });
    }
}

/// Where the value ends, if `rest` starts with `= value`, `{value}` or `(4)`.
fn end_of_initialiser(rest: &[Token], form: Form) -> Option<usize> {
    let [first, second, ..] = rest else { return None };
    // Other parentheses hold a function's parameters.
    let is_bracketed = form != Form::Enumerator && (first.is("{") || (first.is("(") && second.kind == Kind::Number));
    if !is_bracketed && !first.is("=") {
        return None;
    }
    let (mut depth, mut open_conditions) = (0, 0);
    let mut index = 1;
    while let Some(token) = rest.get(index) {
        depth += token.nesting();
        match token.directive_name() {
            Some("if" | "ifdef" | "ifndef") => open_conditions += 1,
            Some("endif") if open_conditions > 0 => open_conditions -= 1,
            Some("else" | "elif") if open_conditions > 0 => {}
            // The last enumerator of a branch needs no comma.
            Some(_) if form == Form::Enumerator && depth == 0 && open_conditions == 0 => return Some(index),
            Some(_) => return None,
            None => {}
        }
        if is_bracketed && depth < 0 {
            let ends_declarator = rest.get(index + 1).is_some_and(|next| next.is_any(&[",", ";"]));
            return (ends_declarator && open_conditions == 0).then_some(index);
        }
        if is_bracketed && token.is(";") {
            return None;
        }
        if !is_bracketed && (depth < 0 || (depth == 0 && token.is_any(&[",", ";"]))) {
            return (open_conditions == 0).then_some(index);
        }
        index += 1 + template_arguments(&rest[index..]);
    }
    None
}

/// How many tokens after the first are its template arguments, whose commas end no value.
fn template_arguments(tokens: &[Token]) -> usize {
    let [name, open, next, ..] = tokens else { return 0 };
    if name.kind != Kind::Word || !open.is("<") || next.is_any(&["<", "="]) {
        return 0;
    }
    let Some(close) = closing_angle(&tokens[1..]) else { return 0 };
    // In `A = x < y, B = z > w` the angles are comparisons.
    let assigns = |three: &[Token]| three[1].is("=") && three[0].kind == Kind::Word && !three[2].is("=");
    if tokens[..=close + 1].windows(3).any(assigns) { 0 } else { close + 1 }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::source::cxx::tunables;

    const SOURCE: &str = "#ifndef K_H\n#define K_H\n#define TILE (4 * 4) // sixteen\n#if !defined(BM)\n#define BM 0x80u\n#endif\n\
        static constexpr int A = 2, B{3}, C = pick<A, B>::value;\nenum { E = 1, F };\n\
        template <const int N = 4> int f(const int x = 5) const { const int local = 1 << 10; int y = 7; }\n#define SQ(x) 2\n#endif";

    #[test]
    fn every_form_is_found_with_its_value() {
        let found = definitions(SOURCE.as_bytes());
        let summary = found.iter().map(|d| {
            format!("{}{}={}", d.name, if d.guard.is_some() { "?" } else { "" }, SOURCE[d.value.clone()].trim())
        });
        let expected =
            "K_H?=; TILE=(4 * 4); BM?=0x80u; A=2; B=3; C=pick<A, B>::value; E=1; F=; local=1 << 10; SQ=(x) 2";
        assert_eq!(summary.collect::<Vec<_>>().join("; "), expected);
        assert_eq!(found.iter().filter(|d| d.scope.is_local).map(|d| d.name).collect::<Vec<_>>(), ["local"]);
    }

    #[test]
    fn only_free_integers_are_tunable() {
        let found: Vec<_> =
            tunables(SOURCE).into_iter().map(|t| format!("{}={}@{}", t.name, t.value, t.line)).collect();
        assert_eq!(found, ["TILE=16@3", "BM=128@5", "A=2@7", "B=3@7", "local=1024@9"]);
    }
}
