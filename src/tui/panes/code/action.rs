//! What can be done in the code tabs, and the keys for it.

use super::Tab;
use crate::tui::action::Row;
use crate::tui::widgets::list::Direction::{self, Backward, Forward};
use crate::tui::widgets::list::Move;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Move(Move),
    Scroll(Direction),
    ToChange(Direction),
    Fold,
    FoldAll,
    Follow,
    Back,
    Linked,
    OtherSide,
    /// A prompt asks for the text, and passes it to `CodePane::search`.
    Search,
    ToMatch(Direction),
    MarkRegister,
    ControlBits,
    Columns,
    Sides,
    NextFile,
    ToHottest(Direction),
    Counts,
    ByTime,
    /// `profile::step_unrolling` finds the loop through `CodePane::places_under_cursor`, and changes the setting.
    Unroll(Direction),
}

impl Action {
    pub fn needs_profile(self) -> bool {
        matches!(self, Self::ToHottest(_) | Self::Counts | Self::ByTime)
    }
}

pub const BINDINGS: &[Row<Action>] = &[
    (Action::Move(Move::Down), "down", "down j", "Next line"),
    (Action::Move(Move::Up), "up", "up k", "Previous line"),
    (Action::Move(Move::PageDown), "page_down", "pagedown ctrl-d", "A page down"),
    (Action::Move(Move::PageUp), "page_up", "pageup ctrl-u", "A page up"),
    (Action::Move(Move::First), "first", "home g", "First line"),
    (Action::Move(Move::Last), "last", "end G", "Last line"),
    (Action::Scroll(Backward), "left", "left h", "Scroll left"),
    (Action::Scroll(Forward), "right", "right l", "Scroll right"),
    (Action::ToChange(Forward), "next_change", "]", "Next change; with one variant, next loop"),
    (Action::ToChange(Backward), "previous_change", "[", "Previous change or loop"),
    (Action::Fold, "fold", "space", "Show or hide these folded rows"),
    (Action::FoldAll, "fold_all", "f", "Show or hide all folded rows"),
    (Action::Follow, "follow", "enter", "Go to the branch's target, or to this line's SASS"),
    (Action::Back, "back", "backspace", "Go back from a jump"),
    (Action::Linked, "linked", ".", "Show this line in the next of source, PTX and SASS"),
    (Action::OtherSide, "other_side", "o", "Go to this line on the other side"),
    (Action::Search, "search", "/", "Search"),
    (Action::ToMatch(Forward), "next_match", "n", "Next match, or next use of the marked register"),
    (Action::ToMatch(Backward), "previous_match", "N", "Previous match or use"),
    (Action::MarkRegister, "mark_register", "m", "Mark each register of this line in turn"),
    (Action::ControlBits, "control_bits", "c", "Show the scheduling control bits"),
    (Action::Columns, "columns", "s", "Side by side or unified"),
    (Action::Sides, "sides", "d", "Show the diff, B alone or A alone"),
    (Action::NextFile, "next_file", "i", "Next source file or inlined header"),
    (Action::ToHottest(Forward), "next_hottest", "}", "The profile's hottest instruction or line, then the next"),
    (Action::ToHottest(Backward), "previous_hottest", "{", "Back to the hotter one"),
    (Action::Counts, "counts", "#", "Show the profile's stalls, runs or memory traffic, in turn"),
    (Action::ByTime, "order_by_time", "%", "Order the SASS by where the time went, or by address"),
    (Action::Unroll(Forward), "unroll_more", "+", "Give the loop under the cursor its next unroll count"),
    (Action::Unroll(Backward), "unroll_less", "-", "Give it its previous unroll count"),
];

/// The actions that a footer should name, each with a word.
pub fn hints(tab: Tab, has_profile: bool) -> Vec<(Action, &'static str)> {
    let of_profile: &[_] = match tab {
        _ if !has_profile => &[],
        Tab::Summary => &[(Action::ToHottest(Forward), "hottest"), (Action::ByTime, "by time")],
        Tab::SASS => {
            &[(Action::ToHottest(Forward), "hottest"), (Action::Counts, "counts"), (Action::ByTime, "by time")]
        }
        Tab::Source => &[(Action::ToHottest(Forward), "hottest"), (Action::Counts, "counts")],
        Tab::Listing(_) | Tab::Registers => &[],
    };
    [of_profile, usual_hints(tab)].concat()
}

fn usual_hints(tab: Tab) -> &'static [(Action, &'static str)] {
    match tab {
        Tab::Summary => &[(Action::Follow, "go to the changes")],
        Tab::Listing(_) => &[
            (Action::ToChange(Forward), "next change"),
            (Action::Fold, "fold"),
            (Action::Sides, "A/B/diff"),
            (Action::Search, "find"),
            (Action::Linked, "linked"),
        ],
        Tab::Source => &[
            (Action::Follow, "its SASS"),
            (Action::ToChange(Forward), "next change"),
            (Action::NextFile, "next file"),
            (Action::Unroll(Forward), "unroll"),
        ],
        Tab::Registers => &[(Action::Follow, "go to the peak")],
    }
}
