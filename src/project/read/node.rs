//! A TOML value that knows its key and its line, so that every complaint can point at it.

use std::path::{Path, PathBuf};

use toml_edit::{ArrayOfTables, Document, Item, Table, TableLike, Value};

use crate::support::diagnostic::{Error, Result};
use crate::support::{files, text};

/// Parsed TOML, and the file that it belongs to.
pub struct TomlFile<'a> {
    path: &'a Path,
    document: Document<&'a str>,
    first_line: u32,
    /// Where each further line starts.
    line_starts: Vec<usize>,
}

impl<'a> TomlFile<'a> {
    pub fn parse(path: &'a Path, text: &'a str) -> Result<Self> {
        let document = Document::parse(text).map_err(|error| {
            let line = error.span().map(|span| files::line_of(text, span.start));
            // Text from a web page often has one, and it looks like any other space.
            let has_no_break_space =
                error.span().is_some_and(|span| text.get(span).is_some_and(|at| at.contains('\u{a0}')));
            let why = if has_no_break_space {
                "this line has a no-break space; type a plain one"
            } else {
                error.message().trim()
            };
            Error::input(format!("this is not valid TOML: {why}")).at(path, line)
        })?;
        let line_starts = text.match_indices('\n').map(|(offset, _)| offset + 1).collect();
        Ok(Self { path, document, first_line: 1, line_starts })
    }

    /// Takes all of it to be on `line`, for text that is not in the file itself.
    pub fn all_on_line(self, line: u32) -> Self {
        Self { first_line: line, line_starts: vec![], ..self }
    }

    pub fn root(&self) -> Node<'_> {
        Node { key: "", line: self.first_line, file: self, content: Content::Table(self.document.as_table()) }
    }

    fn line_at(&self, offset: usize) -> u32 {
        self.first_line + self.line_starts.partition_point(|&start| start <= offset) as u32
    }
}

#[derive(Clone, Copy)]
enum Content<'a> {
    Value(&'a Value),
    /// This table has a `[header]`, or is made by dotted keys.
    Table(&'a Table),
    /// These tables are written with `[[headers]]`.
    Tables(&'a ArrayOfTables),
}

#[derive(Clone, Copy)]
pub struct Node<'a> {
    /// The items of an array have the array's key.
    pub key: &'a str,
    pub line: u32,
    file: &'a TomlFile<'a>,
    content: Content<'a>,
}

/// What it holds, whichever way TOML has to spell that.
impl<'a> Node<'a> {
    pub fn value(self) -> Option<&'a Value> {
        match self.content {
            Content::Value(value) => Some(value),
            Content::Table(_) | Content::Tables(_) => None,
        }
    }

    pub fn as_str(self) -> Option<&'a str> {
        self.value()?.as_str()
    }

    pub fn as_integer(self) -> Option<i64> {
        self.value()?.as_integer()
    }

    /// A string's content, and any other value as the file spells it.
    pub fn as_written(self) -> &'a str {
        let spelling = self.value().and_then(Value::span).and_then(|span| self.file.document.raw().get(span));
        self.as_str().or(spelling).unwrap_or_default()
    }

    fn as_table(self) -> Option<&'a dyn TableLike> {
        match self.content {
            Content::Table(table) => Some(table),
            Content::Value(Value::InlineTable(table)) => Some(table),
            Content::Value(_) | Content::Tables(_) => None,
        }
    }

    pub fn is_table(self) -> bool {
        self.as_table().is_some()
    }

    pub fn is_array(self) -> bool {
        matches!(self.content, Content::Value(Value::Array(_)) | Content::Tables(_))
    }

    /// Whether it is written as tables with `[[headers]]`.
    pub fn has_array_headers(self) -> bool {
        matches!(self.content, Content::Tables(_))
    }

    pub fn get(self, key: &str) -> Option<Self> {
        let (key, item) = self.as_table()?.get_key_value(key)?;
        let content = match item {
            Item::Value(value) => Content::Value(value),
            Item::Table(table) => Content::Table(table),
            Item::ArrayOfTables(tables) => Content::Tables(tables),
            Item::None => return None,
        };
        Some(Self { key: key.get(), ..self.inner(content, key.span()) })
    }

    /// What a table holds, in the file's order. Any other value holds nothing.
    pub fn children(self) -> Vec<Self> {
        let Some(table) = self.as_table() else { return vec![] };
        table.iter().filter_map(|(key, _)| self.get(key)).collect()
    }

    /// The items of an array. Any other value counts as an array of one.
    pub fn items(self) -> Vec<Self> {
        match self.content {
            Content::Value(Value::Array(values)) => {
                values.iter().map(|value| self.inner(Content::Value(value), value.span())).collect()
            }
            Content::Tables(tables) => {
                tables.iter().map(|table| self.inner(Content::Table(table), table.span())).collect()
            }
            Content::Value(_) | Content::Table(_) => vec![self],
        }
    }

    fn inner(self, content: Content<'a>, span: Option<std::ops::Range<usize>>) -> Self {
        let line = span.map_or(self.line, |span| self.file.line_at(span.start));
        Self { content, line, ..self }
    }

    /// The same value under another key, such as one with the tables above it joined on.
    pub fn named(self, key: &'a str) -> Self {
        Self { key, ..self }
    }

    pub fn file(self) -> &'a Path {
        self.file.path
    }

    /// The absolute path that `relative` stands for in this file.
    pub fn path_to(self, relative: &str) -> PathBuf {
        self.file().parent().unwrap_or(self.file()).join(relative).components().collect()
    }
}

