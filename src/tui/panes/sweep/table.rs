//! The table of variants. Only the rows in view cost anything.

use ratatui::layout::Rect;
use unicode_width::UnicodeWidthStr;

use super::SweepPane;
use crate::bench::Status;
use crate::bench::stats::Verdict;
use crate::engine::sweep::{Row, Sweep};
use crate::report::sweep::{Column, has_spills};
use crate::support::text;
use crate::tui::theme::Role;
use crate::tui::widgets::list::Viewport;
use crate::tui::widgets::table::{self, Cell, Table};
use crate::tui::widgets::{Canvas, chart};

/// The mark of side A stands in the gutter.
const GUTTER: usize = 2;
const GAP: usize = 2;
const WIDEST_VALUE: usize = 20;
const NARROWEST_SETTINGS: usize = 32;
const WIDEST_SETTINGS: usize = 80;
const LONG_HEADING: usize = 32;
const SHORT_HEADING: usize = 10;
const NARROWEST_BAR: usize = 6;
const WIDEST_BAR: usize = 24;

/// Gives the width that the whole table takes.
pub fn width(pane: &SweepPane) -> u16 {
    fit(pane, u16::MAX / 2).end() as u16
}

/// Gives where the rows of a table in `area` are.
pub fn body(area: Rect) -> Rect {
    Rect { y: area.y + 1, height: area.height.saturating_sub(1), ..area }
}

pub fn viewport(pane: &SweepPane, area: Rect) -> Viewport {
    Viewport::new(pane.shown.len(), body(area).height).with_margin(0)
}

/// Fits the columns into `width`. It shortens headings, gives up the columns that say least, and closes the gaps.
pub fn fit(pane: &SweepPane, width: u16) -> Table<Column> {
    let room = usize::from(width).saturating_sub(GUTTER);
    let mut table = with_all_columns(&pane.sweep, room, LONG_HEADING);
    if table.spare_with_gap(GAP).is_none() {
        table = with_all_columns(&pane.sweep, room, SHORT_HEADING);
    }
    // The first two go sooner than the gaps close.
    let mut dispensable = vec![(Column::Instructions, GAP), (Column::Shared, GAP), (Column::Cost, GAP)];
    dispensable.extend([Column::Occupancy, Column::Spills, Column::Error].map(|column| (column, 1)));
    dispensable.extend((0..pane.sweep.axes.len()).rev().map(|axis| (Column::Axis(axis), 1)));
    for (column, gap) in dispensable {
        if table.spare_with_gap(gap).is_none() && column != pane.sort.column {
            table.remove(column);
        }
    }
    // The gaps on the right widen first, and the settings take what is left.
    let (spare, count) = (table.spare_with_gap(1).unwrap_or(0), table.columns.len());
    table.widen(Column::Settings, WIDEST_SETTINGS);
    table.place(GUTTER, |index| if count - (index + 1) <= spare { GAP } else { 1 });
    table
}

fn with_all_columns(sweep: &Sweep, room: usize, longest_heading: usize) -> Table<Column> {
    let mut table = Table::new(room, GAP);
    for column in Column::all(sweep) {
        let whole = text::printable(if column == Column::Role { "rank" } else { column.heading(sweep) });
        let heading = if whole.width() > longest_heading { whole.trim_start_matches("ptxas.") } else { &whole };
        let heading = text::clip(heading, longest_heading);
        table.add(table::Column::new(column, heading, column.align(), widest_cell(sweep, column)));
    }
    table
}

/// This is known before the rows are, so that the columns stand still while they arrive.
fn widest_cell(sweep: &Sweep, column: Column) -> usize {
    match column {
        Column::Axis(axis) => {
            let axis = &sweep.axes[axis];
            let base = sweep.base.value(&axis.key);
            let values = axis.values.iter().chain([&base]).map(|value| axis.word(value.as_ref()).width());
            values.max().unwrap_or(0).min(WIDEST_VALUE)
        }
        Column::Role if sweep.timing.is_none() => "pareto".len(),
        Column::Role | Column::Registers => 4,
        // The marks of a guess and of a ceiling come with the first row, as a rule.
        Column::Occupancy => {
            let kernels = || sweep.variants.iter().filter_map(|row| row.kernel.as_ref());
            let has_guess = kernels().any(|kernel| kernel.threads.is_none());
            let has_ceiling = kernels().any(|kernel| kernel.occupancy_ceiling.is_some());
            "100%".len() + usize::from(has_guess) + usize::from(has_ceiling)
        }
        Column::Spills | Column::Shared | Column::Instructions | Column::Cost => 5,
        Column::Time | Column::Error => 7,
        Column::Settings => NARROWEST_SETTINGS,
        Column::Result => "unlaunchable".len(),
    }
}

pub fn draw(pane: &SweepPane, canvas: &mut Canvas, area: Rect) {
    let (sweep, table) = (&pane.sweep, fit(pane, area.width));
    draw_headings(pane, &table, canvas, area);
    let bar_width = usize::from(area.width).saturating_sub(table.end() + 1).min(WIDEST_BAR);
    let quickest = sweep.variants.iter().filter(|row| row.ranked).filter_map(Row::time).reduce(f64::min);
    for (y, place) in (1..).zip(pane.cursor.visible(viewport(pane, area))) {
        let row = &sweep.variants[pane.shown[place]];
        if pane.marked.as_deref() == Some(row.name()) {
            canvas.put(area, 0, y, "A", Role::SideA);
        }
        for column in &table.columns {
            column.draw(canvas, area, y, &Cell::new(role(sweep, row, column.key), column.key.cell(sweep, row)));
        }
        if row.ranked
            && bar_width >= NARROWEST_BAR
            && let (Some(quickest), Some(time)) = (quickest, row.time())
        {
            canvas.put(area, table.end(), y, &chart::bar(quickest / time, bar_width), Role::Bar);
        }
        if place == pane.cursor.row {
            canvas.pen(area, y).tint(Role::Selected);
        }
    }
    if pane.shown.is_empty() && !pane.filter.text().is_empty() {
        canvas.put(area, GUTTER, 1, "No variant passes the filter.", Role::Dim);
    }
}

fn draw_headings(pane: &SweepPane, table: &Table<Column>, canvas: &mut Canvas, area: Rect) {
    canvas.pen(area, 0).tint(Role::Header);
    for column in &table.columns {
        column.draw_sortable_heading(canvas, area, (column.key == pane.sort.column).then_some(pane.sort.is_falling));
    }
}

/// What is as in the base is dim, so that the eye finds what differs.
fn role(sweep: &Sweep, row: &Row, column: Column) -> Role {
    match (column, row.outcome.status, row.outcome.verdict) {
        (Column::Role, ..) if row.is_base() => Role::SideA,
        (Column::Role, ..) => Role::Good,
        (Column::Result, Status::Wrong | Status::Failed | Status::Timeout, _) => Role::Bad,
        (Column::Result, _, Some(Verdict::Faster)) => Role::Good,
        (Column::Result, _, Some(Verdict::Slower)) => Role::Warning,
        (Column::Result, ..) => Role::Dim,
        _ if !row.outcome.is_ok() => Role::Dim,
        (Column::Axis(axis), ..) if sweep.value(row, axis) == sweep.base.value(&sweep.axes[axis].key) => Role::Dim,
        (Column::Spills, ..) if has_spills(row) => Role::Warning,
        (Column::Spills | Column::Shared | Column::Instructions, ..) => Role::Dim,
        _ => Role::Text,
    }
}
