//! What keys, pasted text and clicks do while an overlay is open.

use crossterm::event::KeyCode;
use ratatui::layout::Position;

use super::choices::choose;
use super::picker::Picker;
use super::project::save_project;
use super::prompts::{Question, answer, ask};
use super::record::press_in_question;
use super::state::{Installer, Overlay, ProjectEditor, Sheet};
use crate::support::diagnostic::Result;
use crate::support::progress::Progress;
use crate::tui::action::{Action, Scope};
use crate::tui::app::{Operation, State, layout};
use crate::tui::keymap::Keystroke;
use crate::tui::widgets::canvas::inside;
use crate::tui::widgets::field;
use crate::tui::widgets::list::Viewport;

#[derive(PartialEq)]
enum After {
    StayOpen,
    /// The answer may have opened another overlay in its place.
    Close,
}

pub fn press(state: &mut State, key: Keystroke) {
    let Some(mut overlay) = state.overlay.take() else { return };
    if press_in(state, &mut overlay, key) == After::StayOpen {
        state.overlay = Some(overlay);
    }
}

fn press_in(state: &mut State, overlay: &mut Overlay, key: Keystroke) -> After {
    let is_enter = key.code == KeyCode::Enter;
    match overlay {
        Overlay::Install(installer) => return press_in_installer(state, installer, key),
        Overlay::Project(project) if project.command.is_some() => press_in_question(state, project, key),
        _ if key.code == KeyCode::Esc || key.is_ctrl('c') => return After::Close,
        Overlay::Sheet(sheet) => return scroll_or_close(state, sheet, key),
        Overlay::Picker(picker) if is_enter => {
            let result = choose(state, picker);
            return close_unless_refused(state, result);
        }
        Overlay::Prompt(question, input) if is_enter => {
            let result = answer(state, question, input.value().trim());
            return close_unless_refused(state, result);
        }
        Overlay::Picker(picker) => picker.press(key, state.size),
        Overlay::Prompt(_, input) => field::edit(input, key),
        Overlay::Project(project) if key.is_ctrl('s') => save_project(state, project),
        Overlay::Project(project) if project.is_draft && key.is_ctrl('r') => project.command = Some(Default::default()),
        Overlay::Project(project) => project.editor.key(key),
    }
    After::StayOpen
}

/// After an error, what was typed is still there to be mended.
fn close_unless_refused(state: &mut State, result: Result<()>) -> After {
    let Err(error) = result else { return After::Close };
    state.complain(&error);
    After::StayOpen
}

fn press_in_installer(state: &mut State, installer: &mut Installer, key: Keystroke) -> After {
    match key.code {
        _ if key.is_ctrl('c') || key.code == KeyCode::Char('q') => state.request(Operation::Quit),
        KeyCode::Enter | KeyCode::Char('i' | 'y') if installer.progress.is_none() => {
            installer.progress = Some(Progress::default());
            state.request(Operation::Install(installer.release));
        }
        KeyCode::Esc | KeyCode::Char('n') if installer.progress.is_none() => return After::Close,
        _ => {}
    }
    After::StayOpen
}

fn scroll_or_close(state: &State, sheet: &mut Sheet, key: Keystroke) -> After {
    let Some(Action::Move(step)) = state.config.keymap.action(&[Scope::Lists], key) else { return After::Close };
    let area = inside(layout::sheet(state.size));
    sheet.top = Viewport::new(sheet.lines(state, area.width).len(), area.height).scroll(sheet.top, step);
    After::StayOpen
}

/// Pasted text is never taken for keys. With nothing open, it is offered as a setting or an nvcc line.
pub fn paste(state: &mut State, text: &str) {
    let one_line = field::one_line(text);
    match &mut state.overlay {
        None => ask(state, Question::Setting, one_line.trim()),
        Some(Overlay::Prompt(_, input) | Overlay::Project(ProjectEditor { command: Some(input), .. })) => {
            field::insert(input, &one_line)
        }
        Some(Overlay::Picker(picker)) => {
            field::insert(&mut picker.input, &one_line);
            picker.refilter();
        }
        Some(Overlay::Project(project)) => project.editor.paste(text),
        Some(Overlay::Sheet(_) | Overlay::Install(_)) => {}
    }
}

/// A click chooses an item, and one beside a list or on a sheet closes it. A prompt's text is never lost to a click.
pub fn click(state: &mut State, point: Position) {
    match &mut state.overlay {
        Some(Overlay::Picker(picker)) if inside(layout::picker(state.size)).contains(point) => {
            if let Some(row) = picker.cursor.row_at(point, Picker::list_area(state.size), picker.viewport(state.size))
                && row < picker.count()
            {
                picker.cursor.row = row;
                press(state, KeyCode::Enter.into());
            }
        }
        Some(Overlay::Picker(_) | Overlay::Sheet(_)) => state.overlay = None,
        _ => {}
    }
}
