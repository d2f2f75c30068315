//! Draws the log.

use ratatui::layout::Rect;

use super::state::lines;
use crate::tui::app::{Pane, State};
use crate::tui::theme::Role;
use crate::tui::widgets::Canvas;
use crate::tui::widgets::list::Viewport;

pub fn draw(state: &State, canvas: &mut Canvas, area: Rect) {
    let (theme, lines) = (canvas.theme, lines(state, area.width));
    let selection = if state.focus == Pane::Tabs { Some(Role::Selected) } else { None };
    let viewport = Viewport::new(lines.len(), area.height);
    state.log.cursor.draw(canvas, area, viewport, selection, |row| lines[row].text.styled(theme));
}
