//! The namespaces, classes and functions that are open at some point of a source.

use super::token::{Token, closing_angle};

/// Where a name is declared.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Scope {
    /// The namespaces, classes and the function around it, the outermost first.
    pub names: Vec<String>,
    /// It is inside a function.
    pub is_local: bool,
    /// It is inside a class or an `enum class`.
    pub is_member: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Bracket {
    Parenthesis,
    Namespace,
    Class,
    /// A plain `enum`, whose names belong to the scope around it.
    Enumeration,
    ScopedEnumeration,
    Block,
}

#[derive(Default)]
pub struct Scopes {
    /// Each open bracket, with the names that it adds.
    brackets: Vec<(Bracket, Vec<String>)>,
    /// The brackets at each open `#if`, from which each of its branches starts.
    at_conditions: Vec<Vec<(Bracket, Vec<String>)>>,
}

impl Scopes {
    pub fn read_directive(&mut self, directive: &Token) {
        match directive.directive_name() {
            Some("if" | "ifdef" | "ifndef") => self.at_conditions.push(self.brackets.clone()),
            Some("else" | "elif") => {
                if let Some(brackets) = self.at_conditions.last() {
                    self.brackets.clone_from(brackets);
                }
            }
            Some("endif") => _ = self.at_conditions.pop(),
            _ => {}
        }
    }

    pub fn open(&mut self, bracket: &Token, before: &[Token]) {
        if !bracket.is("{") {
            self.brackets.push((Bracket::Parenthesis, vec![]));
            return;
        }
        let start = before.iter().rposition(|token| token.is_any(&[";", "{", "}"])).map_or(0, |end| end + 1);
        let (kind, mut names) = opened_by(&before[start..]);
        // Within a function, the word before parentheses is an `if` or a call.
        if kind == Bracket::Block && self.has(Bracket::Block) {
            names.clear();
        }
        self.brackets.push((kind, names));
    }

    pub fn close(&mut self) {
        self.brackets.pop();
    }

    pub fn is_in_parentheses(&self) -> bool {
        matches!(self.brackets.last(), Some((Bracket::Parenthesis, _)))
    }

    pub fn is_in_enumeration(&self) -> bool {
        matches!(self.brackets.last(), Some((Bracket::Enumeration | Bracket::ScopedEnumeration, _)))
    }

    pub fn current(&self) -> Scope {
        Scope {
            names: self.brackets.iter().flat_map(|(_, names)| names.clone()).collect(),
            is_local: self.has(Bracket::Block),
            is_member: self.has(Bracket::Class) || self.has(Bracket::ScopedEnumeration),
        }
    }

    fn has(&self, kind: Bracket) -> bool {
        self.brackets.iter().any(|(open, _)| *open == kind)
    }
}

/// What a `{` after `head` opens, and its names.
fn opened_by(head: &[Token]) -> (Bracket, Vec<String>) {
    let head = outermost(head);
    let position = |words: &[&str]| head.iter().position(|token| token.is_any(words));
    let words_after = |index: usize| head[index + 1..].iter().filter_map(Token::word).map(String::from);
    if let Some(keyword) = position(&["namespace"]) {
        let is_inline = position(&["inline"]).is_some();
        return (Bracket::Namespace, if is_inline { vec![] } else { words_after(keyword).collect() });
    }
    if head.last().is_some_and(|last| last.is_any(&["\"C\"", "\"C++\""])) {
        return (Bracket::Namespace, vec![]);
    }
    let is_attribute = |word: &str| word.starts_with("__") || matches!(word, "alignas" | "noexcept" | "final");
    let mut called = None;
    for pair in head.windows(2) {
        if pair[1].is("(") && pair[0].word().is_some_and(|word| !is_attribute(word)) {
            called = pair[0].word();
        }
    }
    let is_function_or_value = head.last().is_some_and(|last| last.is_any(&[")", "="]));
    let keyword = if is_function_or_value { None } else { position(&["enum", "struct", "class", "union"]) };
    let Some(keyword) = keyword else {
        return (Bracket::Block, Vec::from_iter(called.map(String::from)));
    };
    let name = words_after(keyword).find(|word| !is_attribute(word) && word != "class" && word != "struct");
    if !head[keyword].is("enum") {
        (Bracket::Class, Vec::from_iter(name))
    } else if position(&["class", "struct"]).is_some() {
        (Bracket::ScopedEnumeration, Vec::from_iter(name))
    } else {
        (Bracket::Enumeration, vec![])
    }
}

/// `head` without a template's parameters, and without what is inside brackets.
fn outermost<'a>(head: &[Token<'a>]) -> Vec<Token<'a>> {
    let (mut kept, mut depth, mut index) = (vec![], 0, 0);
    while let Some(token) = head.get(index) {
        if token.is("template") {
            index += closing_angle(&head[index + 1..]).map_or(0, |close| close + 1);
        } else if depth == 0 || depth + token.nesting() == 0 {
            kept.push(*token);
        }
        depth = (depth + token.nesting()).max(0);
        index += 1;
    }
    kept
}
