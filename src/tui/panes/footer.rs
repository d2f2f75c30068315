//! The two bottom lines: what most needs saying, and the keys for the focused pane.

use ratatui::text::{Line, Span};

use super::{code, log, options, timing, variants};
use crate::compile::FRONT_END_CHOICE;
use crate::engine::IMPORTED;
use crate::support::diagnostic::{Diagnostic, Severity};
use crate::support::{files, text};
use crate::tui::action::Action;
use crate::tui::app::layout::Areas;
use crate::tui::app::{Measurement, Pane, State, Tab};
use crate::tui::theme::{Role, Theme};
use crate::tui::widgets::canvas::{Canvas, spread};
use crate::tui::widgets::page;

/// A new user must find these, so the pane's own keys give way to them.
const ALWAYS: [(Action, &str); 6] = [
    (Action::Bench, "bench"),
    (Action::Profile, "why"),
    (Action::Tune, "tune"),
    (Action::Export, "export"),
    (Action::Help, "help"),
    (Action::Quit, "quit"),
];

pub fn draw(state: &State, canvas: &mut Canvas, areas: &Areas) {
    canvas.render(status(state, areas), areas.status);
    canvas.render(hints(state, areas.hints.width), areas.hints);
}

fn status(state: &State, areas: &Areas) -> Line<'static> {
    let (theme, width) = (&state.config.theme, areas.status.width);
    let diagnostics = log::diagnostics(state);
    let gravest = diagnostics.iter().find(|diagnostic| !is_routine(state, diagnostic));
    let activity = state.activity.as_ref().filter(|activity| activity.is_long());
    // A pane that is too short for an option's help has it here, in place of a mere note.
    let needs_help = state.focus == Pane::Options && areas.option_parts()[1].is_empty();
    let log_key = state.key(Action::Show(Tab::Log));
    let mut right = Vec::new();

    let Some(shown) = most_urgent(state, gravest, needs_help) else {
        let is_compiling = (0..state.variants.rows.len()).any(|row| !state.status(row).is_settled);
        let (role, text) = match activity {
            Some(activity) => (Role::Text, activity.to_string()),
            None if is_compiling => (Role::Dim, "compiling…".into()),
            None if needs_help => (Role::Dim, options::short_help(state)),
            None => (Role::Dim, String::new()),
        };
        if text.is_empty() && !diagnostics.is_empty() {
            right.push(theme.span(Role::Dim, format!(" {} in {log_key} Log ", text::count(diagnostics.len(), "note"))));
        }
        return spread(vec![theme.span(role, format!(" {text}"))], right, width);
    };
    let left = diagnostic_spans(theme, &shown);
    let is_cut = left.iter().map(Span::width).sum::<usize>() > width.into();
    if let Some(activity) = activity {
        right.push(theme.span(Role::Text, format!("  {activity} ")));
    } else if diagnostics.contains(&shown) && (diagnostics.len() > 1 || is_cut) {
        let more = if diagnostics.len() > 1 { format!("+{} ", diagnostics.len() - 1) } else { String::new() };
        right.push(theme.span(Role::Dim, format!(" {more}in {log_key} Log ")));
    }
    spread(left, right, width)
}

/// Nearly every real file has notes on where its flags come from and why nvcc compiles it. They are left to the log,
/// unless they are news about the selected variant.
fn is_routine(state: &State, diagnostic: &Diagnostic) -> bool {
    let is_on_set_up = matches!(diagnostic.code.as_deref(), Some(FRONT_END_CHOICE | IMPORTED));
    let Some(base) = state.status(0).last_built else { return false };
    diagnostic.severity == Severity::Note && is_on_set_up && base.compiled.build.diagnostics.contains(diagnostic)
}

