//! A scan as far as it has come, as the list shows it.

use std::cmp::Ordering;
use std::collections::BTreeMap;

use ratatui::text::Span;
use unicode_width::UnicodeWidthStr;

use super::action::SHOW_LOG;
use super::kernels::{GAP, Kernels, Line};
use super::state::State;
use crate::engine::scan::{Fate, Row, Scan, Selection};
use crate::report::diff::summary::explanation;
use crate::report::scan::{self as report, Column};
use crate::support::diagnostic::{Cause, Diagnostic, Error, Result};
use crate::support::filter::Filter;
use crate::support::progress::Progress;
use crate::support::text;
use crate::tui::action::Action;
use crate::tui::theme::{Role, Theme};
use crate::tui::widgets::page::{self, PageLine};
use crate::tui::widgets::table::{self, Cell, Table};

/// Under this width, the headings are short.
const WIDE: u16 = 150;

/// Where room is short, the columns are given up from the end of this list.
const BY_IMPORTANCE: [(Column, &str); 11] = [
    (Column::Kernel, "kernel"),
    (Column::Verdict, "verdict"),
    (Column::Registers, "regs"),
    (Column::Spills, "spill"),
    (Column::Occupancy, "occ"),
    (Column::Stack, "stack"),
    (Column::Shared, "shared"),
    (Column::Arch, "arch"),
    (Column::File, "file"),
    (Column::Instructions, "instr"),
    (Column::Module, "module"),
];

#[derive(Default)]
pub struct Scanned {
    scan: Scan,
    /// There is one while a scan runs.
    pub progress: Option<Progress>,
    /// The rows are of an earlier scan, and files may have changed since.
    pub is_old: bool,
    /// This has the width of each column's widest cell.
    widths: BTreeMap<Column, usize>,
    headline: String,
    complaints: Vec<Diagnostic>,
}

impl Scanned {
    pub fn new(start: Scan) -> Self {
        Self { scan: start, progress: Some(Progress::default()), ..Self::default() }
    }

    fn widen_for(&mut self, rows: &[Row]) {
        for column in Column::all() {
            let widest = rows.iter().map(|row| column.cell(row).width()).max().unwrap_or(0);
            let width = self.widths.entry(column).or_default();
            *width = widest.max(*width);
        }
    }
}

impl State<Scanned> {
    /// Takes the kernels that have become ready since the last frame.
    pub fn add(&mut self, part: Scan) {
        self.change(|scanned| {
            scanned.widen_for(&part.rows);
            scanned.scan.add(part);
        });
    }

    pub fn replace(&mut self, scan: Scan) {
        self.change(|scanned| {
            scanned.widths.clear();
            scanned.widen_for(&scan.rows);
            (scanned.scan, scanned.is_old) = (scan, false);
        });
    }

    /// The cursor stays on its kernel. One at the top stays there, so that the worst kernel is in view as rows arrive.
    fn change(&mut self, change: impl FnOnce(&mut Scanned)) {
        let selected = match self.selected() {
            Some(row) if self.cursor.row > 0 => Some(self.kernels.scan.rows[row].clone()),
            _ => None,
        };
        change(&mut self.kernels);
        let scan = &self.kernels.scan;
        self.kernels.headline = report::headline(scan);
        self.kernels.complaints = scan.failures.iter().map(|failure| report::complaint(scan, failure)).collect();
        let row = selected.and_then(|selected| scan.rows.iter().position(|row| row.is_same_kernel(&selected)));
        self.arrange(row);
    }
}

impl Kernels for Scanned {
    type Column = Column;
    type Selection = Selection;

    const LEGEND: &str = report::LEGEND;
    const FILTER_EXAMPLE: &str = "gemm spills>0 regs>=128 !identical";
    const BORROWED: &[(Action, &str, &str)] = &[
        (SHOW_LOG, "log", "Show the errors and the notes"),
        (Action::Refresh, "scan again", "Scan again; only what has changed is compiled"),
    ];

    fn count(&self) -> usize {
        self.scan.rows.len()
    }

    fn columns(&self) -> Vec<Column> {
        Column::of(&self.scan)
    }

