//! What keys, pasted text and the mouse do in the list of kernels.

use crossterm::event::{Event, KeyCode, KeyEventKind, MouseButton, MouseEvent, MouseEventKind};
use ratatui::layout::{Position, Rect};

use super::action::{Action, SCOPES, SHOW_LOG};
use super::kernels::Kernels;
use super::state::{Sheet, State};
use super::view::{self, Areas};
use crate::support::filter::Filter;
use crate::tui::action;
use crate::tui::keymap::Keystroke;
use crate::tui::widgets::field;
use crate::tui::widgets::list::Move;

/// What the list asks of the loop around it.
pub enum Operation<K: Kernels> {
    Open(K::Selection),
    Refresh,
    Suspend,
    Quit,
}

pub fn update<K: Kernels>(state: &mut State<K>, event: Event) -> Option<Operation<K>> {
    match event {
        Event::Resize(width, height) => state.size = Rect::new(0, 0, width, height),
        Event::Key(key) if key.kind != KeyEventKind::Release => {
            state.notice = None;
            return press(state, key.into());
        }
        Event::Mouse(event) => return mouse(state, event),
        Event::Paste(text) => {
            let input = state.typing.get_or_insert_default();
            field::insert(input, &field::one_line(&text));
            follow_typing(state);
        }
        _ => {}
    }
    None
}

fn press<K: Kernels>(state: &mut State<K>, key: Keystroke) -> Option<Operation<K>> {
    if state.typing.is_some() {
        type_filter(state, key);
        return None;
    }
    let has_log = K::BORROWED.iter().any(|(action, ..)| *action == SHOW_LOG);
    match state.config.keymap.action(&SCOPES, key) {
        Some(action::Action::Move(step)) => step_by(state, step),
        _ if state.sheet.is_some() => state.sheet = None,
        Some(action::Action::Scan(action)) => return act(state, action),
        Some(action::Action::Help) => state.sheet = Some(Sheet { is_help: true, top: 0 }),
        Some(SHOW_LOG) if has_log => state.sheet = Some(Sheet { is_help: false, top: 0 }),
        Some(action::Action::Back) => set_filter(state, ""),
        Some(action::Action::Refresh) => return Some(Operation::Refresh),
        Some(action::Action::Suspend) => return Some(Operation::Suspend),
        Some(action::Action::Quit) => return Some(Operation::Quit),
        _ => {}
    }
    None
}

fn act<K: Kernels>(state: &mut State<K>, action: Action) -> Option<Operation<K>> {
    let columns = state.kernels.columns();
    let here = state.sort.and_then(|sort| columns.iter().position(|&column| column == sort.column));
    match action {
        Action::Open => return open(state),
        Action::SortRight => state.sort_by(columns[here.map_or(0, |here| (here + 1) % columns.len())]),
        Action::SortLeft => state.sort_by(columns[(here.unwrap_or(0) + columns.len() - 1) % columns.len()]),
        Action::Reverse => state.sort_by(columns[here.unwrap_or(0)]),
        Action::Filter => state.typing = Some(state.filter.text().into()),
    }
    None
}

fn open<K: Kernels>(state: &mut State<K>) -> Option<Operation<K>> {
    match state.kernels.selection(*state.lines.get(state.cursor.row)?) {
        Ok(selection) => return Some(Operation::Open(selection)),
        Err(why) => state.notice = why.diagnostics.first().cloned(),
    }
    None
}

fn step_by<K: Kernels>(state: &mut State<K>, step: Move) {
    let viewport = view::viewport(state);
    match &mut state.sheet {
        Some(sheet) => sheet.top = viewport.scroll(sheet.top, step),
        None => state.cursor.step(step, viewport),
    }
}

/// The rows follow each letter.
fn type_filter<K: Kernels>(state: &mut State<K>, key: Keystroke) {
    if key.code == KeyCode::Esc || key.is_ctrl('c') {
        state.typing = None;
        return set_filter(state, "");
    }
    if key.code == KeyCode::Enter {
        match state.kernels.check_filter(&state.filter) {
            Ok(()) => state.typing = None,
            Err(error) => state.notice = error.first().cloned(),
        }
    } else if let Some(input) = &mut state.typing {
        field::edit(input, key);
        follow_typing(state);
    }
}

fn follow_typing<K: Kernels>(state: &mut State<K>) {
    if let Some(typed) = state.typing.as_ref().map(|input| input.value().to_owned()) {
        set_filter(state, &typed);
    }
}

fn set_filter<K: Kernels>(state: &mut State<K>, typed: &str) {
    let selected = if typed.is_empty() { state.selected() } else { None };
    state.filter = Filter::new(typed);
    state.arrange(selected);
}

/// A click on a heading sorts, one on a row selects it, and a second one opens it.
fn mouse<K: Kernels>(state: &mut State<K>, event: MouseEvent) -> Option<Operation<K>> {
    let (point, areas) = (Position::new(event.column, event.row), Areas::of(state.size));
    match event.kind {
        MouseEventKind::ScrollDown => step_by(state, Move::Down),
        MouseEventKind::ScrollUp => step_by(state, Move::Up),
        MouseEventKind::Down(MouseButton::Left) if state.sheet.is_some() => state.sheet = None,
        MouseEventKind::Down(MouseButton::Left) if areas.headings.contains(point) => {
            state.sort_by(state.table().key_at(point.x.into())?);
        }
        MouseEventKind::Down(MouseButton::Left) => {
            let viewport = view::viewport(state);
            let row = state.cursor.row_at(point, areas.rows, viewport)?;
            if row == state.cursor.row {
                return open(state);
            }
            state.cursor.go_to(row, viewport);
        }
        _ => {}
    }
    None
}
