//! Keys while an overlay is open.

use std::sync::Arc;

use crossterm::event::KeyCode;
use tui_input::InputRequest;

use crate::engine::sweep::Dimension;
use crate::options;
use crate::project::Project;
use crate::support::diagnostic::{Error, Result};
use crate::tui::action::{Action, Move, Scope};
use crate::tui::code;
use crate::tui::cursor::Cursor;
use crate::tui::editor::{Editor, edit_line};
use crate::tui::keymap::Key;
use crate::tui::layout::{self, inside};
use crate::tui::message::Effect;
use crate::tui::overlay::{Overlay, Picker, Question};
use crate::tui::state::State;

impl State {
    pub(in crate::tui) fn ask(&mut self, question: Question, start: &str) {
        self.overlay = Some(Overlay::Prompt(question, start.into()));
    }

    /// The overlay has been taken out of the state, and stays closed unless it is put back.
    pub(super) fn overlay_key(&mut self, mut overlay: Overlay, key: Key) -> Option<Effect> {
        let leaves = key.code == KeyCode::Esc || key.is_ctrl('c');
        let mut effect = None;
        match &mut overlay {
            Overlay::Install(progress) => match key.code {
                _ if key.is_ctrl('c') || key.code == KeyCode::Char('q') => return Some(Effect::Quit),
                KeyCode::Enter | KeyCode::Char('i' | 'y') if progress.is_none() => {
                    *progress = Some(Default::default());
                    effect = Some(Effect::Install);
                }
                KeyCode::Esc | KeyCode::Char('n') if progress.is_none() => return None,
                _ => {}
            },
            _ if leaves => return None,
            Overlay::Help(_) | Overlay::Text(..) => {
                let Some(Action::Move(step)) = self.config.keymap.action(&[Scope::Lists], key) else { return None };
                self.scroll_sheet(&mut overlay, step);
            }
            Overlay::Picker(picker) if key.code == KeyCode::Enter => match self.choose(picker) {
                Ok(effect) => return effect,
                Err(error) => self.complain(&error),
            },
            Overlay::Picker(picker) => picker_key(picker, key),
            Overlay::Prompt(question, input) if key.code == KeyCode::Enter => {
                match self.answer(question, input.value().trim()) {
                    Ok(effect) => return effect,
                    Err(error) => self.complain(&error),
                }
            }
            Overlay::Prompt(_, input) => edit_line(input, key),
            Overlay::Project { read, .. } if key.is_ctrl('s') && *read != self.saved.project.text => {
                self.complain(&Error::input("not saved: the file was changed meanwhile; esc, then open it again"));
            }
            Overlay::Project { editor, .. } if key.is_ctrl('s') => {
                match Project::parse(&self.saved.project.file, editor.text()) {
                    Ok(_) => effect = Some(Effect::Write { text: editor.text(), with_variants: false }),
                    Err(error) => {
                        *editor = Editor::new(
                            &editor.text(),
                            error.first().and_then(|d| d.line).map_or(editor.row, |line| line as usize - 1),
                        );
                        self.complain(&error);
                    }
                }
            }
            Overlay::Project { editor, .. } => editor.key(key),
        }
        self.overlay = Some(overlay);
        effect
    }

    pub(super) fn scroll_sheet(&self, overlay: &mut Overlay, step: Move) {
        let area = inside(layout::sheet(self.size));
        let length = self.sheet_lines(overlay, area.width).len();
        if let Overlay::Help(cursor) | Overlay::Text(_, _, cursor) = overlay {
            cursor.top =
                Cursor::moved(cursor.top, step, (length + 1).saturating_sub(area.height.into()), area.height.into());
        }
    }

