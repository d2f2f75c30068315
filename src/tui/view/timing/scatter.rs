//! Speed against error: what a variant's speed costs in accuracy.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use unicode_width::UnicodeWidthStr;

use super::{put, verdict_role};
use crate::bench::Comparison;
use crate::support::text;
use crate::tui::theme::{Role, Theme};

/// The speed's labels and the axis beside them.
const GUTTER: usize = 7;
const EXACT: &str = "exact";

pub struct Point<'a> {
    index: usize,
    name: &'a str,
    role: Role,
    speed: f64,
    /// The logarithm of the worst relative error, where there is any.
    error: Option<f64>,
}

/// None where all outputs are equal: there is no trade to show then.
pub fn points(comparison: &Comparison) -> Vec<Point<'_>> {
    let points = comparison.outcomes.iter().enumerate().filter_map(|(index, outcome)| {
        let error = outcome.worst_output().and_then(|output| output.rel.error).filter(|error| *error > 0.0);
        let role = Some(verdict_role(outcome)).filter(|role| *role != Role::Dim).unwrap_or(Role::Bar);
        Some(Point {
            index,
            name: &outcome.name,
            role,
            speed: 1.0 / outcome.ratio?.median,
            error: error.map(f64::log10),
        })
    });
    let points: Vec<_> = points.collect();
    if points.len() > 1 && points.iter().any(|point| point.error.is_some()) { points } else { vec![] }
}

/// Needs four rows or more.
pub fn draw(points: &[Point], selected: Option<usize>, theme: &Theme, buffer: &mut Buffer, area: Rect) {
    let (width, rows, dim) = (usize::from(area.width), usize::from(area.height) - 1, theme.style(Role::Dim));
    let range =
        |values: &mut dyn Iterator<Item = f64>| values.fold((f64::MAX, f64::MIN), |(l, h), x| (l.min(x), h.max(x)));
    let (slowest, fastest) = range(&mut points.iter().map(|point| point.speed));
    // Differences within the noise must not fill the chart.
    let fastest = fastest.max(1.1 * slowest);
    let (least, most) = range(&mut points.iter().filter_map(|point| point.error));
    let (least, most) = (least.floor(), most.floor() + 1.0);
    let (start, end) = (GUTTER + EXACT.len() + 4, width.saturating_sub(12));
    let column = |error: f64| start + ((error - least) / (most - least) * end.saturating_sub(start) as f64) as usize;
    let row = |speed: f64| ((fastest - speed) / (fastest - slowest) * (rows - 1) as f64).round() as usize;

    for y in 0..rows {
        let speed = fastest - (fastest - slowest) * y as f64 / (rows - 1) as f64;
        let label = if y == 0 || y == rows - 1 { format!("{speed:.2}× ┤") } else { "│".into() };
        put(buffer, area, (GUTTER.saturating_sub(label.width()), y), &label, dim);
    }
    put(buffer, area, (0, (rows - 1) / 2), "speed", dim);
    put(buffer, area, (GUTTER - 1, rows), &format!("└{}", "─".repeat(width - GUTTER)), dim);
    let labels = [least, most].map(|power| (column(power) - 2, format!("1e{power}")));
    for (x, label) in labels.into_iter().chain([(GUTTER, EXACT.into()), (width - 7, "error".into())]) {
        put(buffer, area, (x, rows), &format!(" {label} "), dim);
    }

    let place = |point: &Point| (point.error.map_or(GUTTER + 3, column), row(point.speed));
    let mut taken: Vec<_> = points.iter().map(place).map(|(x, y)| (y, x..x + 1)).collect();
    let mut order: Vec<_> = points.iter().collect();
    order.sort_by_key(|point| Some(point.index) != selected);
    for point in order {
        let ((x, y), name) = (place(point), text::clip(point.name, 16));
        put(buffer, area, (x, y), "●", theme.style(point.role));
        // To the right of its dot, else to the left, else not at all.
        let sides = [x + 1..x + 2 + name.width(), x.saturating_sub(1 + name.width())..x];
        let is_free = |span: &std::ops::Range<usize>| {
            let clear = taken.iter().all(|(row, used)| *row != y || used.end <= span.start || span.end <= used.start);
            clear && span.start >= GUTTER && span.end <= width
        };
        if let Some(span) = sides.into_iter().find(is_free) {
            let role = if Some(point.index) == selected { Role::Title } else { Role::Text };
            put(buffer, area, (span.start + usize::from(span.start > x), y), &name, theme.style(role));
            taken.push((y, span));
        }
    }
}
