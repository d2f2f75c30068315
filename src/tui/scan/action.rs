//! What the keys do in the list of kernels.

use crate::tui::action::{self, Row, Scope};
use crate::tui::app::Tab;

pub const SCOPES: [Scope; 3] = [Scope::Scan, Scope::Lists, Scope::Global];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Open,
    SortLeft,
    SortRight,
    Reverse,
    Filter,
}

pub const BINDINGS: &[Row<Action>] = &[
    (Action::Open, "open_kernel", "enter", "Open the kernel; quitting it comes back to the list"),
    (Action::SortRight, "sort_next", "s right l", "Sort by the next column"),
    (Action::SortLeft, "sort_previous", "left h", "Sort by the previous column"),
    (Action::Reverse, "sort_reverse", "S", "Reverse the order"),
    (Action::Filter, "filter_results", "/", "Filter, as in gemm spills>0 regs>=128 !identical"),
];

pub const SHOW_LOG: action::Action = action::Action::Show(Tab::Log);

/// These keys of the other screen work in every list too, each with what it does here.
pub const BORROWED: [(action::Action, &str); 4] = [
    (action::Action::Back, "Clear the filter"),
    (action::Action::Help, "List the keys"),
    (action::Action::Suspend, "Suspend"),
    (action::Action::Quit, "Quit"),
];

pub const FIRST_HINTS: [(action::Action, &str); 3] = [
    (action::Action::Scan(Action::Open), "open"),
    (action::Action::Scan(Action::SortRight), "sort"),
    (action::Action::Scan(Action::Filter), "filter"),
];

pub const LAST_HINTS: [(action::Action, &str); 2] = [(action::Action::Help, "help"), (action::Action::Quit, "quit")];
