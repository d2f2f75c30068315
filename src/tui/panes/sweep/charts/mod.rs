//! The charts of a sweep. Colour only repeats what their shapes and figures say.

mod axes;
mod heat_map;
mod scatter;
mod winner;

use ratatui::layout::Rect;
use ratatui::text::Line;
use unicode_width::UnicodeWidthStr;

use super::SweepPane;
use super::layout::Chart;
use crate::support::text;
use crate::tui::theme::Role;
use crate::tui::widgets::Canvas;

/// A figure such as `1.23 ms` takes so many columns.
const FIGURE_WIDTH: usize = 7;
const WIDEST_VALUE: usize = 12;

/// One chart's part of the screen, whose first line is the title's.
struct Panel<'a, 'b> {
    canvas: &'a mut Canvas<'b>,
    area: Rect,
}

/// Each chart gives `None` where it has no data or no room.
pub fn draw(chart: Chart, pane: &SweepPane, canvas: &mut Canvas, area: Rect) {
    let panel = &mut Panel { canvas, area };
    let drawn = match chart {
        Chart::Scatter => scatter::draw(pane, panel),
        Chart::Effects => axes::draw(&pane.sweep, panel),
        Chart::Heat => heat_map::draw(&pane.sweep, pane.heat_map_turns, panel),
        Chart::Winner => winner::draw(&pane.sweep, panel),
    };
    if drawn.is_none() {
        let is_flat = chart == Chart::Heat && pane.sweep.axes_by_weight().len() < 2;
        panel.write(0, 1, Role::Dim, if is_flat { "This takes two axes." } else { "Nothing to show yet." });
    }
}

impl Panel<'_, '_> {
    fn width(&self) -> usize {
        self.area.width.into()
    }

    fn height(&self) -> usize {
        self.area.height.into()
    }

    fn write(&mut self, x: usize, y: usize, role: Role, text: &str) {
        self.canvas.put(self.area, x, y, text, role);
    }

    /// The text ends at column `end`, and takes at most `width`.
    fn write_before(&mut self, end: usize, width: usize, y: usize, role: Role, text: &str) {
        let text = text::printable(text);
        let text = text::clip(&text, width.min(end));
        self.write(end - text.width(), y, role, &text);
    }

    fn title(&mut self, title: &str, legend: &[(Role, &str)]) {
        let theme = self.canvas.theme;
        self.canvas.pen(self.area, 0).tint(Role::Header);
        let parts = [(Role::Title, title), (Role::Dim, "  ")].into_iter().chain(legend.iter().copied());
        self.canvas.put_line(self.area, 0, 0, Line::from_iter(parts.map(|(role, text)| theme.span(role, text))));
    }
}
