//! The two bottom lines: what most needs saying, and the keys for the focused pane.

use ratatui::Frame;
use ratatui::text::{Line, Span};

use super::{span, spread};
use crate::report::timing;
use crate::support::diagnostic::{Diagnostic, Severity};
use crate::tui::action::Action;
use crate::tui::code;
use crate::tui::layout::Areas;
use crate::tui::overlay::Overlay;
use crate::tui::pages::mark;
use crate::tui::state::{Pane, State, Tab};
use crate::tui::theme::Role;

pub fn draw(state: &State, frame: &mut Frame, areas: &Areas) {
    frame.render_widget(status(state, areas), areas.status);
    frame.render_widget(hints(state, areas.hints.width), areas.hints);
}

fn status(state: &State, areas: &Areas) -> Line<'static> {
    let (theme, width) = (&state.config.theme, areas.status.width);
    let diagnostics = state.diagnostics();
    let error = state.first_error();
    let busy = state.gpu.running.as_ref().map(|running| match running.is_sweep {
        true => Diagnostic::note(format!("tuning; {} stops it and keeps what is done", state.key(Action::Tune))),
        false => Diagnostic::note(format!("benchmark: {}", running.step)),
    });
    let is_urgent = |notice: &&Diagnostic| notice.is_error() || error.is_none();
    // A pane that is too short for an option's help has it here, in place of a mere note.
    let needs_help = state.focus == Pane::Options && areas.option_parts()[1].is_empty();
    let timed = timed(state);
    let graver = diagnostics.first().filter(|first| first.severity != Severity::Note);
    let standing = graver.or(timed.as_ref()).or(diagnostics.first().filter(|_| !needs_help));
    let Some(first) = state.notice.as_ref().filter(is_urgent).or(error).or(busy.as_ref()).or(standing) else {
        let text = match (0..state.variants.rows.len()).all(|row| state.status(row).settled) {
            false => "compiling…",
            true if needs_help => crate::options::help(&state.options.key),
            true => "",
        };
        return spread(vec![span(theme, Role::Dim, format!(" {text}"))], vec![], width);
    };
    let (role, sign) = mark(first.severity);
    let place = first.path().map(|path| {
        crate::support::files::name(&path) + &first.line.map(|line| format!(":{line}")).unwrap_or_default()
    });
    let text_role = if first.severity == Severity::Note { Role::Text } else { role };
    let left = [
        (role, format!(" {sign} ")),
        (Role::Title, place.map(|place| place + " ").unwrap_or_default()),
        (text_role, first.message.clone()),
    ];
    let is_cut = left.iter().map(|(_, text)| text.chars().count()).sum::<usize>() > width.into();
    let more = (diagnostics.contains(first) && (diagnostics.len() > 1 || is_cut)).then(|| {
        let count = if diagnostics.len() > 1 { format!("+{} ", diagnostics.len() - 1) } else { String::new() };
        span(theme, Role::Dim, format!(" {count}in {} Log ", state.key(Action::Show(Tab::Log))))
    });
    spread(left.map(|(role, text)| span(theme, role, text)).into(), more.into_iter().collect(), width)
}

/// The selected variant's time, and that its output was checked.
fn timed(state: &State) -> Option<Diagnostic> {
    let outcome = state.outcome(state.variants.b)?;
    let checked = timing::error(outcome).map(|error| match error.as_str() {
        "exact" => "output checked: exact".into(),
        _ => format!("output checked: worst relative error {error}"),
    });
    let versus = (state.variants.b > 0 && state.outcome(0).is_some()).then(|| timing::versus_base(outcome));
    let parts = [Some(timing::duration(outcome.time_us?.median)), versus, checked].into_iter().flatten();
    Some(Diagnostic::note(format!("{}: {}", state.variants.selected().name, parts.collect::<Vec<_>>().join(" · "))))
}

/// The pane's own keys give way, the last first, to those that a new user must find.
fn hints(state: &State, width: u16) -> Line<'static> {
    let theme = &state.config.theme;
    let hint = |key: &str, word: &str| {
        [span(theme, Role::Key, format!(" {key}")), span(theme, Role::Dim, format!(" {word} "))]
    };
    let fixed: &[(&str, &str)] = match &state.overlay {
        None => &[],
        Some(Overlay::Prompt(..)) => return Line::default(),
        Some(Overlay::Picker(_)) => &[("↑↓", "move"), ("enter", "choose"), ("esc", "close")],
        Some(Overlay::Help(_) | Overlay::Text(..)) => &[("↑↓", "scroll"), ("esc", "close")],
        Some(Overlay::Project { is_draft: true, .. }) => &[("ctrl-s", "save and benchmark"), ("esc", "discard")],
        Some(Overlay::Project { .. }) => &[("ctrl-s", "save"), ("esc", "discard")],
        Some(Overlay::Install(None)) => &[("enter", "install"), ("esc", "not now"), ("q", "quit")],
        Some(Overlay::Install(Some(_))) => &[("q", "quit; the next try goes on from here")],
    };
    if state.overlay.is_some() {
        return fixed.iter().flat_map(|(key, word)| hint(key, word)).collect();
    }
    let bound = |list: &[(Action, &str)]| -> Vec<[Span<'static>; 2]> {
        list.iter()
            .filter_map(|&(action, word)| {
                Some(hint(&state.config.keymap.key(state.scopes(), action)?.to_string(), word))
            })
            .collect()
    };
    let always = [
        (Action::Bench, "bench"),
        (Action::Tune, "tune"),
        (Action::Export, "export"),
        (Action::Help, "help"),
        (Action::Quit, "quit"),
    ];
    let right: Vec<_> = bound(&always).into_iter().flatten().collect();
    let mut room = usize::from(width).saturating_sub(right.iter().map(Span::width).sum());
    let fits = |hint: &[Span; 2]| room.checked_sub(hint[0].width() + hint[1].width()).map(|left| room = left).is_some();
    spread(bound(&own_hints(state)).into_iter().take_while(fits).flatten().collect(), right, width)
}

fn own_hints(state: &State) -> Vec<(Action, &'static str)> {
    let mut own = match (state.focus, state.tab.code()) {
        (Pane::Options, _) => vec![
            (Action::Toggle, "toggle"),
            (Action::Show(Tab::Sass), "diff"),
            (Action::Palette, "find"),
            (Action::NextPane, "pane"),
            (Action::Enter, "value"),
            (Action::Reset, "reset"),
            (Action::Undo, "undo"),
            (Action::Vary, "mark to tune"),
            (Action::HideInert, "hide inert"),
        ],
        (Pane::Variants, _) => vec![
            (Action::New, "new"),
            (Action::PickA, "as A"),
            (Action::Clone, "clone"),
            (Action::Delete, "delete"),
            (Action::Rename, "rename"),
            (Action::Save, "save"),
            (Action::Promote, "into base"),
        ],
        (Pane::Tabs, Some(tab)) => {
            code::hints(tab).iter().map(|&(action, word)| (Action::Code(action), word)).collect()
        }
        (Pane::Tabs, None) if state.tab == Tab::Log => vec![(Action::Jump, "to source"), (Action::EditSource, "edit")],
        (Pane::Tabs, None) if state.tab == Tab::Timing => {
            vec![(Action::SwitchL2, "L2"), (Action::EditProject, "edit launch")]
        }
        (Pane::Tabs, None) => state.sweep.hints().iter().map(|&(action, word)| (Action::Sweep(action), word)).collect(),
    };
    own.extend([(Action::Zoom, "zoom"), (Action::Kernel, "kernel")]);
    own
}
