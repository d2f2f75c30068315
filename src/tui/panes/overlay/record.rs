//! The offer that comes with a draft: to record the launch from the user's program instead.

use std::path::Path;

use crossterm::event::KeyCode;

use super::state::ProjectEditor;
use crate::asm::{Kernel, names};
use crate::support::diagnostic::{Error, Result};
use crate::support::{files, text};
use crate::tui::app::{Operation, RecordRequest, State};
use crate::tui::keymap::Keystroke;
use crate::tui::widgets::field;

/// The question stays open until a recording has been shown, so that after an error the command can be mended.
pub(super) fn press_in_question(state: &mut State, project: &mut ProjectEditor, key: Keystroke) {
    let Some(command) = &mut project.command else { return };
    if key.code == KeyCode::Esc || key.is_ctrl('c') {
        project.command = None;
    } else if key.code == KeyCode::Enter {
        match request(state, command.value()) {
            Ok(request) => state.request(Operation::Record(request)),
            Err(error) => state.complain(&error),
        }
    } else {
        field::edit(command, key);
    }
}

fn request(state: &State, typed: &str) -> Result<RecordRequest> {
    let command = shlex::split(typed).ok_or_else(|| Error::input("the command has an open quote; mend it"))?;
    if command.is_empty() {
        return Err(Error::input("give the program that launches this kernel, such as ./app --size 4096"));
    }
    let base =
        state.current_as_shown(0).ok_or_else(|| Error::input("it can be recorded once the base has compiled"))?;
    Ok(RecordRequest { kernel: pattern(base.kernel()?), include: state.workspace.input.include.clone(), command })
}

/// A symbol that holds a hash of the file or of the build is another in the program.
fn pattern(kernel: &Kernel) -> String {
    if names::stable(&kernel.symbol) == kernel.symbol {
        return kernel.symbol.clone();
    }
    names::unqualified(names::template_name(kernel.short_name()))
}

pub fn end_recording(state: &mut State, path: &Path) {
    state.overlay = None;
    state.say(format!("recorded; `{}` opens it again", text::shell_line(["warpdial", &files::short(path)])));
}
