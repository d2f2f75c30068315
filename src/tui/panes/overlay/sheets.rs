//! The overlays that are only read: the help, and text such as an export.

use super::state::{Content, Overlay, Sheet};
use crate::engine::export::Export;
use crate::tui::app::{Operation, State};
use crate::tui::theme::Role;
use crate::tui::widgets::page::{PageLine, heading, key_help, paragraph};

const INTRODUCTION: &str = "Changing an option on the base makes a new variant, B, which is compared with A. \
    Beside each option, ● says that it changes the machine code, ○ only the PTX, · nothing, and ✗ that it fails. \
    `→32 ● -44r` says that the value 32 takes 44 registers fewer.";

pub(super) fn sheet(title: &str, content: Content) -> Overlay {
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
        lines.extend(section.iter().flat_map(|binding| key_help(binding, binding.help, width)));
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
