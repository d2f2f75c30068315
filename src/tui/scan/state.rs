//! A scan as far as it has come, and the order in which it is shown.

use std::collections::BTreeMap;

use ratatui::layout::Rect;
use tui_input::Input;
use unicode_width::UnicodeWidthStr;

use crate::engine::scan::{Row, Scan, Selection};
use crate::report::scan::{self as report, Column};
use crate::support::diagnostic::Diagnostic;
use crate::support::filter::Filter;
use crate::support::progress::Progress;
use crate::tui::config::Config;
use crate::tui::widgets::list::Cursor;

pub struct State {
    pub scan: Scan,
    /// There is one while a scan runs.
    pub progress: Option<Progress>,
    /// The rows are of an earlier scan, and files may have changed since.
    pub is_old: bool,
    pub lines: Vec<Line>,
    pub cursor: Cursor,
    /// Without one, the rows are in the scan's own order.
    pub sort: Option<Sort>,
    pub filter: Filter,
    /// There is one while the filter is being typed.
    pub typing: Option<Input>,
    /// This has the width of each column's widest cell.
    pub widths: BTreeMap<Column, usize>,
    pub headline: String,
    pub sheet: Option<Sheet>,
    /// A notice stays until the next key.
    pub notice: Option<Diagnostic>,
    pub config: Config,
    pub size: Rect,
}

/// Each has an index into the scan.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Line {
    Failure(usize),
    Kernel(usize),
}

#[derive(Clone, Copy)]
pub struct Sort {
    pub column: Column,
    /// The worst comes last.
    pub is_reversed: bool,
}

pub struct Sheet {
    pub is_help: bool,
    pub top: usize,
}

impl State {
    pub fn new(start: Scan, filter: &str, config: Config) -> Self {
        Self {
            scan: start,
            progress: Some(Progress::default()),
            is_old: false,
            lines: vec![],
            cursor: Cursor::on(0),
            sort: None,
            filter: Filter::new(filter),
            typing: None,
            widths: BTreeMap::new(),
            headline: String::new(),
            sheet: None,
            notice: None,
            config,
            size: Rect::default(),
        }
    }

    /// Takes the kernels that have become ready since the last frame.
    pub fn add(&mut self, part: Scan) {
        let selected = self.selected_unless_first().cloned();
        self.widen_for(&part.rows);
        self.scan.add(part);
        self.arrange(selected.as_ref());
    }

    pub fn replace(&mut self, scan: Scan) {
        let selected = self.selected_unless_first().cloned();
        self.widths.clear();
        self.widen_for(&scan.rows);
        self.scan = scan;
        self.is_old = false;
        self.arrange(selected.as_ref());
    }

    fn widen_for(&mut self, rows: &[Row]) {
        for column in Column::all() {
            let widest = rows.iter().map(|row| column.cell(row).width()).max().unwrap_or(0);
            let width = self.widths.entry(column).or_default();
            *width = widest.max(*width);
        }
    }

    /// Filters and sorts anew. The cursor stays on `selected`, or else goes to the top.
    pub fn arrange(&mut self, selected: Option<&Row>) {
        let rows = &self.scan.rows;
        let mut shown: Vec<_> = (0..rows.len()).filter(|&index| report::passes(&self.filter, &rows[index])).collect();
        if let Some(Sort { column, is_reversed }) = self.sort {
            shown.sort_by(|&a, &b| column.order(&rows[a], &rows[b], is_reversed));
        }
        let is_selected = |&index: &usize| selected.is_some_and(|row| row.is_same_kernel(&rows[index]));
        match shown.iter().position(is_selected) {
            Some(place) => self.cursor.row = self.scan.failures.len() + place,
            None => self.cursor = Cursor::on(0),
        }
        self.lines = (0..self.scan.failures.len()).map(Line::Failure).collect();
        self.lines.extend(shown.into_iter().map(Line::Kernel));
        self.headline = report::headline(&self.scan);
    }

    pub fn sort_by(&mut self, column: Column) {
        let is_reversed = self.sort.is_some_and(|sort| sort.column == column && !sort.is_reversed);
        self.sort = Some(Sort { column, is_reversed });
        self.arrange(None);
    }

    pub fn selected(&self) -> Option<&Row> {
        match self.lines.get(self.cursor.row)? {
            Line::Kernel(index) => Some(&self.scan.rows[*index]),
            Line::Failure(_) => None,
        }
    }

    /// A cursor at the top stays there, so that the worst kernel is in view as rows arrive.
    fn selected_unless_first(&self) -> Option<&Row> {
        if self.cursor.row == 0 { None } else { self.selected() }
    }

    pub fn selection(&self) -> Option<Selection> {
        match *self.lines.get(self.cursor.row)? {
            Line::Kernel(index) => self.scan.rows[index].selection(),
            Line::Failure(index) => self.scan.failures[index].address.clone().map(Selection::from),
        }
    }
}