fn most_urgent(state: &State, gravest: Option<&Diagnostic>, needs_help: bool) -> Option<Diagnostic> {
    let error = state.first_error();
    if let Some(notice) = &state.notice
        && (notice.is_error() || error.is_none())
    {
        return Some(notice.clone());
    }
    if error.is_some() {
        return error.cloned();
    }
    if let Some(trouble) = state.link_trouble() {
        return Some(trouble);
    }
    if let Some(running) = &state.gpu.running {
        if let Some(sending) = &running.sending {
            return Some(Diagnostic::note(sending));
        }
        return Some(Diagnostic::note(match running.measurement {
            Measurement::Sweep => format!("tuning; {} stops it and keeps what is done", state.key(Action::Tune)),
            Measurement::Benchmark => format!("benchmark: {}", running.progress),
            Measurement::Profile => format!("profile: {}", running.progress),
        }));
    }
    if gravest.is_some_and(|gravest| gravest.severity != Severity::Note) {
        return gravest.cloned();
    }
    if let Some(note) = &state.note {
        return Some(Diagnostic::note(note));
    }
    // Under a sweep's results, the winner of an earlier benchmark would read as the sweep's.
    let shows_sweep = state.tab == Tab::Tune && state.sweep.sweep().is_some();
    if !shows_sweep && let Some(timed) = timing::summary_of_selected(state) {
        return Some(Diagnostic::note(timed));
    }
    if needs_help { None } else { gravest.cloned() }
}

pub fn diagnostic_spans(theme: &Theme, diagnostic: &Diagnostic) -> Vec<Span<'static>> {
    let (role, sign) = page::sign(diagnostic.severity);
    let place = match (diagnostic.path(), diagnostic.line) {
        (Some(path), Some(line)) => format!("{}:{line} ", files::name(&path)),
        (Some(path), None) => format!("{} ", files::name(&path)),
        (None, _) => String::new(),
    };
    let text_role = if diagnostic.severity == Severity::Note { Role::Text } else { role };
    vec![
        theme.span(role, format!(" {sign} ")),
        theme.span(Role::Title, place),
        theme.span(text_role, &diagnostic.message),
    ]
}

fn hints(state: &State, width: u16) -> Line<'static> {
    let theme = &state.config.theme;
    if let Some(overlay) = &state.overlay {
        return overlay.hints().iter().flat_map(|(key, word)| hint(theme, key, word)).collect();
    }
    let bound = |(action, word): (Action, &str)| {
        let key = state.config.keymap.key(state.scopes(), action)?;
        Some(hint(theme, &key.to_string(), word))
    };
    let right: Vec<_> = ALWAYS.into_iter().filter_map(bound).flatten().collect();
    let mut room = usize::from(width).saturating_sub(right.iter().map(Span::width).sum());
    let mut left = Vec::new();
    for spans in own_hints(state).into_iter().filter_map(bound) {
        let Some(rest) = room.checked_sub(spans.iter().map(Span::width).sum()) else { break };
        room = rest;
        left.extend(spans);
    }
    spread(left, right, width)
}

pub fn hint(theme: &Theme, key: &str, word: &str) -> [Span<'static>; 2] {
    [theme.span(Role::Key, format!(" {key}")), theme.span(Role::Dim, format!(" {word} "))]
}

/// The most important comes first.
fn own_hints(state: &State) -> Vec<(Action, &'static str)> {
    let mut own = match (state.focus, state.tab) {
        (Pane::Options, _) => options::HINTS.into(),
        (Pane::Variants, _) => variants::HINTS.into(),
        (Pane::Tabs, Tab::Log) => vec![(Action::Jump, "to source"), (Action::EditSource, "edit")],
        (Pane::Tabs, Tab::Timing) => vec![(Action::SwitchL2, "L2"), (Action::EditProject, "edit launch")],
        (Pane::Tabs, Tab::Code(tab)) => {
            let hints = code::hints(tab, state.code.profile().is_some());
            hints.into_iter().map(|(action, word)| (Action::Code(action), word)).collect()
        }
        (Pane::Tabs, Tab::Tune) => {
            state.sweep.hints().iter().map(|&(action, word)| (Action::Sweep(action), word)).collect()
        }
    };
    own.extend([(Action::Zoom, "zoom"), (Action::Kernel, "kernel")]);
    own
}
