//! The overlays that fill a large box: the help, text to read, the project file and the installer.

use std::path::PathBuf;

use super::state::{Content, Overlay, ProjectEditor, Sheet};
use crate::engine::export::Export;
use crate::support::diagnostic::{Error, Result};
use crate::support::progress::Progress;
use crate::tui::action::Action;
use crate::tui::app::{Operation, State};
use crate::tui::theme::Role;
use crate::tui::widgets::editor::Editor;
use crate::tui::widgets::page::{PageLine, heading, paragraph};

const INTRODUCTION: &str = "Changing an option on the base makes a new variant, B, which is compared with A. \
    Beside each option, ● says that it changes the machine code, ○ only the PTX, · nothing, and ✗ that it fails.";

fn sheet(title: &str, content: Content) -> Overlay {
    Overlay::Sheet(Sheet { title: title.into(), content, top: 0 })
}

pub fn open_help(state: &mut State) {
    state.overlay = Some(sheet("Keys", Content::Help));
}

impl Sheet {
    pub(super) fn lines(&self, state: &State, width: u16) -> Vec<PageLine> {
        match &self.content {
            Content::Help => help_lines(state, width),
            Content::Text(text) => {
                text.iter().flat_map(|line| paragraph((Role::Text, " "), Role::Text, line, width)).collect()
            }
        }
    }
}

/// The keys of the focused pane come first.
fn help_lines(state: &State, width: u16) -> Vec<PageLine> {
    let mut lines = paragraph((Role::Text, " "), Role::Text, INTRODUCTION, width);
    let mut sections: Vec<_> = state.config.keymap.bindings.chunk_by(|a, b| a.scope == b.scope).collect();
    sections.sort_by_key(|section| section[0].scope != state.scopes()[0]);
    for section in sections {
        lines.extend(heading(section[0].scope.title()));
        for binding in section {
            let keys = format!(" {:>16}  ", binding.key_list());
            lines.extend(paragraph((Role::Key, &keys), Role::Text, binding.help, width));
        }
    }
    lines
}

/// An overlay that the user has opened meanwhile stays.
pub fn show_export(state: &mut State, export: Export) {
    let mut lines: Vec<_> = export.text.lines().map(String::from).collect();
    for note in &export.notes {
        lines.extend([String::new(), note.to_string()]);
    }
    state.notice = None;
    state.overlay.get_or_insert(sheet("Copied, if the terminal allows OSC 52", Content::Text(lines)));
    state.request(Operation::Copy(export.text));
}

/// Opens the project file, or a `draft` of it, at its launch.
pub fn open_project(state: &mut State, draft: Option<String>) {
    let (is_draft, opened_text) = (draft.is_some(), state.saved.project.text.clone());
    let Some(text) = draft.or(opened_text.clone()) else {
        return state.say(format!("there is no project file yet; {} drafts one", state.key(Action::Bench)));
    };
    let row = text.lines().position(|line| line.trim_start().starts_with("[launch]")).unwrap_or(0);
    state.overlay = Some(Overlay::Project(ProjectEditor { editor: Editor::new(&text, row), opened_text, is_draft }));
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

pub fn show_install_progress(state: &mut State, progress: Progress) {
    if let Some(Overlay::Install(shown)) = &mut state.overlay {
        *shown = Some(progress);
    }
}

pub fn end_install(state: &mut State, result: Result<PathBuf>) {
    match result {
        Ok(folder) => {
            state.overlay = None;
            state.builds.outdate();
            state.say(format!("installed in {}", folder.display()));
        }
        Err(error) => {
            let mut lines = Vec::new();
            for diagnostic in error.diagnostics {
                lines.push(diagnostic.message);
                lines.extend(diagnostic.context);
            }
            state.overlay = Some(sheet("Not installed", Content::Text(lines)));
        }
    }
}
