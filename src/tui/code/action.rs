//! What can be done in the code tabs, and the keys for it.

use super::Tab;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Action {
    Down,
    Up,
    PageDown,
    PageUp,
    First,
    Last,
    Left,
    Right,
    NextChange,
    PreviousChange,
    Fold,
    FoldAll,
    Follow,
    Back,
    Linked,
    OtherSide,
    /// The frame asks for the text, and passes it to `Viewer::search`.
    Search,
    NextMatch,
    PreviousMatch,
    MarkRegister,
    ControlBits,
    Columns,
    Sides,
    NextFile,
}

/// Each action with its name, its default keys and its help.
pub const BINDINGS: &[(Action, &str, &str, &str)] = &[
    (Action::Down, "down", "down j", "Next line"),
    (Action::Up, "up", "up k", "Previous line"),
    (Action::PageDown, "page_down", "pagedown ctrl-d", "A page down"),
    (Action::PageUp, "page_up", "pageup ctrl-u", "A page up"),
    (Action::First, "first", "home g", "First line"),
    (Action::Last, "last", "end G", "Last line"),
    (Action::Left, "left", "left h", "Scroll left"),
    (Action::Right, "right", "right l", "Scroll right"),
    (Action::NextChange, "next_change", "]", "Next change; with one variant, next loop"),
    (Action::PreviousChange, "previous_change", "[", "Previous change or loop"),
    (Action::Fold, "fold", "space", "Open or close this fold"),
    (Action::FoldAll, "fold_all", "f", "Open or close all folds"),
    (Action::Follow, "follow", "enter", "Go to the branch's target, or to this line's SASS"),
    (Action::Back, "back", "backspace", "Go back from a jump"),
    (Action::Linked, "linked", ".", "Show this line in the next of source, PTX and SASS"),
    (Action::OtherSide, "other_side", "o", "Go to this line on the other side"),
    (Action::Search, "search", "/", "Search"),
    (Action::NextMatch, "next_match", "n", "Next match, or next use of the marked register"),
    (Action::PreviousMatch, "previous_match", "N", "Previous match or use"),
    (Action::MarkRegister, "mark_register", "m", "Mark each register of this line in turn"),
    (Action::ControlBits, "control_bits", "c", "Show the scheduling control bits"),
    (Action::Columns, "columns", "s", "Side by side or unified"),
    (Action::Sides, "sides", "d", "Show the diff, B alone or A alone"),
    (Action::NextFile, "next_file", "i", "Next source file or inlined header"),
];

/// The actions that a footer should name, each with a word.
pub fn hints(tab: Tab) -> &'static [(Action, &'static str)] {
    match tab {
        Tab::Summary => &[(Action::Follow, "go to the changes")],
        Tab::Sass | Tab::Ptx => &[
            (Action::NextChange, "next change"),
            (Action::Fold, "fold"),
            (Action::Sides, "A/B/diff"),
            (Action::Search, "find"),
            (Action::Linked, "linked"),
        ],
        Tab::Source => {
            &[(Action::Follow, "its SASS"), (Action::NextChange, "next change"), (Action::NextFile, "headers")]
        }
        Tab::Registers => &[(Action::Follow, "go to the peak")],
    }
}