    /// Pasted text is never taken for keys. With nothing open, it is offered as a setting or an nvcc line.
    pub(super) fn paste(&mut self, text: &str) {
        let one_line = text.replace("\\\r", " ").replace("\\\n", " ").replace(char::is_control, " ");
        let type_into =
            |input: &mut tui_input::Input| one_line.chars().for_each(|c| _ = input.handle(InputRequest::InsertChar(c)));
        match &mut self.overlay {
            None => self.ask(Question::Setting, one_line.trim()),
            Some(Overlay::Prompt(_, input)) => type_into(input),
            Some(Overlay::Picker(picker)) => {
                type_into(&mut picker.input);
                picker.refilter();
            }
            Some(Overlay::Project { editor, .. }) => {
                let key = |c| if c == '\n' || c == '\r' { KeyCode::Enter } else { KeyCode::Char(c) };
                text.replace("\r\n", "\n")
                    .chars()
                    .for_each(|c| editor.key(crossterm::event::KeyEvent::from(key(c)).into()));
            }
            Some(_) => {}
        }
    }

    /// An error leaves the prompt open, with what was typed.
    pub(super) fn answer(&mut self, question: &Question, typed: &str) -> Result<Option<Effect>> {
        match question {
            Question::Setting if typed.is_empty() => {}
            Question::Setting if is_command_line(typed) => self.import(typed)?,
            Question::Setting => {
                let (key, value) = options::assignment(typed)?;
                self.set(&key, Some(value))?;
            }
            Question::Value(key) => {
                let checked = (!typed.is_empty()).then(|| options::setting(key, &typed.into())).transpose()?;
                self.set(key, checked.map(|(_, value)| value))?;
            }
            Question::Axis(key) if typed.is_empty() => drop(self.options.axes.remove(key)),
            Question::Axis(key) => {
                let axis = Dimension::parse(&format!("{key}={typed}"), &self.variants.base)?;
                self.options.axes.insert(key.clone(), axis);
            }
            Question::Name => self.variants.rename(typed).map_err(Error::input)?,
            Question::Instance => {
                Arc::make_mut(&mut self.workspace).kernel = Some(typed.to_owned()).filter(|name| !name.is_empty());
                self.start_over();
            }
            Question::Search => {
                if !self.viewer.search(self.tab.code().unwrap_or(code::Tab::Sass), typed) && !typed.is_empty() {
                    self.say(format!("`{typed}` is not here"));
                }
            }
            Question::Filter => self.sweep.filter(typed),
            Question::ResultsFile => {
                return Ok(self.sweep.sweep().map(|sweep| Effect::Report(sweep.clone().into(), typed.into())));
            }
        }
        Ok(None)
    }

    /// Opens the project file at its launch. With a `draft` of that file, saving it starts the benchmark.
    pub(in crate::tui) fn open_project(&mut self, draft: Option<String>) {
        let is_draft = draft.is_some();
        let Some(text) = draft.or_else(|| self.saved.project.text.clone()) else {
            return self.say(format!("there is no project file yet; {} drafts one", self.key(Action::Bench)));
        };
        let row = text.lines().position(|line| line.trim_start().starts_with("[launch]")).unwrap_or(0);
        self.overlay =
            Some(Overlay::Project { editor: Editor::new(&text, row), read: self.saved.project.text.clone(), is_draft });
    }
}

pub(super) fn picker_key(picker: &mut Picker, key: Key) {
    let step = match key.code {
        KeyCode::Down | KeyCode::Tab => Move::Down,
        KeyCode::Up | KeyCode::BackTab => Move::Up,
        KeyCode::PageDown => Move::PageDown,
        KeyCode::PageUp => Move::PageUp,
        _ if key.is_ctrl('n') || key.is_ctrl('j') => Move::Down,
        _ if key.is_ctrl('p') => Move::Up,
        _ => {
            edit_line(&mut picker.input, key);
            return picker.refilter();
        }
    };
    picker.cursor.at = Cursor::moved(picker.cursor.at, step, picker.count(), 10);
}

/// Whether `typed` is nvcc with its flags, or several flags, rather than one setting.
fn is_command_line(typed: &str) -> bool {
    let mut words = typed.split_whitespace();
    let first = words.next().unwrap_or_default();
    let is_flag = |word: &str| word.starts_with('-');
    (first.ends_with("nvcc") && !first.contains('='))
        || first.starts_with("-I")
        || (is_flag(first) && words.any(is_flag))
}
