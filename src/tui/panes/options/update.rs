//! What keys and clicks do in the options pane.

use ratatui::layout::Position;

use super::Action;
use super::state::{OutlineId, Row, SourceOutline, keys, rows};
use super::values::{Steps, axis_text, value_of, values_for};
use crate::engine::sweep::SweepAxis;
use crate::options::{Key, KeyKind, Kind, Value};
use crate::project::Axis;
use crate::support::diagnostic::Result;
use crate::tui::action;
use crate::tui::app::layout::Areas;
use crate::tui::app::{KernelOwner, State};
use crate::tui::panes::overlay::{self, Question};
use crate::tui::widgets::list::{Direction, Move, Viewport};

/// So many columns at the start of an option's row hold its box.
const BOX_WIDTH: u16 = 4;

pub fn act(state: &mut State, action: Action) {
    let key = state.options.key.clone();
    match action {
        Action::Toggle => match Steps::of(state, &key).toggled() {
            Some(value) => set_or_complain(state, &key, value.clone()),
            None => ask_for_value(state, key),
        },
        Action::Step(direction) => step_value(state, &key, direction),
        Action::Enter if key.spec().is_some_and(|spec| matches!(spec.kind, Kind::Switch)) => act(state, Action::Toggle),
        Action::Enter => ask_for_value(state, key),
        Action::Reset if state.variants.b == 0 => state.set_in_base(&key, None),
        Action::Reset => set_or_complain(state, &key, None),
        Action::Vary => toggle_axis(state, key),
        Action::VaryValues => ask_for_axis(state, key),
        Action::HideInert => state.options.hides_inert = !state.options.hides_inert,
    }
}

/// Gives `key` its neighbouring value, if it has one on that side.
pub fn step_value(state: &mut State, key: &Key, direction: Direction) {
    if let Some(value) = Steps::of(state, key).stepped(direction) {
        set_or_complain(state, key, value.clone());
    }
}

pub fn set_or_complain(state: &mut State, key: &Key, value: Option<Value>) {
    if let Err(error) = state.set(key, value) {
        state.complain(&error);
    }
}

fn ask_for_value(state: &mut State, key: Key) {
    match key.kind() {
        KeyKind::Kernel => overlay::open_kernels(state, KernelOwner::Variant),
        KeyKind::Source => overlay::open_files(state),
        KeyKind::Option(spec) if matches!(spec.kind, Kind::Choice(_) | Kind::Arch) => overlay::open_values(state, &key),
        _ => {
            let current = value_of(state, &key).map(|value| value.to_string()).unwrap_or_default();
            overlay::ask(state, Question::Value(key), &current);
        }
    }
}

fn toggle_axis(state: &mut State, key: Key) {
    if state.options.axes.remove(&key).is_some() {
        return;
    }
    let values = values_for(state, &key);
    // Few of a toolchain's targets run on one GPU, so the user says which.
    if values.len() < 2 || key == Key::ARCH {
        return ask_for_axis(state, key);
    }
    let (change, start) = (state.key(action::Action::Options(Action::VaryValues)), state.key(action::Action::Tune));
    state.say(format!("{key} will be tuned; {change} changes its values, {start} starts"));
    state.options.axes.insert(key.clone(), Axis { key, values }.into());
}

fn ask_for_axis(state: &mut State, key: Key) {
    let current = axis_text(state, &key);
    overlay::ask(state, Question::Axis(key), &current);
}

/// Marks `key` for tuning over the values that were typed, or unmarks it if there are none.
pub fn set_axis(state: &mut State, key: &Key, typed: &str) -> Result<()> {
    if typed.is_empty() {
        state.options.axes.remove(key);
    } else {
        state.options.axes.insert(key.clone(), SweepAxis::parse(&format!("{key}={typed}"), &state.variants.base)?);
    }
    Ok(())
}

pub fn step(state: &mut State, step: Move, areas: &Areas) {
    let keys = keys(state);
    let current = keys.iter().position(|key| *key == state.options.key).unwrap_or(0);
    state.options.key = keys[step.apply(current, keys.len(), areas.option_parts()[0].height.into())].clone();
}

/// A click selects a row. On its box, or on a row that is selected already, it toggles too.
pub fn click(state: &mut State, point: Position, areas: &Areas) {
    let (list, rows) = (areas.option_parts()[0], rows(state));
    let Some(row) = state.options.cursor.row_at(point, list, Viewport::new(rows.len(), list.height)) else { return };
    let Some(Row::Setting(key)) = rows.get(row) else { return };
    let toggles = *key == state.options.key || point.x < list.x + BOX_WIDTH;
    state.options.key = key.clone();
    if toggles {
        act(state, Action::Toggle);
    }
}

pub fn take_outline(state: &mut State, id: OutlineId, outline: SourceOutline) {
    state.options.outline = Some((id, outline));
}

/// The selected variant has no kernel but templates, so the user is asked for the arguments of one.
pub fn offer_templates(state: &mut State) {
    state.options.offers_templates = true;
}

/// Brings the effect map and the cursor up to date.
pub fn settle(state: &mut State, areas: &Areas) {
    let mut effects = std::mem::take(&mut state.options.effects);
    effects.follow(state);
    state.options.effects = effects;

    if state.options.offers_templates && state.options.has_outline(&state.outline_id()) {
        state.options.offers_templates = false;
        if state.overlay.is_none() && state.status(state.variants.b).error.is_some() {
            overlay::open_templates(state);
        }
    }

    // If the cursor's row has gone, it takes the one that is now in its place. The last row is never a heading.
    let rows = rows(state);
    let mut row = match rows.iter().position(|row| row.key() == Some(&state.options.key)) {
        Some(row) => row,
        None => state.options.cursor.row.min(rows.len() - 1),
    };
    if let Row::Heading(_) = rows[row] {
        row += 1;
    }
    if let Row::Setting(key) = &rows[row] {
        state.options.key = key.clone();
    }
    let viewport = Viewport::new(rows.len(), areas.option_parts()[0].height);
    state.options.cursor.go_to(row, viewport);
    let in_view = &rows[state.options.cursor.visible(viewport)];
    state.options.keys_in_view = in_view.iter().filter_map(Row::key).cloned().collect();
}