    /// The two columns of text start with a part of the room, and get what the figures leave.
    fn table(&self, width: u16, sorted: Option<Column>) -> Table<Column> {
        let (wanted, room) = (Column::of(&self.scan), usize::from(width));
        let width_of = |column: Column| self.widths.get(&column).copied().unwrap_or(0);
        let mut by_importance = BY_IMPORTANCE;
        by_importance.sort_by_key(|&(column, _)| column != Column::Kernel && sorted != Some(column));
        let mut table = Table::new(room, GAP);
        for (column, short_heading) in by_importance.into_iter().filter(|(column, _)| wanted.contains(column)) {
            let heading = if width < WIDE { short_heading } else { column.heading() };
            let most = match column {
                Column::Kernel => room / 3,
                Column::File | Column::Module => room / 6,
                _ => room,
            };
            table.add_if_room(table::Column::new(column, heading, column.align(), width_of(column).min(most)));
        }
        table.widen(Column::File, width_of(Column::File).min(room / 5));
        for column in [Column::Kernel, Column::File, Column::Module] {
            table.widen(column, width_of(column));
        }
        table.place_in_key_order(1);
        table
    }

    fn cell(&self, column: &table::Column<Column>, row: usize) -> Cell {
        let row = &self.scan.rows[row];
        let role = match (column.key, column.key.is_worse(row), row.fate()) {
            _ if self.is_old => Role::Dim,
            (Column::Verdict, _, Some(Fate::Added)) => Role::Added,
            (Column::Verdict, _, Some(Fate::Removed)) => Role::Removed,
            (Column::Verdict, _, Some(Fate::Changed | Fate::Unknown)) => Role::Changed,
            (Column::Verdict | Column::File | Column::Module | Column::Arch, ..) => Role::Dim,
            (_, Some(true), _) => Role::Bad,
            (_, Some(false), _) => Role::Good,
            (_, None, _) => Role::Text,
        };
        let text = column.key.cell(row);
        // The end of a path says the most.
        let excess = text.chars().count().saturating_sub(column.width);
        if matches!(column.key, Column::File | Column::Module) && excess > 0 {
            return Cell::new(role, format!("…{}", String::from_iter(text.chars().skip(excess + 1))));
        }
        Cell::new(role, text)
    }

    fn falls(column: Column) -> bool {
        column.falls()
    }

    fn order(&self, column: Column, a: usize, b: usize, is_reversed: bool) -> Ordering {
        column.order(&self.scan.rows[a], &self.scan.rows[b], is_reversed)
    }

    fn passes(&self, filter: &Filter, row: usize) -> bool {
        report::passes(filter, &self.scan.rows[row])
    }

    fn check_filter(&self, filter: &Filter) -> Result<()> {
        report::check_filter(filter, &self.scan)
    }

    fn header(&self, theme: &Theme, width: u16) -> [Vec<Span<'static>>; 2] {
        let scan = &self.scan;
        let mut left = vec![theme.span(Role::Title, format!(" {}", text::clip(&scan.label, usize::from(width) / 3)))];
        left.extend(scan.against.iter().map(|against| theme.span(Role::Accent, format!(" against {against}"))));
        if !scan.rows.is_empty() || self.progress.is_none() {
            left.push(theme.span(Role::Text, format!("  {}", self.headline)));
        }
        let right = match (&self.progress, self.is_old) {
            (Some(progress), true) => theme.span(Role::Warning, format!(" old: {progress} ")),
            (Some(progress), false) => theme.span(Role::Warning, format!(" {progress} ")),
            (None, true) => theme.span(Role::Warning, " old "),
            (None, false) => theme.span(Role::Text, ""),
        };
        [left, vec![right]]
    }

    fn detail(&self, row: usize, width: u16) -> Vec<PageLine> {
        let row = &self.scan.rows[row];
        let verdict = row.diff().map_or(String::new(), |found| format!(": {}", explanation(&found.diff)));
        let mut lines = vec![PageLine::new(Role::Dim, format!(" {} for {}{verdict}", row.home.place(), row.home.arch))];
        lines.extend(page::paragraph((Role::Text, " "), Role::Text, &row.figures.name, width));
        lines
    }

    fn selection(&self, line: Line) -> Result<Selection> {
        let selection = match line {
            Line::Kernel(index) => self.scan.rows[index].selection(),
            Line::Failure(index) => self.scan.failures[index].address.clone().map(Selection::from),
        };
        selection.ok_or_else(|| Error::new(Cause::Input, Diagnostic::note("there is no code of this to open")))
    }

    fn complaints(&self) -> &[Diagnostic] {
        &self.complaints
    }

    fn notes(&self) -> &[Diagnostic] {
        &self.scan.diagnostics
    }
}
