//! The questions that are asked on the bottom line, and what their answers do.

use super::Overlay;
use crate::options::{Assignment, Key, Value};
use crate::support::diagnostic::Result;
use crate::tui::app::{KernelOwner, Operation, State};
use crate::tui::panes::options;
use crate::tui::panes::variants::past;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Question {
    Setting,
    Value(Key),
    Axis(Key),
    Name,
    Kernel(KernelOwner),
    Revision,
    Search,
    Filter,
    ResultsFile,
}

impl Question {
    pub(super) fn lead(&self) -> String {
        match self {
            Self::Setting => "KEY=VALUE, or an nvcc line:".into(),
            Self::Value(key) => format!("{key} ="),
            Self::Axis(key) => format!("Tune {key} over:"),
            Self::Name => "Name:".into(),
            Self::Kernel(_) => "Kernel, with its template arguments:".into(),
            Self::Revision => "Revision:".into(),
            Self::Search => "Search:".into(),
            Self::Filter => "Filter, as in TM=8 regs<128 !wrong:".into(),
            Self::ResultsFile => "Write to (.html, .md, .csv or .json):".into(),
        }
    }
}

/// The answer starts as `start`.
pub fn ask(state: &mut State, question: Question, start: &str) {
    state.overlay = Some(Overlay::Prompt(question, start.into()));
}

pub(super) fn answer(state: &mut State, question: &Question, typed: &str) -> Result<()> {
    match question {
        Question::Setting if typed.is_empty() => {}
        Question::Setting if is_command_line(typed) => state.request(Operation::ReadCommand(typed.into())),
        Question::Setting => {
            let Assignment { key, value } = Assignment::parse(typed)?;
            state.options.key = key.clone();
            state.set(&key, Some(value))?;
        }
        Question::Value(key) => state.set(key, value_for(key, typed)?)?,
        Question::Axis(key) => options::set_axis(state, key, typed)?,
        Question::Name => state.edit_variants(|variants| variants.rename(typed))?,
        Question::Kernel(KernelOwner::Variant) => state.set(&Key::KERNEL, value_for(&Key::KERNEL, typed)?)?,
        Question::Kernel(KernelOwner::Base) => state.set_in_base(&Key::KERNEL, value_for(&Key::KERNEL, typed)?),
        Question::Kernel(KernelOwner::Workspace) if typed.is_empty() => state.ask_for_kernel(None),
        Question::Kernel(KernelOwner::Workspace) => state.ask_for_kernel(Some(typed.into())),
        Question::Revision => {
            Assignment::checked(Key::REVISION, &typed.into())?;
            past::compare_with_revision(state, typed);
        }
        Question::Search => {
            if !state.code.search(state.code_tab(), typed) {
                state.say(format!("`{typed}` is not here"));
            }
        }
        Question::Filter => state.sweep.filter(typed)?,
        Question::ResultsFile => {
            if let Some(sweep) = state.sweep.sweep() {
                state.request(Operation::WriteSweep(sweep.clone().into(), typed.into()));
            }
        }
    }
    Ok(())
}

/// An empty answer unsets the key.
fn value_for(key: &Key, typed: &str) -> Result<Option<Value>> {
    if typed.is_empty() {
        return Ok(None);
    }
    Ok(Some(Assignment::checked(key.clone(), &typed.into())?.value))
}

/// Says whether `typed` is nvcc with its flags, or several flags, rather than one setting.
fn is_command_line(typed: &str) -> bool {
    let mut words = typed.split_whitespace();
    let first = words.next().unwrap_or_default();
    let is_flag = |word: &str| word.starts_with('-');
    (first.ends_with("nvcc") && !first.contains('='))
        || first.starts_with("-I")
        || (is_flag(first) && words.any(is_flag))
}
