//! A sweep's results, and the order in which they are shown.

use std::cmp::Ordering;

use super::filter;
use super::layout::Chart;
use crate::engine::sweep::{Event, Row, Sweep};
use crate::report::sweep::Column;
use crate::support::diagnostic::Result;
use crate::support::filter::Filter;
use crate::support::progress::Progress;
use crate::tui::widgets::list::Cursor;

#[derive(Default)]
pub struct SweepPane {
    pub(super) sweep: Sweep,
    /// There is one while the sweep runs.
    pub(super) progress: Option<Progress>,
    /// A sweep that was read from disk may be of a source that has changed since.
    pub(super) is_reopened: bool,
    /// A source, the base or the launch has been saved since the sweep began.
    pub is_old: bool,
    /// This says why the last one did not start.
    pub(super) refusal: Option<String>,
    /// These are the indices of the variants that pass the filter, in order. The cursor moves among them.
    pub(super) shown: Vec<usize>,
    pub(super) cursor: Cursor,
    pub(super) sort: Sort,
    pub(super) filter: Filter,
    /// The variant of this name is side A of a diff, in place of the base.
    pub(super) marked: Option<String>,
    /// This chart comes first. Without one, a narrow pane shows the table.
    pub(super) chart: Option<Chart>,
    /// The heat map has been turned so far from the pair of axes that matter most.
    pub(super) heat_map_turns: usize,
}

#[derive(Clone, Copy)]
pub struct Sort {
    pub column: Column,
    pub is_falling: bool,
}

impl Default for Sort {
    fn default() -> Self {
        Self { column: Column::Role, is_falling: false }
    }
}

impl SweepPane {
    /// Gives what there is to export, if anything.
    pub fn sweep(&self) -> Option<&Sweep> {
        if self.sweep.variants.is_empty() { None } else { Some(&self.sweep) }
    }

    pub fn take(&mut self, event: Event) {
        self.refusal = None;
        match event {
            Event::Begun(sweep) => {
                *self =
                    Self { sweep: *sweep, progress: Some(Progress::default()), chart: self.chart, ..Self::default() }
            }
            Event::Progress(progress) => self.progress = Some(progress),
            Event::Tried(row) => self.insert(*row),
        }
    }

    fn insert(&mut self, row: Row) {
        if filter::passes(&self.filter, &self.sweep, &row) {
            let place = self.shown.partition_point(|&other| self.order(&self.sweep.variants[other], &row).is_le());
            self.shown.insert(place, self.sweep.variants.len());
            if !self.is_watching_the_top() {
                self.cursor.note_insertion(place);
            }
        }
        self.sweep.variants.push(row);
    }

    /// A cursor on the first row stays there as better ones arrive. Any other stays on its variant.
    fn is_watching_the_top(&self) -> bool {
        self.cursor.row == 0
    }

    /// Shows a sweep that has ended or was saved, or why there is none.
    pub fn finish(&mut self, ended: Result<Sweep>) {
        self.progress = None;
        match ended {
            Ok(sweep) if sweep.started != self.sweep.started => {
                *self = Self { sweep, is_reopened: true, chart: self.chart, ..Self::default() };
                self.arrange();
            }
            Ok(sweep) => {
                let watched = if self.is_watching_the_top() { None } else { self.current().cloned() };
                self.sweep = sweep;
                self.arrange();
                if let Some(watched) = watched {
                    let place = self.shown_rows().position(|row| row.name() == watched.name());
                    self.cursor.row = place.unwrap_or(0);
                }
            }
            Err(error) if error.is_cancelled() => self.refusal = None,
            Err(error) => self.refusal = Some(error.to_string()),
        }
    }

    /// Takes words that must all hold, such as `TM=8 regs<128 !wrong`.
    pub fn filter(&mut self, typed: &str) -> Result<()> {
        let wanted = Filter::new(typed);
        filter::check(&wanted, &self.sweep)?;
        self.filter = wanted;
        self.arrange();
        Ok(())
    }

    pub fn filter_text(&self) -> &str {
        self.filter.text()
    }

    pub(super) fn current(&self) -> Option<&Row> {
        Some(&self.sweep.variants[*self.shown.get(self.cursor.row)?])
    }

    pub(super) fn shown_rows(&self) -> impl Iterator<Item = &Row> {
        self.shown.iter().map(|&index| &self.sweep.variants[index])
    }

    /// By the column that it is sorted by already, it turns the order round.
    pub(super) fn sort_by(&mut self, column: Column) {
        self.sort = Sort { column, is_falling: column == self.sort.column && !self.sort.is_falling };
        self.arrange();
    }

    fn order(&self, a: &Row, b: &Row) -> Ordering {
        self.sort.column.compare(&self.sweep, self.sort.is_falling, a, b).then_with(|| a.standing(b))
    }

    /// Filters and sorts anew, and puts the cursor at the top.
    fn arrange(&mut self) {
        let rows = &self.sweep.variants;
        let mut shown: Vec<_> =
            (0..rows.len()).filter(|&index| filter::passes(&self.filter, &self.sweep, &rows[index])).collect();
        shown.sort_by(|&a, &b| self.order(&rows[a], &rows[b]));
        self.shown = shown;
        self.cursor = Cursor::on(0);
    }
}
