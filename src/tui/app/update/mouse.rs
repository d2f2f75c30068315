//! From a click or a turn of the wheel to the pane under the pointer.

use crossterm::event::{KeyCode, MouseButton, MouseEvent, MouseEventKind};
use ratatui::layout::Position;

use super::keys::{act, move_in};
use crate::tui::action::Action;
use crate::tui::app::layout::Areas;
use crate::tui::app::{Pane, State, Tab};
use crate::tui::panes::{code, log, options, overlay, variants};
use crate::tui::widgets::list::Move;

/// One notch of the wheel moves by so many lines of code.
const CODE_LINES_PER_NOTCH: usize = 3;

pub fn answer(state: &mut State, event: MouseEvent) {
    let point = Position::new(event.column, event.row);
    match event.kind {
        MouseEventKind::ScrollDown => wheel(state, point, Move::Down),
        MouseEventKind::ScrollUp => wheel(state, point, Move::Up),
        MouseEventKind::Down(MouseButton::Left) => click(state, point),
        _ => {}
    }
}

fn pane_at(areas: &Areas, point: Position) -> Option<Pane> {
    let panes = [(Pane::Options, areas.options), (Pane::Variants, areas.variants), (Pane::Tabs, areas.tabs)];
    panes.into_iter().find(|(_, area)| area.contains(point)).map(|(pane, _)| pane)
}

/// Moves in the pane under the pointer, as its own keys would, and leaves the focus where it is.
fn wheel(state: &mut State, point: Position, step: Move) {
    state.notice = None;
    if state.overlay.is_some() {
        return overlay::press(state, if step == Move::Down { KeyCode::Down } else { KeyCode::Up }.into());
    }
    let Some(pane) = pane_at(&Areas::of(state), point) else { return };
    match (pane, state.tab) {
        (Pane::Tabs, Tab::Code(_)) => {
            for _ in 0..CODE_LINES_PER_NOTCH {
                act(state, Action::Code(code::Action::Move(step)));
            }
        }
        _ => move_in(state, pane, step),
    }
}

fn click(state: &mut State, point: Position) {
    state.notice = None;
    if state.overlay.is_some() {
        return overlay::click(state, point);
    }
    // The areas are those that were drawn, which a change of focus may move.
    let areas = Areas::of(state);
    let Some(pane) = pane_at(&areas, point) else { return };
    state.focus = pane;
    match pane {
        Pane::Options => options::click(state, point, &areas),
        Pane::Variants => variants::click(state, point, &areas),
        Pane::Tabs => click_tabs(state, point, &areas),
    }
}

fn click_tabs(state: &mut State, point: Position, areas: &Areas) {
    if let Some(label) = areas.tab_labels(state).iter().find(|label| label.area.contains(point)) {
        state.tab = label.tab;
        return;
    }
    match state.tab {
        Tab::Code(tab) => state.code.click(tab, areas.tab_content(), point),
        Tab::Tune => state.sweep.click(areas.tab_content(), point),
        Tab::Log => log::click(state, point, areas),
        Tab::Timing => {}
    }
}
