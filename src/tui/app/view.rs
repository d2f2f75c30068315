//! Draws the whole screen from the state, and changes nothing.

use ratatui::Frame;

use super::State;
use super::layout::Areas;
use crate::tui::panes::{footer, header, options, overlay, tabs, variants};
use crate::tui::theme::Role;
use crate::tui::widgets::Canvas;

pub fn view(state: &State, frame: &mut Frame) {
    // The terminal may have been resized since the state last heard of it.
    if frame.area() != state.size {
        return;
    }
    let areas = Areas::of(state);
    let canvas = &mut Canvas::new(frame.buffer_mut(), &state.config.theme);
    canvas.tint(state.size, Role::Text);
    header::draw(state, canvas, areas.header);
    options::draw(state, canvas, &areas);
    variants::draw(state, canvas, &areas);
    tabs::draw(state, canvas, &areas);
    footer::draw(state, canvas, &areas);
    overlay::draw(state, canvas, &areas);
    if let Some(caret) = canvas.caret {
        frame.set_cursor_position(caret);
    }
}
