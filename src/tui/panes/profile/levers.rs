//! The settings that are changed from the code tabs: a finding's lever, and the unrolling of the loop under the cursor.

use crate::compile::SourceLanguage;
use crate::options::{Key, Value, unroll};
use crate::source::cxx::{self, SourceLoop, WrittenCount};
use crate::support::diagnostic::{Error, Result};
use crate::support::files::{self, tidy};
use crate::tui::action::Action;
use crate::tui::app::State;
use crate::tui::panes::options;
use crate::tui::widgets::list::Direction;

/// Sets the lever of the finding under the cursor, or else of the first that has one.
pub fn try_lever(state: &mut State) {
    let is_current = state.comparisons.shown.as_ref().map(|shown| &shown.id) == state.selected_comparison().as_ref();
    if state.code.profile().is_none() || !is_current {
        return super::say_none(state);
    }
    let Some(lever) = state.code.lever(state.code_tab()) else {
        return state.say("B has no finding that a setting would cure");
    };
    match state.set(&lever.key, Some(lever.value.clone())) {
        Ok(()) => {
            state.say(format!("{} = {}; {} shows whether it helps", lever.key, lever.value, state.key(Action::Profile)))
        }
        Err(error) => state.complain(&error),
    }
}

/// New code can move the cursor, so presses in a row stay with the loop that the first one found.
pub fn step_unrolling(state: &mut State, direction: Direction) {
    let found = match state.profile.stepped_loop.clone().map_or_else(|| loop_under_cursor(state), Ok) {
        Ok(found) => found,
        Err(error) => return state.complain(&error),
    };
    let key = Key::unroll(found.line);
    let count_of = |state: &State| state.variants.settings(state.variants.b).get(&key).cloned();
    match (count_of(state), found.written_count()) {
        (None, Some(WrittenCount::Times(written))) => step_from_written(state, &key, written, direction),
        _ => options::step_value(state, &key, direction),
    }
    if state.notice.is_none() {
        let count = count_of(state).map_or("is unset".into(), |count| format!("= {count}"));
        state.say(format!("{key} {count}: {}", found.header));
    }
    state.profile.stepped_loop = Some(found);
}

fn step_from_written(state: &mut State, key: &Key, written: i64, direction: Direction) {
    let mut steps = unroll::steps().into_iter();
    let count = match direction {
        Direction::Forward => steps.find(|step| !matches!(*step, Value::Int(count) if count <= written)),
        Direction::Backward => steps.rfind(|step| matches!(*step, Value::Int(count) if count < written)),
    };
    options::set_or_complain(state, key, count);
}

/// The innermost source loop around the cursor.
fn loop_under_cursor(state: &State) -> Result<SourceLoop> {
    let built =
        state.nearest_built().ok_or_else(|| Error::input("a loop can be unrolled once its file has compiled"))?;
    let spec = &built.compiled.spec;
    if spec.input.language != SourceLanguage::Cuda {
        return Err(Error::input("only a loop of CUDA source can be unrolled, and this code has none"));
    }
    // The code tabs number all lines as the working tree has them.
    if spec.settings.revision().is_some() {
        return Err(Error::input("the lines on the screen are not those of this revision; type unroll.LINE=N instead"));
    }
    let source = spec.input.named();
    // The compile has read it, so this reads no file.
    let text = spec.snapshot.text(source)?;
    for (path, line) in state.code.places_under_cursor(state.code_tab()) {
        if tidy(&path) == tidy(source)
            && let Some(found) = cxx::loop_around(text.as_bytes(), line)
        {
            return Ok(found);
        }
    }
    Err(Error::input(format!(
        "the cursor is in no loop of {}; put it in one, in the SASS or the source",
        files::name(source)
    )))
}
