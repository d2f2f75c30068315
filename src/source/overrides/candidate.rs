//! The definitions that an override could mean.

use std::collections::HashSet;
use std::ops::Range;
use std::path::Path;

use crate::source::cxx::{self, Definition, Form, Scope, Token};
use crate::source::tree::{File, Tree};
use crate::support::files::{self, tidy};
use crate::support::text;

#[derive(Clone, Debug)]
pub struct Candidate {
    pub name: String,
    /// The index of its file in the tree.
    pub file: usize,
    pub form: Form,
    pub start: usize,
    pub value: Range<usize>,
    pub line: u32,
    column: usize,
    /// The start of the `#if` around it that makes way for a `-D`.
    pub guard: Option<usize>,
    pub is_asked_about: bool,
    pub undefined_at: Option<usize>,
    pub scope: Scope,
    /// Its value on one line. For a macro that takes arguments, this starts with its parameters.
    pub written: String,
    pub takes_arguments: bool,
    /// Whether the preprocessor comes to it, or to its guard. `None` until the compiler has said.
    pub is_live: Option<bool>,
    /// Whether its value is known when compiling. `None` until the compiler has said.
    pub is_constant: Option<bool>,
}

/// The definitions of `names`, file by file and in order.
pub fn find(tree: &Tree, names: &[&str]) -> Vec<Candidate> {
    let mut found = vec![];
    for (index, file) in tree.files.iter().enumerate() {
        // Few of a library's headers hold one of the names, and only those are worth reading closely.
        if names.iter().any(|name| cxx::mentions(&file.text, name)) {
            let definitions = cxx::definitions(&file.text).into_iter().filter(|one| names.contains(&one.name));
            found.extend(definitions.map(|definition| Candidate::new(definition, file, index)));
        }
    }
    if found.iter().any(|candidate| candidate.file > 0) {
        let certain = certain_files(tree);
        for candidate in found.iter_mut().filter(|candidate| !certain.contains(&candidate.file)) {
            candidate.is_live = None;
        }
    }
    found
}

/// The indices of the files that are included outside of every `#if`, as far as their names leave no doubt.
fn certain_files(tree: &Tree) -> HashSet<usize> {
    let mut certain = HashSet::from([0]);
    for (index, file) in tree.own_files().enumerate() {
        if !certain.contains(&index) {
            continue;
        }
        for include in cxx::certain_includes(&file.text) {
            let beside = tidy(&file.path.with_file_name(&include.name));
            let is_named = |header: &File| header.path.ends_with(&include.name) || tidy(&header.path) == beside;
            let named: Vec<_> = (0..tree.files.len()).filter(|&header| is_named(&tree.files[header])).collect();
            if let [header] = named[..] {
                certain.insert(header);
            }
        }
    }
    certain
}

impl Candidate {
    fn new(definition: Definition, file: &File, index: usize) -> Self {
        let Definition { name, form, start, value, line, guard, is_asked_about, conditional, undefined_at, scope } =
            definition;
        let written = &file.text[value.clone()];
        let has_names = cxx::tokens(written).any(|token| token.word().is_some());
        let may_be_run_time = form == Form::Const && scope.is_local && has_names;
        Self {
            name: name.into(),
            file: index,
            written: String::from_utf8_lossy(written).split_whitespace().collect::<Vec<_>>().join(" "),
            takes_arguments: form == Form::Macro && written.starts_with(b"("),
            is_live: if conditional { None } else { Some(true) },
            is_constant: if may_be_run_time { None } else { Some(true) },
            column: file.text[..start].iter().rev().take_while(|&&byte| byte != b'\n').count() + 1,
            form,
            start,
            value,
            line,
            guard,
            is_asked_about,
            undefined_at,
            scope,
        }
    }

    pub fn is_macro(&self) -> bool {
        self.form == Form::Macro
    }

    /// Whether it is inside a function or a class.
    pub fn is_inner(&self) -> bool {
        self.scope.is_local || self.scope.is_member
    }

    /// Whether `tokens` name it with its scope.
    pub fn is_qualified_in(&self, tokens: &[Token]) -> bool {
        let Some(scope) = self.scope.names.last() else { return false };
        let words = [scope.as_str(), ":", ":", &self.name];
        tokens.windows(words.len()).any(|four| four.iter().zip(words).all(|(token, word)| token.is(word)))
    }

    /// Whether it is the definition at `place`, which is `[FILE:]LINE[.COLUMN]` or the name of a scope.
    pub fn is_at(&self, place: &str, tree: &Tree) -> bool {
        let (file, line) = place.rsplit_once(':').unwrap_or(("", place));
        let (line, column) = line.split_once('.').unwrap_or((line, ""));
        let Ok(line) = line.parse::<u32>() else {
            let names: Vec<_> = place.split("::").map(String::from).collect();
            return self.scope.names.ends_with(&names);
        };
        let is_in_file = if file.is_empty() { self.file == 0 } else { tidy(self.path(tree)).ends_with(file) };
        is_in_file && self.line == line && (column.is_empty() || column == self.column.to_string())
    }

    pub fn path<'a>(&self, tree: &'a Tree) -> &'a Path {
        &tree.files[self.file].path
    }

    /// The shortest place that means this one alone among `all`. A scope's name outlasts edits, so it comes first.
    pub fn place(&self, all: &[&Self], tree: &Tree) -> String {
        let file = match self.file {
            0 => String::new(),
            _ => format!("{}:", files::name(self.path(tree))),
        };
        let mut places = Vec::from_iter(self.scope.names.last().cloned());
        places.extend([format!("{file}{}", self.line), format!("{file}{}.{}", self.line, self.column)]);
        for place in places {
            if all.iter().filter(|other| other.is_at(&place, tree)).count() == 1 {
                return place;
            }
        }
        format!("{}:{}.{}", tidy(self.path(tree)).display(), self.line, self.column)
    }

    /// As in `k.cu:4: Tile::N = 16`.
    pub fn describe(&self, tree: &Tree) -> String {
        let (file, value) = (files::short(self.path(tree)), text::clip(&self.written, 40));
        let scope: String = self.scope.names.iter().map(|name| format!("{name}::")).collect();
        match self.form {
            Form::Macro => format!("{file}:{}: #define {} {value}", self.line, self.name),
            _ => format!("{file}:{}: {scope}{} = {value}", self.line, self.name),
        }
    }

    /// The text that takes the place of its value, with as many line breaks.
    pub fn replacement(&self, parameters: &str, value: &str, tree: &Tree) -> String {
        let line_breaks = cxx::line_breaks(&tree.files[self.file].text[self.value.clone()]);
        match self.form {
            Form::Macro => format!("{parameters} {value}{}", " \\\n".repeat(line_breaks)),
            _ if self.value.is_empty() => format!(" = {value}"),
            _ => format!("{value}{}", "\n".repeat(line_breaks)),
        }
    }
}
