//! The one table under every text format.

use unicode_width::UnicodeWidthStr;

use crate::text;

/// Stands for a figure that is not known.
pub const UNKNOWN: &str = "-";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Align {
    Left,
    Right,
}

#[derive(Clone, Debug, Default)]
pub struct Table {
    pub columns: Vec<(String, Align)>,
    /// Raw text, which each format makes safe in its own way.
    pub rows: Vec<Vec<String>>,
}

impl Table {
    /// A heading that starts with `>` is that of a right-aligned column.
    pub fn new<S: AsRef<str>>(headings: impl IntoIterator<Item = S>) -> Self {
        let column = |heading: S| match heading.as_ref().strip_prefix('>') {
            Some(rest) => (rest.to_owned(), Align::Right),
            None => (heading.as_ref().to_owned(), Align::Left),
        };
        Self { columns: headings.into_iter().map(column).collect(), rows: vec![] }
    }

    pub fn push(&mut self, row: impl IntoIterator<Item = String>) {
        self.rows.push(row.into_iter().collect());
    }

    /// Aligned columns for a terminal.
    pub fn text(&self) -> String {
        let headings = self.columns.iter().map(|(heading, _)| heading.clone()).collect();
        let rows = std::iter::once(&headings).chain(&self.rows);
        let rows: Vec<Vec<_>> =
            rows.map(|row: &Vec<String>| row.iter().map(|cell| text::printable(cell)).collect()).collect();
        let width = |column| {
            rows.iter().filter_map(|row| row.get(column)).map(|cell: &std::borrow::Cow<str>| cell.width()).max()
        };
        let widths: Vec<_> = (0..self.columns.len()).map(|column| width(column).unwrap_or(0)).collect();
        let mut out = String::new();
        for row in &rows {
            let cells = row.iter().zip(&self.columns).zip(&widths).map(|((cell, (_, align)), width)| {
                let padding = " ".repeat(width - cell.width());
                if *align == Align::Left { format!("{cell}{padding}") } else { format!("{padding}{cell}") }
            });
            out += cells.collect::<Vec<_>>().join("  ").trim_end();
            out.push('\n');
        }
        out
    }
}

pub fn figure(value: Option<impl ToString>) -> String {
    value.map_or(UNKNOWN.into(), |value| value.to_string())
}
