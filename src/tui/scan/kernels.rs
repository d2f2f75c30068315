//! What the list needs to know of the kernels that it shows.

use std::cmp::Ordering;

use ratatui::text::Span;

use crate::support::diagnostic::{Diagnostic, Result};
use crate::support::filter::Filter;
use crate::tui::action::Action;
use crate::tui::theme::Theme;
use crate::tui::widgets::page::PageLine;
use crate::tui::widgets::table::{self, Cell, Table};

/// This is the room between two columns.
pub const GAP: usize = 2;

/// Each has an index into the complaints or the kernels.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Line {
    Failure(usize),
    Kernel(usize),
}

/// A kernel is known by its `row`, which is its place before any sorting or filtering.
pub trait Kernels {
    type Column: Copy + Ord;
    /// It tells another warpdial what to open.
    type Selection;

    /// This says what the cells leave unsaid.
    const LEGEND: &str;
    const FILTER_EXAMPLE: &str;
    /// These keys of the other screen work here, beside those that work in every list. Each has a hint and a help.
    const BORROWED: &[(Action, &str, &str)] = &[];

    fn count(&self) -> usize;
    fn columns(&self) -> Vec<Self::Column>;
    /// The columns that fit into `width`. The one that is `sorted` by is among them.
    fn table(&self, width: u16, sorted: Option<Self::Column>) -> Table<Self::Column>;
    fn cell(&self, column: &table::Column<Self::Column>, row: usize) -> Cell;
    /// Whether the largest comes first.
    fn falls(column: Self::Column) -> bool;
    fn order(&self, column: Self::Column, a: usize, b: usize, is_reversed: bool) -> Ordering;
    fn passes(&self, filter: &Filter, row: usize) -> bool;
    fn check_filter(&self, filter: &Filter) -> Result<()>;
    /// The left and the right of the top line.
    fn header(&self, theme: &Theme, width: u16) -> [Vec<Span<'static>>; 2];
    /// What is told of the selected kernel under the table.
    fn detail(&self, row: usize, width: u16) -> Vec<PageLine>;
    /// The error says why there is nothing to open.
    fn selection(&self, line: Line) -> Result<Self::Selection>;

    /// Each of these has a line above the kernels.
    fn complaints(&self) -> &[Diagnostic] {
        &[]
    }

    fn notes(&self) -> &[Diagnostic] {
        &[]
    }
}
