//! Speed against error: what a variant's speed costs in accuracy.

use std::ops::Range;

use ratatui::layout::Rect;
use unicode_width::UnicodeWidthStr;

use super::table::{mark_role, relative_error};
use crate::bench::Comparison;
use crate::support::text;
use crate::tui::theme::Role;
use crate::tui::widgets::Canvas;
use crate::tui::widgets::chart::Plot;

/// The speed's labels and the axis beside them take so many columns.
const GUTTER: usize = 7;
/// Exact results stand in a column of their own, and the scale of errors starts beyond it.
const EXACT_COLUMN: usize = GUTTER + 3;
const FIRST_ERROR_COLUMN: usize = GUTTER + 9;

pub struct Point<'a> {
    index: usize,
    name: &'a str,
    role: Role,
    speed: f64,
    /// This is the logarithm of the worst relative error, where there is any.
    error: Option<f64>,
}

/// There are none where all outputs are equal, since there is no trade to show then.
pub fn points(comparison: &Comparison) -> Vec<Point<'_>> {
    let mut points = Vec::new();
    for (index, result) in comparison.outcomes.iter().enumerate() {
        let Some(ratio) = result.ratio else { continue };
        let error = relative_error(result).map(f64::log10);
        points.push(Point { index, name: &result.name, role: mark_role(result), speed: 1.0 / ratio.median, error });
    }
    if points.len() > 1 && points.iter().any(|point| point.error.is_some()) { points } else { vec![] }
}

/// The area must have four rows or more.
pub fn draw(points: &[Point], selected: Option<usize>, canvas: &mut Canvas, area: Rect) {
    let (width, height) = (usize::from(area.width), usize::from(area.height) - 1);
    let plot = Plot { area, left: GUTTER, width: width - GUTTER, top: 0, height };
    let (slowest, fastest) = extremes(points.iter().map(|point| point.speed));
    // Differences within the noise must not fill the chart.
    let fastest = fastest.max(1.1 * slowest);
    let (least, most) = extremes(points.iter().filter_map(|point| point.error));
    let (least, most) = (least.floor(), most.floor() + 1.0);
    let error_width = width.saturating_sub(12 + FIRST_ERROR_COLUMN) as f64;
    let column_of = |error: f64| FIRST_ERROR_COLUMN + ((error - least) / (most - least) * error_width) as usize;

    plot.draw_axes(canvas, Role::Dim);
    plot.label_line(canvas, 0, &format!("{fastest:.2}×"), Role::Dim);
    plot.label_line(canvas, plot.bottom(), &format!("{slowest:.2}×"), Role::Dim);
    canvas.put(area, 0, plot.bottom() / 2, "speed", Role::Dim);
    for power in [least, most] {
        plot.label_column(canvas, column_of(power) - 2, &format!(" 1e{power} "));
    }
    plot.label_column(canvas, GUTTER, " exact ");
    plot.label_column(canvas, width - 7, " error ");

    let mut names = NameSpace { width, taken: vec![Vec::new(); height] };
    let mut dots = Vec::new();
    for point in points {
        let (x, y) =
            (point.error.map_or(EXACT_COLUMN, column_of), plot.line((point.speed - slowest) / (fastest - slowest)));
        names.taken[y].push(x..x + 1);
        dots.push((point, (x, y)));
    }
    // The selected variant has the first choice of a place for its name.
    dots.sort_by_key(|(point, _)| Some(point.index) != selected);
    for (point, (x, y)) in dots {
        canvas.put(area, x, y, "●", point.role);
        let name = text::clip(point.name, 16);
        if let Some(start) = names.claim_beside(x, y, name.width()) {
            canvas.put(area, start, y, &name, if Some(point.index) == selected { Role::Title } else { Role::Text });
        }
    }
}

fn extremes(values: impl Iterator<Item = f64>) -> (f64, f64) {
    values.fold((f64::MAX, f64::MIN), |(low, high), value| (low.min(value), high.max(value)))
}

/// The columns of each line that hold a dot or a name.
struct NameSpace {
    width: usize,
    taken: Vec<Vec<Range<usize>>>,
}

impl NameSpace {
    /// Gives where a name starts: to the right of its dot, else to the left, else nowhere.
    fn claim_beside(&mut self, x: usize, y: usize, name_width: usize) -> Option<usize> {
        let left = x.saturating_sub(1 + name_width);
        for (start, columns) in [(x + 2, x + 1..x + 2 + name_width), (left, left..x)] {
            let is_clear = self.taken[y].iter().all(|used| used.end <= columns.start || columns.end <= used.start);
            if is_clear && columns.start >= GUTTER && columns.end <= self.width {
                self.taken[y].push(columns);
                return Some(start);
            }
        }
        None
    }
}
