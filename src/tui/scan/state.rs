//! The kernels of a list, and the order in which they are shown.

use ratatui::layout::Rect;
use tui_input::Input;

use super::kernels::{Kernels, Line};
use crate::support::diagnostic::Diagnostic;
use crate::support::filter::Filter;
use crate::tui::config::Config;
use crate::tui::widgets::list::Cursor;
use crate::tui::widgets::table::Table;

pub struct State<K: Kernels> {
    pub kernels: K,
    pub lines: Vec<Line>,
    pub cursor: Cursor,
    /// Without one, the kernels are in their own order.
    pub sort: Option<Sort<K::Column>>,
    pub filter: Filter,
    /// There is one while the filter is being typed.
    pub typing: Option<Input>,
    pub sheet: Option<Sheet>,
    /// A notice stays until the next key.
    pub notice: Option<Diagnostic>,
    pub config: Config,
    pub size: Rect,
}

#[derive(Clone, Copy)]
pub struct Sort<Column> {
    pub column: Column,
    /// The worst comes last.
    pub is_reversed: bool,
}

pub struct Sheet {
    pub is_help: bool,
    pub top: usize,
}

impl<K: Kernels> State<K> {
    pub fn new(kernels: K, filter: &str, config: Config) -> Self {
        let mut state = Self {
            kernels,
            lines: vec![],
            cursor: Cursor::on(0),
            sort: None,
            filter: Filter::new(filter),
            typing: None,
            sheet: None,
            notice: None,
            config,
            size: Rect::default(),
        };
        state.arrange(None);
        state
    }

    /// Filters and sorts anew. The cursor stays on the kernel `selected`, or else goes to the top.
    pub fn arrange(&mut self, selected: Option<usize>) {
        let kernels = &self.kernels;
        let mut shown: Vec<_> = (0..kernels.count()).filter(|&row| kernels.passes(&self.filter, row)).collect();
        if let Some(Sort { column, is_reversed }) = self.sort {
            shown.sort_by(|&a, &b| kernels.order(column, a, b, is_reversed));
        }
        self.lines = (0..kernels.complaints().len()).map(Line::Failure).collect();
        self.lines.extend(shown.into_iter().map(Line::Kernel));
        match self.lines.iter().position(|&line| Some(line) == selected.map(Line::Kernel)) {
            Some(place) => self.cursor.row = place,
            None => self.cursor = Cursor::on(0),
        }
    }

    pub fn sort_by(&mut self, column: K::Column) {
        let is_reversed = self.sort.is_some_and(|sort| sort.column == column && !sort.is_reversed);
        self.sort = Some(Sort { column, is_reversed });
        self.arrange(None);
    }

    pub fn selected(&self) -> Option<usize> {
        match *self.lines.get(self.cursor.row)? {
            Line::Kernel(row) => Some(row),
            Line::Failure(_) => None,
        }
    }

    pub fn table(&self) -> Table<K::Column> {
        self.kernels.table(self.size.width, self.sort.map(|sort| sort.column))
    }
}