/// Reading it as what it should be.
impl<'a> Node<'a> {
    pub fn table(self) -> Result<Vec<Self>> {
        if !self.is_table() {
            return Err(self.invalid("must be a table"));
        }
        Ok(self.children())
    }

    /// Refuses anything but a table whose keys are among `known`. `owner` is what messages call the table.
    pub fn only(self, known: &[&str], owner: &str) -> Result<()> {
        if !self.is_table() {
            return Err(self.error(format!("{owner} is a table of {}", known.join(", "))));
        }
        match self.children().into_iter().find(|child| !known.contains(&child.key)) {
            Some(child) => {
                Err(child.error(format!("{owner} has no key `{}`{}", child.key, child.way_out(known, "it takes"))))
            }
            None => Ok(()),
        }
    }

    /// The value under `key`, read by `read`, if there is one.
    pub fn read<T>(self, key: &str, read: impl FnOnce(Self) -> Result<T>) -> Result<Option<T>> {
        self.get(key).map(read).transpose()
    }

    pub fn need(self, key: &str, owner: &str) -> Result<Self> {
        self.get(key).ok_or_else(|| self.error(format!("{owner} needs `{key}`")))
    }

    pub fn string(self) -> Result<&'a str> {
        self.as_str().ok_or_else(|| self.expected("a string in quotes"))
    }

    /// One string, or a list of them.
    pub fn strings(self) -> Result<Vec<&'a str>> {
        let strings: Option<_> = self.items().into_iter().map(Self::as_str).collect();
        strings.ok_or_else(|| self.invalid("must be text in quotes, or a list of such"))
    }

    pub fn flag(self) -> Result<bool> {
        self.value().and_then(Value::as_bool).ok_or_else(|| self.expected("true or false"))
    }

    pub fn one_of<T: Copy>(self, choices: &[(&str, T)]) -> Result<T> {
        let text = self.as_str().unwrap_or_default();
        if let Some((_, choice)) = choices.iter().find(|(word, _)| text.eq_ignore_ascii_case(word)) {
            return Ok(*choice);
        }
        let words: Vec<_> = choices.iter().map(|(word, _)| format!("\"{word}\"")).collect();
        Err(self.expected(&format!("one of {}", words.join(", "))))
    }
}

/// Errors at its line.
impl Node<'_> {
    pub fn error(self, message: impl Into<String>) -> Error {
        self.locate(Error::input(message))
    }

    pub fn locate(self, error: Error) -> Error {
        error.at(self.file(), Some(self.line))
    }

    /// `what` completes a sentence that starts with the key.
    pub fn invalid(self, what: &str) -> Error {
        self.error(format!("`{}` {what}", self.key))
    }

    pub fn expected(self, what: &str) -> Error {
        self.invalid(&format!("takes {what}"))
    }

    /// Its key is none of `known`.
    pub fn unknown(self, known: &[&str]) -> Error {
        self.invalid(&format!("is not a key here{}", self.way_out(known, "there are")))
    }

    /// The nearest of the `known` keys, or else all of them after `lead`.
    fn way_out(self, known: &[&str], lead: &str) -> String {
        let hint = text::did_you_mean(self.key, known.iter().copied());
        if hint.is_empty() { format!("; {lead} {}", known.join(", ")) } else { hint }
    }
}
