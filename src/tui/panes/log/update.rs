//! What keys and clicks do in the log.

use ratatui::layout::Position;

use super::state::{lines, place_under_cursor};
use crate::tui::app::layout::Areas;
use crate::tui::app::{State, Tab};
use crate::tui::widgets::list::{Move, Viewport};

pub fn step(state: &mut State, step: Move, areas: &Areas) {
    let viewport = viewport(state, areas);
    state.log.cursor.step(step, viewport);
}

pub fn click(state: &mut State, point: Position, areas: &Areas) {
    let viewport = viewport(state, areas);
    if let Some(row) = state.log.cursor.row_at(point, areas.tab_content(), viewport) {
        state.log.cursor.go_to(row, viewport);
    }
}

pub fn jump_to_source(state: &mut State) {
    if let Some(place) = place_under_cursor(state) {
        state.code.show_source(&place.path, place.line.unwrap_or(1));
        state.tab = Tab::SOURCE;
    }
}

/// Keeps the cursor within a log that has grown shorter.
pub fn settle(state: &mut State, areas: &Areas) {
    if state.tab == Tab::Log {
        let viewport = viewport(state, areas);
        state.log.cursor.go_to(state.log.cursor.row, viewport);
    }
}

fn viewport(state: &State, areas: &Areas) -> Viewport {
    let area = areas.tab_content();
    Viewport::new(lines(state, area.width).len(), area.height)
}
