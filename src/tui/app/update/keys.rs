//! From a key to an action, and from an action to the pane that it is for.

use crate::support::diagnostic::Result;
use crate::tui::action::Action;
use crate::tui::app::layout::Areas;
use crate::tui::app::{Measurement, Operation, Pane, State, Tab};
use crate::tui::keymap::Keystroke;
use crate::tui::panes::code::{self, SourcePlace};
use crate::tui::panes::overlay::{self, Question};
use crate::tui::panes::{log, options, profile, sweep, timing, unassembled, variants};
use crate::tui::theme::Theme;
use crate::tui::widgets::list::Move;

const PANES: [Pane; 3] = [Pane::Options, Pane::Variants, Pane::Tabs];

pub fn press(state: &mut State, key: Keystroke) {
    if state.overlay.is_some() {
        overlay::press(state, key);
    } else if let Some(action) = state.config.keymap.action(state.scopes(), key) {
        act(state, action);
    }
}

pub fn act(state: &mut State, action: Action) {
    let rows = state.variants.rows.len();
    if !matches!(action, Action::Code(code::Action::Unroll(_))) {
        state.profile.stepped_loop = None;
    }
    match action {
        Action::Quit => state.request(Operation::Quit),
        Action::Suspend => state.request(Operation::Suspend),
        Action::Refresh => state.request(Operation::Refresh),
        Action::Theme => next_theme(state),

        Action::Back if state.is_zoomed => state.is_zoomed = false,
        Action::Back => state.focus = Pane::Options,
        Action::NextPane => state.focus = PANES[(state.focus as usize + 1) % PANES.len()],
        Action::PreviousPane => state.focus = PANES[(state.focus as usize + PANES.len() - 1) % PANES.len()],
        Action::Zoom => state.is_zoomed = !state.is_zoomed,
        Action::Show(tab) => show(state, tab),
        Action::Move(step) => move_in(state, state.focus, step),

        Action::Help => overlay::open_help(state),
        Action::Palette => overlay::open_palette(state),
        Action::Kernel => overlay::open_kernels(state, state.kernel_owner()),
        Action::Export => overlay::open_exports(state),
        Action::EditSource => edit_source(state),
        Action::EditProject => edit_project(state),

        Action::NextVariant => state.variants.b = (state.variants.b + 1) % rows,
        Action::PreviousVariant => state.variants.b = (state.variants.b + rows - 1) % rows,
        Action::Past(action) => variants::past::act(state, action),
        Action::Undo => variants::undo(state),
        Action::Redo => variants::redo(state),
        Action::Save => variants::save(state),

        Action::Bench => start_or_stop(state, Measurement::Benchmark),
        Action::Profile => start_or_stop(state, Measurement::Profile),
        Action::NextFinding => profile::go_to_next_finding(state),
        Action::TryLever => profile::try_lever(state),
        Action::Tune => start_or_stop(state, Measurement::Sweep),
        Action::SwitchL2 => timing::switch_mode(state),

        Action::Jump => log::jump_to_source(state),
        Action::Options(action) => options::act(state, action),
        Action::Variants(action) => variants::act(state, action),
        Action::Sweep(action) => sweep::act(state, action),
        Action::Scan(_) => {}
        Action::Code(code::Action::Move(step)) if unassembled::is_shown(state) => unassembled::step(state, step),
        Action::Code(code::Action::Search) => overlay::ask(state, Question::Search, ""),
        Action::Code(code::Action::Unroll(direction)) => profile::step_unrolling(state, direction),
        Action::Code(action) if action.needs_profile() && state.code.profile().is_none() => profile::say_none(state),
        Action::Code(action) => {
            let area = Areas::of(state).tab_content();
            state.tab = Tab::Code(state.code.act(state.code_tab(), action, area));
        }
    }
}

/// The first press leaves the options under the keys, so that one can toggle and watch.
fn show(state: &mut State, tab: Tab) {
    if state.tab == tab || Areas::of(state).tabs.is_empty() {
        state.focus = Pane::Tabs;
    }
    state.tab = tab;
}

/// The Timing tab has a row for each variant, and so moves as the table of variants does.
pub fn move_in(state: &mut State, pane: Pane, step: Move) {
    let areas = Areas::of(state);
    match pane {
        Pane::Options => options::step(state, step, &areas),
        Pane::Tabs if state.tab == Tab::Log => log::step(state, step, &areas),
        Pane::Tabs if state.tab == Tab::Tune => sweep::act(state, sweep::Action::Move(step)),
        Pane::Variants | Pane::Tabs => variants::step(state, step, &areas),
    }
}

/// The key that starts a measurement also stops it.
fn start_or_stop(state: &mut State, measurement: Measurement) {
    let Some(running) = &state.gpu.running else {
        return match measurement {
            Measurement::Benchmark => timing::start(state),
            Measurement::Profile => profile::start(state),
            Measurement::Sweep => sweep::start(state),
        };
    };
    if running.measurement == measurement {
        return running.cancel.cancel();
    }
    let (name, action) = match running.measurement {
        Measurement::Benchmark => ("benchmark", Action::Bench),
        Measurement::Profile => ("profile", Action::Profile),
        Measurement::Sweep => ("sweep", Action::Tune),
    };
    state.say(format!("a {name} is running; {} stops it", state.key(action)));
}

fn next_theme(state: &mut State) {
    let names = &state.config.theme_names;
    if let Some(next) = names.iter().find(|name| **name > state.config.theme.name).or(names.first()) {
        state.request(Operation::ReadTheme(next.clone()));
    }
}

pub fn use_theme(state: &mut State, name: String, theme: Result<Theme>) {
    match theme {
        Ok(theme) => {
            state.config.theme = theme;
            state.say(format!("theme: {name}; `theme = \"{name}\"` in config.toml keeps it"));
        }
        Err(error) => {
            // The next press then goes past it.
            state.config.theme.name = name;
            state.complain(&error);
        }
    }
}

/// Opens the editor at the line that the focused tab points at, else at the first error, else where the source was left.
fn edit_source(state: &mut State) {
    let mut places = Vec::new();
    match (state.focus, state.tab) {
        (Pane::Tabs, Tab::Code(tab)) => places.extend(state.code.source_place(tab)),
        (Pane::Tabs, Tab::Log) => places.extend(log::place_under_cursor(state)),
        _ => {}
    }
    places.extend(state.first_error().and_then(SourcePlace::of));
    places.extend(state.code.source_place(code::Tab::Source));
    places.push(SourcePlace { path: state.selected_source().into(), line: None });
    state.request(Operation::Edit(places));
}

/// A project file that cannot be opened goes to the user's own editor, since the state has only its last good text.
fn edit_project(state: &mut State) {
    let Some(error) = &state.project_error else { return overlay::open_project(state, None) };
    let line = error.first().and_then(|first| first.line);
    state.request(Operation::Edit(vec![SourcePlace { path: state.saved.project.file.clone(), line }]));
}
