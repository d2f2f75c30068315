//! A TOML value that knows its key and its line, so that every complaint can point at it.

use std::path::Path;

use toml::Spanned;
use toml::de::DeValue;

use crate::launch::Formula;
use crate::support::diagnostic::{Error, Result};
use crate::support::expr::Expr;
use crate::support::text;

/// The project file.
pub struct Source<'a> {
    pub path: &'a Path,
    line_starts: Vec<usize>,
}

impl<'a> Source<'a> {
    pub fn new(text: &str, path: &'a Path) -> Self {
        Self { path, line_starts: text.match_indices('\n').map(|(offset, _)| offset + 1).collect() }
    }

    pub fn line(&self, offset: usize) -> u32 {
        1 + self.line_starts.partition_point(|&start| start <= offset) as u32
    }
}

#[derive(Clone, Copy)]
pub struct Node<'a> {
    pub source: &'a Source<'a>,
    pub key: &'a str,
    pub value: &'a Spanned<DeValue<'a>>,
}

impl<'a> Node<'a> {
    pub fn line(self) -> u32 {
        self.source.line(self.value.span().start)
    }

    pub fn error(self, message: impl Into<String>) -> Error {
        Error::input(message).at(self.source.path, Some(self.line()))
    }

    pub fn expected(self, what: &str) -> Error {
        self.error(format!("`{}` takes {what}", self.key))
    }

    pub fn is_table(self) -> bool {
        self.value.get_ref().is_table()
    }

    pub fn get(self, key: &'a str) -> Option<Self> {
        self.value.get_ref().get(key).map(|value| Self { key, value, ..self })
    }

    /// The value under `key`, read by `read`, if there is one.
    pub fn read<T>(self, key: &'a str, read: impl FnOnce(Self) -> Result<T>) -> Result<Option<T>> {
        self.get(key).map(read).transpose()
    }

    pub fn need(self, key: &'a str, owner: &str) -> Result<Self> {
        self.get(key).ok_or_else(|| self.error(format!("{owner} needs `{key}`")))
    }

    /// Refuses anything but a table whose keys are among `known`.
    pub fn only(self, known: &[&str], owner: &str) -> Result<()> {
        let list = known.join(", ");
        let table =
            self.value.get_ref().as_table().ok_or_else(|| self.error(format!("{owner} is a table of {list}")))?;
        let Some(key) = table.keys().find(|key| !known.contains(&key.get_ref().as_ref())) else { return Ok(()) };
        let hint = text::did_you_mean(key.get_ref(), known.iter().copied());
        let way_out = if hint.is_empty() { format!("; it takes {list}") } else { hint };
        let error = Error::input(format!("{owner} has no key `{}`{way_out}", key.get_ref()));
        Err(error.at(self.source.path, Some(self.source.line(key.span().start))))
    }

    /// The items of an array. Any other value counts as an array of one.
    pub fn each<T>(self, read: impl FnMut(Self) -> Result<T>) -> Result<Vec<T>> {
        let items = self.value.get_ref().as_array().map_or(std::slice::from_ref(self.value), |array| array);
        items.iter().map(|value| Self { value, ..self }).map(read).collect()
    }

    pub fn as_str(self) -> Option<&'a str> {
        self.value.get_ref().as_str()
    }

    pub fn string(self) -> Result<String> {
        self.as_str().map(str::to_owned).ok_or_else(|| self.expected("a string in quotes"))
    }

    pub fn flag(self) -> Result<bool> {
        self.value.get_ref().as_bool().ok_or_else(|| self.expected("true or false"))
    }

    pub fn one_of<T: Copy>(self, choices: &[(&str, T)]) -> Result<T> {
        let found = choices.iter().find(|(word, _)| self.as_str().is_some_and(|text| text.eq_ignore_ascii_case(word)));
        found.map(|(_, choice)| *choice).ok_or_else(|| {
            let words: Vec<_> = choices.iter().map(|(word, _)| format!("\"{word}\"")).collect();
            self.expected(&format!("one of {}", words.join(", ")))
        })
    }

    pub fn formula(self) -> Result<Formula> {
        let expr = match self.value.get_ref() {
            DeValue::Integer(digits) => i64::from_str_radix(digits.as_str(), digits.radix()).ok().map(Expr::from),
            DeValue::Float(digits) => digits.as_str().parse::<f64>().ok().map(Expr::from),
            DeValue::Boolean(flag) => Some(i64::from(*flag).into()),
            DeValue::String(text) => Some(Expr::parse(text).map_err(|error| self.error(error.message()))?),
            _ => None,
        };
        let expr = expr.ok_or_else(|| self.expected("a number, or an expression in quotes"))?;
        Ok(Formula { expr, line: self.line() })
    }

    pub fn formulas(self) -> Result<Vec<Formula>> {
        let formulas = self.each(Self::formula)?;
        if formulas.is_empty() { Err(self.expected("at least one number")) } else { Ok(formulas) }
    }

    /// A plain number, 0 or more.
    pub fn amount(self) -> Result<f64> {
        let value = self.formula().ok().and_then(|formula| formula.expr.eval_real(&Default::default()).ok());
        value.filter(|value| *value >= 0.0).ok_or_else(|| self.expected("a number, 0 or more"))
    }

    /// A plain whole number, 0 or more.
    pub fn whole(self) -> Result<u64> {
        let value = self.formula().ok().and_then(|formula| formula.expr.eval(&Default::default()).ok());
        value.and_then(|value| value.try_into().ok()).ok_or_else(|| self.expected("a whole number, 0 or more"))
    }
}
