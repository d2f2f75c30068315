//! What can be done with the option under the cursor, and the keys for it.

use crate::tui::action::{self, Row};
use crate::tui::app::Tab;
use crate::tui::widgets::list::Direction;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Toggle,
    Step(Direction),
    Enter,
    Reset,
    Vary,
    VaryValues,
    HideInert,
}

pub const BINDINGS: &[Row<Action>] = &[
    (Action::Toggle, "toggle", "space", "Toggle the option, or take its next value"),
    (Action::Step(Direction::Forward), "next_value", "right l +", "Take the next value"),
    (Action::Step(Direction::Backward), "previous_value", "left h -", "Take the previous value"),
    (Action::Enter, "enter_value", "enter", "Type or choose a value"),
    (Action::Reset, "reset", "x backspace", "Go back to the base's value"),
    (Action::Vary, "vary", "m", "Mark the option for tuning, or unmark it"),
    (Action::VaryValues, "vary_values", "M", "Type the values to tune it over"),
    (Action::HideInert, "hide_inert", "f", "Hide or show the options that change nothing"),
];

/// The footer names these while the options have the focus.
pub const HINTS: [(action::Action, &str); 9] = [
    (action::Action::Options(Action::Toggle), "toggle"),
    (action::Action::Show(Tab::SASS), "diff"),
    (action::Action::Palette, "find"),
    (action::Action::NextPane, "pane"),
    (action::Action::Options(Action::Enter), "value"),
    (action::Action::Options(Action::Reset), "reset"),
    (action::Action::Undo, "undo"),
    (action::Action::Options(Action::Vary), "mark to tune"),
    (action::Action::Options(Action::HideInert), "hide inert"),
];
