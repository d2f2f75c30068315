//! The one chart: bars that lie or stand, and a plot with two axes. All are made of characters, and read without colour.

use ratatui::layout::Rect;
use ratatui::text::Span;
use unicode_width::UnicodeWidthStr;

use super::Canvas;
use crate::tui::theme::{Role, Theme};

/// The cells of a standing bar, by how many eighths of them are filled.
pub const EIGHTHS: [&str; 9] = [" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"];

/// Gives a bar that is `share` of `width` columns long, to half a column, and never nothing.
pub fn bar(share: f64, width: usize) -> String {
    let halves = ((share.min(1.0) * 2.0 * width as f64).round() as usize).max(1);
    "━".repeat(halves / 2) + &"╸".repeat(halves % 2)
}

/// Gives a bar for a table's cell, in whole columns.
pub fn thick_bar(share: f64, width: usize) -> String {
    "▇".repeat((share * width as f64).round().max(1.0) as usize)
}

/// Gives a bar of `width` columns, of which `done` are drawn with the first sign and the rest with the second.
pub fn progress(theme: &Theme, done: usize, width: usize, [full, empty]: [&str; 2]) -> [Span<'static>; 2] {
    let done = done.min(width);
    [theme.span(Role::Accent, full.repeat(done)), theme.span(Role::Border, empty.repeat(width - done))]
}

/// A standing bar, whose height is in eighths of a row.
#[derive(Clone, Copy)]
pub struct Standing {
    pub eighths: usize,
    pub role: Role,
}

/// Draws one column for each of `bars`, from `x` on. They stand on line `floor` of `area`, and have `height` lines.
pub fn standing_bars(canvas: &mut Canvas, area: Rect, (x, floor): (usize, usize), height: usize, bars: &[Standing]) {
    for level in 0..height.min(floor + 1) {
        for (column, bar) in bars.iter().enumerate() {
            let sign = EIGHTHS[bar.eighths.saturating_sub(8 * level).min(8)];
            canvas.put(area, x + column, floor - level, sign, bar.role);
        }
    }
}

/// The frame of a scatter plot. Its coordinates are columns and lines of `area`.
pub struct Plot {
    pub area: Rect,
    /// The points start in this column, and the upright axis is in the one before.
    pub left: usize,
    pub width: usize,
    /// The points start on this line, and the lying axis is `height` lines below.
    pub top: usize,
    pub height: usize,
}

impl Plot {
    /// Gives the line that is `share` of the way up.
    pub fn line(&self, share: f64) -> usize {
        self.bottom().saturating_sub((share * (self.height - 1) as f64).round() as usize)
    }

    /// Gives the column that is `share` of the way across.
    pub fn column(&self, share: f64) -> usize {
        self.left + (share * (self.width - 1) as f64).round() as usize
    }

    /// Gives the lowest line for points.
    pub fn bottom(&self) -> usize {
        self.top + self.height - 1
    }

    pub fn draw_axes(&self, canvas: &mut Canvas, role: Role) {
        for y in self.top..=self.bottom() {
            canvas.put(self.area, self.left - 1, y, "│", role);
        }
        canvas.put(self.area, self.left - 1, self.bottom() + 1, &format!("└{}", "─".repeat(self.width)), role);
    }

    /// Draws a tick on line `y` of the upright axis, with `label` before it.
    pub fn label_line(&self, canvas: &mut Canvas, y: usize, label: &str, axis_role: Role) {
        canvas.put(self.area, (self.left - 2).saturating_sub(label.width()), y, label, Role::Dim);
        canvas.put(self.area, self.left - 1, y, "┤", axis_role);
    }

    /// Writes `label` over the lying axis, from column `x` on.
    pub fn label_column(&self, canvas: &mut Canvas, x: usize, label: &str) {
        canvas.put(self.area, x, self.bottom() + 1, label, Role::Dim);
    }
}
