//! The Tune tab: a sweep's results as they arrive, in a table that sorts and filters, and in charts.

mod action;
mod charts;
mod filter;
mod layout;
mod table;
#[cfg(test)]
mod tests;
mod view;

use ratatui::layout::{Position, Rect};

pub use action::{Action, BINDINGS, Request};

use crate::engine::sweep::{Event, Progress, Row, Sweep};
use crate::options::Settings;
use crate::project::Variant;
use crate::report::sweep::Column;
use filter::Filter;
use layout::{Chart, Panels};

pub struct Results {
    sweep: Sweep,
    /// While the sweep runs.
    progress: Option<Progress>,
    /// Whether it was read from disk, so that the source may have changed since.
    is_reopened: bool,
    /// Why the last one did not start.
    refusal: Option<String>,
    /// The variants that pass the filter, in order, as are `cursor` and `top` among them.
    shown: Vec<usize>,
    cursor: usize,
    top: usize,
    sort: Column,
    falling: bool,
    filter: Filter,
    /// The name of the variant that is side A of a diff, in place of the base.
    marked: Option<String>,
    /// The one that comes first. Without one, a narrow pane shows the table.
    chart: Option<Chart>,
    /// How far the heat map has been turned from the pair of axes that matter most.
    pair: usize,
}

impl Default for Results {
    fn default() -> Self {
        Self {
            sweep: Sweep::default(),
            progress: None,
            is_reopened: false,
            refusal: None,
            shown: Vec::new(),
            cursor: 0,
            top: 0,
            sort: Column::Role,
            falling: false,
            filter: Filter::default(),
            marked: None,
            chart: None,
            pair: 0,
        }
    }
}

impl Results {
    /// What there is to export, if anything.
    pub fn sweep(&self) -> Option<&Sweep> {
        Some(&self.sweep).filter(|sweep| !sweep.variants.is_empty())
    }

    pub fn take(&mut self, event: Event) {
        self.refusal = None;
        match event {
            Event::Begun(sweep) => {
                *self =
                    Self { sweep: *sweep, progress: Some(Progress::default()), chart: self.chart, ..Self::default() }
            }
            Event::Progress(progress) => self.progress = Some(progress),
            Event::Tried(row) => {
                if self.filter.passes(&self.sweep, &row) {
                    let place =
                        self.shown.partition_point(|&other| self.order(&self.sweep.variants[other], &row).is_le());
                    self.shown.insert(place, self.sweep.variants.len());
                    // The cursor stays on its row, unless it is watching the top.
                    if self.cursor > 0 && place <= self.cursor {
                        (self.cursor, self.top) = (self.cursor + 1, self.top + usize::from(place <= self.top));
                    }
                }
                self.sweep.variants.push(*row);
            }
        }
    }

    /// Shows a sweep that has ended or was saved, or why there is none.
    pub fn finish(&mut self, ended: crate::support::diagnostic::Result<Sweep>) {
        self.progress = None;
        match ended {
            Ok(sweep) if sweep.started != self.sweep.started => {
                *self = Self { sweep, is_reopened: true, chart: self.chart, ..Self::default() };
                self.arrange(None);
            }
            Ok(sweep) => {
                let current = self.current().filter(|_| self.cursor > 0).map(|row| row.name().to_owned());
                self.sweep = sweep;
                self.arrange(current);
            }
            Err(error) => self.refusal = (!error.is_cancelled()).then(|| error.to_string()),
        }
    }

    /// Words that must all hold, such as `TM=8 regs<128 !wrong`.
    pub fn filter(&mut self, typed: &str) {
        self.filter = Filter::new(typed);
        self.arrange(None);
    }

    pub fn filter_text(&self) -> &str {
        self.filter.text()
    }

