//! The table of variants. Only the rows in view cost anything.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::Span;
use unicode_width::UnicodeWidthStr;

use super::Results;
use super::view::{bar, put};
use crate::bench::Status;
use crate::bench::stats::Verdict;
use crate::engine::sweep::{Row, Sweep, word};
use crate::report::sweep::Column;
use crate::support::text;
use crate::tui::theme::{Role, Theme};

/// For the cursor and the mark.
const GUTTER: u16 = 2;
const GAP: u16 = 2;
const WIDEST_VALUE: usize = 20;
const NARROWEST_SETTINGS: usize = 32;
const WIDEST_SETTINGS: u16 = 80;
const LONG_HEADING: usize = 32;
const SHORT_HEADING: usize = 10;
const BAR_WIDTHS: std::ops::RangeInclusive<u16> = 6..=24;

pub struct Fit {
    pub column: Column,
    heading: String,
    /// From the table's left edge.
    pub x: u16,
    width: u16,
}

/// The width that the whole table takes.
pub fn width(results: &Results) -> u16 {
    end(&fit(results, u16::MAX / 2))
}

fn end(fitted: &[Fit]) -> u16 {
    fitted.last().map_or(0, |last| last.x + last.width + GAP)
}

/// The columns that fit in `room`. It shortens headings, gives up the columns that say least, and closes the gaps.
pub fn fit(results: &Results, room: u16) -> Vec<Fit> {
    let sweep = &results.sweep;
    let measure = |longest_heading: usize| {
        let fit = |column: Column| {
            let heading = text::printable(column.heading(sweep));
            let name = if heading.width() > longest_heading { heading.trim_start_matches("ptxas.") } else { &heading };
            let heading = text::clip(name, longest_heading).into_owned();
            Fit { column, width: heading.width().max(widest_cell(sweep, column)) as u16, heading, x: 0 }
        };
        Column::all(sweep).into_iter().map(fit).collect::<Vec<_>>()
    };
    let spare =
        |fitted: &[Fit], gap: u16| room.checked_sub(fitted.iter().map(|fit| fit.width + gap).sum::<u16>() + GUTTER);
    let mut fitted =
        Some(measure(LONG_HEADING)).filter(|f| spare(f, GAP).is_some()).unwrap_or_else(|| measure(SHORT_HEADING));
    let axes = fitted.iter().rev().map(|fit| fit.column).filter(|column| matches!(column, Column::Axis(_)));
    let essential =
        [Column::Occupancy, Column::Spills, Column::Error].into_iter().chain(axes).map(|column| (column, 1));
    for (column, gap) in
        [(Column::Instructions, GAP), (Column::Shared, GAP)].into_iter().chain(essential).collect::<Vec<_>>()
    {
        if spare(&fitted, gap).is_none() {
            fitted.retain(|fit| fit.column != column || column == results.sort);
        }
    }
    // The gaps on the right widen first, and the settings take what is left.
    let (spare, count) = (spare(&fitted, 1).unwrap_or(0), fitted.len() as u16);
    let mut x = GUTTER;
    for (place, fit) in (1..).zip(&mut fitted) {
        if fit.column == Column::Settings {
            fit.width = (fit.width + spare.saturating_sub(count)).min(WIDEST_SETTINGS);
        }
        fit.x = x;
        x += fit.width + if count - place <= spare { GAP } else { 1 };
    }
    fitted
}

/// Known before the rows are, so that the columns stand still while they arrive.
fn widest_cell(sweep: &Sweep, column: Column) -> usize {
    match column {
        Column::Axis(axis) => {
            let base = sweep.base.value(&sweep.axes[axis].key);
            let values = sweep.axes[axis].values.iter().chain([&base]).map(|value| word(value.as_ref()).width());
            values.max().unwrap_or(0).min(WIDEST_VALUE)
        }
        Column::Role if sweep.timing.is_none() => "pareto".len(),
        Column::Role | Column::Registers | Column::Occupancy => 4,
        Column::Spills | Column::Shared | Column::Instructions => 5,
        Column::Time | Column::Error => 7,
        Column::Settings => NARROWEST_SETTINGS,
        Column::Result => "unlaunchable".len(),
    }
}

pub fn draw(results: &Results, theme: &Theme, buffer: &mut Buffer, area: Rect) {
    let (sweep, fitted) = (&results.sweep, fit(results, area.width));
    let cell = |buffer: &mut Buffer, fit: &Fit, y, text: &str, style| {
        let text = text::printable(text);
        let text = text::clip(&text, fit.width.into());
        let indent = if fit.column.is_right_aligned() { fit.width - text.width() as u16 } else { 0 };
        put(buffer, area, fit.x + indent, y, Span::styled(text, style));
    };
    buffer.set_style(Rect { height: 1.min(area.height), ..area }, theme.style(Role::Header));
    for fit in &fitted {
        let is_sorted = fit.column == results.sort;
        let heading = if fit.column == Column::Role { "rank" } else { &fit.heading };
        cell(buffer, fit, 0, heading, if is_sorted { theme.style(Role::Accent) } else { Style::new() });
        if is_sorted {
            let after = if fit.column.is_right_aligned() { fit.width } else { heading.width() as u16 };
            put(
                buffer,
                area,
                fit.x + after,
                0,
                Span::styled(if results.falling { "▾" } else { "▴" }, theme.style(Role::Accent)),
            );
        }
    }
    let page = usize::from(area.height.saturating_sub(1));
    let bar_width =
        Some(area.width.saturating_sub(end(&fitted) + 1).min(*BAR_WIDTHS.end())).filter(|w| BAR_WIDTHS.contains(w));
    let quickest = sweep.variants.iter().filter(|row| row.ranked).filter_map(Row::time).reduce(f64::min);
    for (y, (place, &index)) in (1..).zip(results.shown.iter().enumerate().skip(results.first_in_view(page)).take(page))
    {
        let row = &sweep.variants[index];
        if results.marked.as_deref() == Some(row.name()) {
            put(buffer, area, 0, y, Span::styled("A", theme.style(Role::SideA)));
        }
        for fit in &fitted {
            cell(buffer, fit, y, &fit.column.cell(sweep, row), theme.style(role(sweep, row, fit.column)));
        }
        if let (Some(width), Some(quickest), Some(time)) = (bar_width, quickest, row.time().filter(|_| row.ranked)) {
            put(buffer, area, end(&fitted), y, Span::styled(bar(quickest / time, width), theme.style(Role::Bar)));
        }
        if place == results.cursor {
            buffer.set_style(Rect { y: area.y + y, height: 1, ..area }, theme.style(Role::Selected));
        }
    }
    if results.shown.is_empty() && !results.filter.text().is_empty() {
        put(buffer, area, GUTTER, 1, Span::styled("No variant passes the filter.", theme.style(Role::Dim)));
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
        (Column::Spills, ..) if column.number(row).is_some_and(|bytes| bytes > 0.0) => Role::Warning,
        (Column::Spills | Column::Shared | Column::Instructions, ..) => Role::Dim,
        _ => Role::Text,
    }
}
