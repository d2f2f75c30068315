//! Everything that a key can do, with its name, default keys and help. A pane's own actions are in its folder.

use super::app::Tab;
use super::panes::variants::{self, past};
use super::panes::{code, options, sweep};
use super::scan;
use super::widgets::list::Move;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Quit,
    Help,
    Palette,
    Back,
    NextPane,
    PreviousPane,
    Show(Tab),
    Zoom,
    Theme,
    Suspend,
    Refresh,
    Bench,
    Profile,
    NextFinding,
    TryLever,
    SwitchL2,
    Tune,
    Export,
    Save,
    EditSource,
    EditProject,
    Undo,
    Redo,
    Kernel,
    Past(past::Action),
    NextVariant,
    PreviousVariant,
    Move(Move),
    Jump,
    Options(options::Action),
    Variants(variants::Action),
    Code(code::Action),
    Sweep(sweep::Action),
    Scan(scan::Action),
}

/// Where a binding holds. The focused pane's bindings come before the global ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    Options,
    Variants,
    Log,
    Lists,
    Code,
    Sweep,
    Scan,
    Global,
}

impl Scope {
    pub fn title(self) -> &'static str {
        match self {
            Self::Global => "Everywhere",
            Self::Options => "Options",
            Self::Variants => "Options and variants",
            Self::Lists => "Lists",
            Self::Log => "Log",
            Self::Code => "Summary, SASS, PTX, Source and Registers",
            Self::Sweep => "Tune",
            Self::Scan => "The kernels of a project, a binary or a recorded program",
        }
    }
}

/// A row holds an action, its name in the configuration file, its default keys and its help.
pub type Row<A> = (A, &'static str, &'static str, &'static str);

/// Gives every binding, in the order of the help.
pub fn defaults() -> Vec<(Scope, Row<Action>)> {
    fn within<A: Copy>(scope: Scope, rows: &[Row<A>], wrap: fn(A) -> Action) -> Vec<(Scope, Row<Action>)> {
        rows.iter().map(|&(action, name, keys, help)| (scope, (wrap(action), name, keys, help))).collect()
    }
    [
        within(Scope::Global, GLOBAL, |action| action),
        within(Scope::Global, past::BINDINGS, Action::Past),
        within(Scope::Options, options::BINDINGS, Action::Options),
        within(Scope::Variants, variants::BINDINGS, Action::Variants),
        within(Scope::Lists, LISTS, |action| action),
        within(Scope::Log, LOG, |action| action),
        within(Scope::Code, code::BINDINGS, Action::Code),
        within(Scope::Sweep, sweep::BINDINGS, Action::Sweep),
        within(Scope::Scan, scan::BINDINGS, Action::Scan),
    ]
    .concat()
}

const GLOBAL: &[Row<Action>] = &[
    (Action::Help, "help", "? f1", "List the keys"),
    (Action::Palette, "find", "/ : ctrl-p", "Find an action, option or kernel; or type KEY=VALUE"),
    (Action::Bench, "bench", "b", "Benchmark the variants, or stop"),
    (Action::Profile, "profile", "W", "Profile A and B to see why they are slow, or stop"),
    (Action::NextFinding, "next_finding", "!", "Go to the next problem that the profile found"),
    (Action::TryLever, "try_lever", "X", "Try the setting that is suggested for it"),
    (Action::SwitchL2, "switch_l2", "L", "Benchmark with cold L2, hot L2 or graph replay, in turn"),
    (Action::Tune, "tune", "t", "Tune: search the marked options, or stop"),
    (Action::Export, "export", "y", "Export: copy the variant as nvcc flags, CMake and more"),
    (Action::Save, "save", "w ctrl-s", "Save the variants to the project file"),
    (Action::Kernel, "kernel", "K", "Pick the kernel, or instantiate a template"),
    (Action::EditSource, "edit_source", "e", "Open $EDITOR at the current line"),
    (Action::EditProject, "edit_launch", "E", "Edit the launch, in the project file"),
    (Action::Undo, "undo", "u", "Undo a change of settings or variants"),
    (Action::Redo, "redo", "U ctrl-r", "Redo it"),
    (Action::NextVariant, "next_variant", ">", "Go to the next variant"),
    (Action::PreviousVariant, "previous_variant", "<", "Go to the previous variant"),
    (Action::NextPane, "next_pane", "tab", "Focus the next pane"),
    (Action::PreviousPane, "previous_pane", "shift-tab", "Focus the previous pane"),
    (Action::Back, "back", "esc", "Leave the zoom, or go back to the options"),
    (Action::Zoom, "zoom", "z", "Zoom the focused pane"),
    (Action::Show(Tab::SUMMARY), "show_summary", "1", "Show the summary of the diff"),
    (Action::Show(Tab::SASS), "show_sass", "2", "Show the SASS and its diff"),
    (Action::Show(Tab::PTX), "show_ptx", "3", "Show the PTX and its diff"),
    (Action::Show(Tab::SOURCE), "show_source", "4", "Show the source"),
    (Action::Show(Tab::REGISTERS), "show_registers", "5", "Show live registers and occupancy"),
    (Action::Show(Tab::Timing), "show_timing", "6", "Show the timings"),
    (Action::Show(Tab::Tune), "show_tune", "7", "Show the results of tuning"),
    (Action::Show(Tab::Log), "show_log", "8", "Show the diagnostics and the exact commands"),
    (Action::Theme, "theme", "T", "Switch to the next theme"),
    (Action::Refresh, "refresh", "ctrl-l", "Redraw, and recompile whatever has changed"),
    (Action::Suspend, "suspend", "ctrl-z", "Suspend"),
    (Action::Quit, "quit", "q ctrl-c", "Quit; unsaved variants are kept"),
];

const LISTS: &[Row<Action>] = &[
    (Action::Move(Move::Down), "down", "down j", "Move down"),
    (Action::Move(Move::Up), "up", "up k", "Move up"),
    (Action::Move(Move::PageDown), "page_down", "pagedown ctrl-d", "Move a page down"),
    (Action::Move(Move::PageUp), "page_up", "pageup ctrl-u", "Move a page up"),
    (Action::Move(Move::First), "first", "home g", "Go to the top"),
    (Action::Move(Move::Last), "last", "end G", "Go to the bottom"),
];

const LOG: &[Row<Action>] = &[(Action::Jump, "jump_to_source", "enter", "Go to the diagnostic's line in the source")];
