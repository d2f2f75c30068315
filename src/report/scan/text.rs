//! A scan for a terminal.

use std::path::Path;

use unicode_width::UnicodeWidthStr;

use super::{Column, headline, table};
use crate::asm::names;
use crate::engine::scan::{Fate, Row, Scan};
use crate::report::diff::text::Layout;
use crate::report::diff::variants::{Rows, kernel_text};
use crate::support::{files, text};

const LONGEST_NAME: usize = 160;

pub fn whole(scan: &Scan) -> String {
    let rows =
        if scan.rows.is_empty() { String::new() } else { table(&Column::of(scan), &scan.rows, LONGEST_NAME).text() };
    rows + &summary(scan)
}

pub fn summary(scan: &Scan) -> String {
    let against = scan.against.as_ref().map_or(String::new(), |against| format!("against {against}, "));
    format!("{}\n", text::printable(&(against + &headline(scan))))
}

/// Only the kernels that differ. Where that is one, its diff follows.
pub fn differences(scan: &Scan, layout: Layout, rows: Rows) -> String {
    let against = scan.against.as_deref().unwrap_or_default();
    let mut shown = text::printable_lines(&format!("A {against}\nB {}\n\n", scan.label));
    let differing: Vec<_> =
        scan.rows.iter().filter(|row| rows == Rows::All || row.fate() != Some(Fate::Identical)).collect();
    if !differing.is_empty() {
        shown += &table(&Column::of(scan), differing.iter().copied(), LONGEST_NAME).text();
    }
    shown += &format!("{}\n", headline(scan));
    let mut paired = differing.iter().filter(|row| row.before().is_some() && row.fate() != Some(Fate::Identical));
    match (paired.next(), paired.next()) {
        (Some(only), None) => {
            if let Some(found) = only.diff() {
                shown +=
                    &format!("\n{}\n{}", text::printable(only.figures.short_name()), kernel_text(found, layout, rows));
            }
        }
        (Some(_), Some(_)) => {
            shown += "\nPick a kernel with -k to see what changed in it, or write all to a page with -o.\n"
        }
        (None, _) => {}
    }
    shown
}

/// Lays rows out before the rest are known. Each figure fits under its heading, and the files are known beforehand.
pub struct Stream {
    columns: Vec<Column>,
    file_width: usize,
}

impl Stream {
    pub fn new<'a>(sources: impl Iterator<Item = &'a Path>) -> Self {
        let file_width = sources.map(|path| text::printable(&files::short(path)).width()).max().unwrap_or(0);
        let mut columns = Column::all();
        columns.retain(|column| !matches!(column, Column::Verdict | Column::Module));
        Self { columns, file_width }
    }

    pub fn heading(&self) -> String {
        self.lines(&[]).swap_remove(0)
    }

    pub fn rows(&self, rows: &[&Row]) -> String {
        self.lines(rows)[1..].concat()
    }

    fn lines(&self, rows: &[&Row]) -> Vec<String> {
        let mut table = table(&self.columns, rows.iter().copied(), usize::MAX);
        for (column, (heading, _)) in self.columns.iter().zip(&mut table.columns) {
            let width = match column {
                Column::File => self.file_width,
                Column::Arch => "sm_100a".len(),
                _ => 0,
            };
            *heading = format!("{heading:width$}");
        }
        for cells in &mut table.rows {
            if let Some(name) = cells.last_mut() {
                *name = names::abbreviated(name, LONGEST_NAME);
            }
        }
        table.text().split_inclusive('\n').map(String::from).collect()
    }
}
