//! Editing the project file in an overlay.

use super::state::{Overlay, ProjectEditor};
use crate::support::diagnostic::Error;
use crate::tui::action::Action;
use crate::tui::app::{Operation, State};
use crate::tui::widgets::editor::Editor;

/// Opens the project file, or a `draft` of it, at its launch.
pub fn open_project(state: &mut State, draft: Option<String>) {
    let (is_draft, opened_text) = (draft.is_some(), state.saved.project.text.clone());
    let Some(text) = draft.or(opened_text.clone()) else {
        return state.say(format!("there is no project file yet; {} drafts one", state.key(Action::Bench)));
    };
    let row = text.lines().position(|line| line.trim_start().starts_with("[launch]")).unwrap_or(0);
    let editor = Editor::new(&text, row);
    state.overlay = Some(Overlay::Project(ProjectEditor { editor, opened_text, is_draft, command: None }));
}

/// The editor stays open until the file has been written.
pub(super) fn save_project(state: &mut State, project: &ProjectEditor) {
    if project.opened_text == state.saved.project.text {
        state.request(Operation::WriteProject(project.editor.text()));
    } else {
        state.complain(&Error::input("not saved: the file was changed meanwhile; esc, then open it again"));
    }
}

pub fn show_mistake_in_project(state: &mut State, error: &Error) {
    if let Some(Overlay::Project(project)) = &mut state.overlay
        && let Some(line) = error.first().and_then(|first| first.line)
    {
        project.editor.go_to_row((line as usize).saturating_sub(1));
    }
    state.complain(error);
}