    /// `area` is the one that [`Self::draw`] gets.
    pub fn act(&mut self, action: Action, area: Rect) -> Option<Request> {
        let page = self.page(area);
        match action {
            Action::Up => self.go(self.cursor.saturating_sub(1), page),
            Action::Down => self.go(self.cursor + 1, page),
            Action::PageUp => self.go(self.cursor.saturating_sub(page), page),
            Action::PageDown => self.go(self.cursor + page, page),
            Action::First => self.go(0, page),
            Action::Last => self.go(usize::MAX, page),
            Action::SortLeft | Action::SortRight => {
                let columns = Column::all(&self.sweep);
                let step = if action == Action::SortRight { 1 } else { columns.len() - 1 };
                let here = columns.iter().position(|&column| column == self.sort).unwrap_or(0);
                self.sort_by(columns[(here + step) % columns.len()]);
            }
            Action::Reverse => self.sort_by(self.sort),
            Action::NextChart => self.chart = Chart::after(self.chart, Panels::of(self, area).is_split()),
            Action::NextPair => (self.pair, self.chart) = (self.pair + 1, Some(Chart::Heat)),
            Action::Mark => {
                let name = self.current()?.name().to_owned();
                self.marked = Some(name).filter(|name| self.marked.as_ref() != Some(name));
            }
            Action::Diff => {
                let first =
                    self.marked.as_deref().and_then(|name| self.sweep.row(name)).or(self.sweep.variants.first());
                return Some(Request::Diff(
                    [first?, self.current()?].map(|row| self.variant(row.name(), &row.settings)),
                ));
            }
            Action::Keep => return self.current().map(|row| Request::Keep(self.variant(row.name(), &row.settings))),
            Action::KeepWinner => {
                let reduced = self.sweep.reduced.as_ref().map(|reduced| &reduced.settings);
                return Some(Request::Keep(self.variant("tuned", reduced.or(Some(&self.sweep.winner()?.settings))?)));
            }
            Action::Export => return self.sweep().map(|_| Request::Export),
            Action::Filter => {}
        }
        None
    }

    /// On a heading it sorts, and on a row it moves there.
    pub fn click(&mut self, area: Rect, column: u16, row: u16) {
        let Some(table) = Panels::of(self, area).table.filter(|table| table.contains(Position::new(column, row)))
        else {
            return;
        };
        let page = self.page(area);
        match usize::from(row - table.y).checked_sub(1) {
            Some(line) => self.go(self.first_in_view(page) + line, page),
            None => {
                let fitted = table::fit(self, table.width);
                fitted
                    .iter()
                    .rfind(|fit| fit.x <= column - table.x)
                    .into_iter()
                    .for_each(|fit| self.sort_by(fit.column));
            }
        }
    }

    fn current(&self) -> Option<&Row> {
        Some(&self.sweep.variants[*self.shown.get(self.cursor)?])
    }

    fn variant(&self, name: &str, own: &Settings) -> Variant {
        Variant::new(name, own.over(&self.sweep.base))
    }

    /// How many rows are in view.
    fn page(&self, area: Rect) -> usize {
        usize::from(Panels::of(self, area).table.map_or(0, |table| table.height.saturating_sub(1))).max(1)
    }

    fn first_in_view(&self, page: usize) -> usize {
        self.top
            .clamp((self.cursor + 1).saturating_sub(page.max(1)), self.cursor)
            .min(self.shown.len().saturating_sub(page))
    }

    fn go(&mut self, to: usize, page: usize) {
        self.top = self.first_in_view(page);
        self.cursor = to.min(self.shown.len().saturating_sub(1));
        self.top = self.first_in_view(page);
    }

    /// By the column that it is sorted by already, it turns the order round.
    fn sort_by(&mut self, column: Column) {
        (self.sort, self.falling) = (column, column == self.sort && !self.falling);
        self.arrange(None);
    }

    fn order(&self, a: &Row, b: &Row) -> std::cmp::Ordering {
        self.sort.compare(&self.sweep, self.falling, a, b).then_with(|| a.standing(b))
    }

    /// Filters and sorts anew, with the cursor on the variant named, or at the top.
    fn arrange(&mut self, current: Option<String>) {
        let rows = &self.sweep.variants;
        let mut shown: Vec<_> =
            (0..rows.len()).filter(|&index| self.filter.passes(&self.sweep, &rows[index])).collect();
        shown.sort_by(|&a, &b| self.order(&rows[a], &rows[b]));
        self.cursor = shown.iter().position(|&index| Some(rows[index].name()) == current.as_deref()).unwrap_or(0);
        self.shown = shown;
    }
}
