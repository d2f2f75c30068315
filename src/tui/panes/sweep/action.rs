//! What the keys of the Tune tab do, and what it asks of the rest of the screen.

use super::SweepPane;
use crate::project::Variant;
use crate::tui::action::Row;
use crate::tui::widgets::list::Move;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Move(Move),
    SortLeft,
    SortRight,
    Reverse,
    Filter,
    NextChart,
    NextPair,
    Mark,
    Diff,
    Keep,
    KeepWinner,
    Export,
}

/// A variant here has all its settings, those of the sweep's base too: the base may have changed since.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Request {
    Keep(Variant),
    Diff([Variant; 2]),
    /// A prompt asks for the file that [`SweepPane::sweep`] is written to.
    Export,
    /// A prompt asks for the text, and calls [`SweepPane::filter`].
    Filter,
}

/// The tab moves as every list does. A configuration may still give it keys of its own for that, under these names.
pub const OLD_MOVES: [(Move, &str, &str); 6] = [
    (Move::Up, "results_up", "One row up"),
    (Move::Down, "results_down", "One row down"),
    (Move::PageUp, "results_page_up", "One page up"),
    (Move::PageDown, "results_page_down", "One page down"),
    (Move::First, "results_first", "To the first row"),
    (Move::Last, "results_last", "To the last row"),
];

pub const BINDINGS: &[Row<Action>] = &[
    (Action::SortRight, "sort_next", "s right l", "Sort by the next column"),
    (Action::SortLeft, "sort_previous", "left h", "Sort by the previous column"),
    (Action::Reverse, "sort_reverse", "S", "Reverse the order"),
    (Action::Filter, "filter_results", "/", "Filter, as in TM=8 regs<128 !wrong"),
    (Action::NextChart, "next_chart", "c", "The next chart"),
    (Action::NextPair, "next_heat_map", "m", "A heat map of the next two tuned options"),
    (Action::Mark, "mark_result", "space", "Mark this row as side A of the diff"),
    (Action::Diff, "diff_results", "enter d", "Diff this row against the marked one, or the base"),
    (Action::Keep, "keep_result", "n", "Keep this row as a variant"),
    (Action::KeepWinner, "keep_winner", "W", "Keep the winner as a variant, with only the settings that matter"),
    (Action::Export, "export_results", "x", "Export the results as HTML, Markdown, CSV or JSON"),
];

impl SweepPane {
    /// Gives the actions that a footer should name, each with a word.
    pub fn hints(&self) -> Vec<(Action, &'static str)> {
        const ALL: [(Action, &str); 6] = [
            (Action::Diff, "diff"),
            (Action::KeepWinner, "keep winner"),
            (Action::NextChart, "charts"),
            (Action::SortRight, "sort"),
            (Action::Filter, "filter"),
            (Action::Export, "export"),
        ];
        let Some(sweep) = self.sweep() else { return vec![] };
        ALL.into_iter().filter(|&(action, _)| action != Action::KeepWinner || sweep.winner().is_some()).collect()
    }
}
