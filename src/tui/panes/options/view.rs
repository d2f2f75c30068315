//! Draws the options, and help on the one under the cursor.

use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Margin, Rect};
use ratatui::text::{Line, Span};
use ratatui::widgets::{Paragraph, Wrap};

use super::effects::describe;
use super::state::{Row, rows};
use super::values::{axis_text, value_of, why_inapplicable};
use crate::engine::effects::{Change, Effect};
use crate::options::{Key, Settings, Value};
use crate::support::progress::Progress;
use crate::support::{files, text};
use crate::tui::app::layout::Areas;
use crate::tui::app::{Pane, State};
use crate::tui::theme::Role;
use crate::tui::widgets::canvas::{Canvas, spread};
use crate::tui::widgets::list::Viewport;

/// From this width on, an effect is spelled out beside its sign.
const WORDY: u16 = 38;

pub fn draw(state: &State, canvas: &mut Canvas, areas: &Areas) {
    draw_border(state, canvas, areas.options);
    let [list, help] = areas.option_parts();
    let (settings, rows) = (state.variants.settings(state.variants.b), rows(state));
    let line = |row: usize| match &rows[row] {
        Row::Heading(title) => state.config.theme.span(Role::Title, format!(" {title}")).into(),
        Row::Setting(key) => setting_line(state, &settings, key, list.width),
    };
    let viewport = Viewport::new(rows.len(), list.height);
    state.options.cursor.draw(canvas, list, viewport, Some(state.selection_in(Pane::Options)), line);
    draw_help(state, &settings, canvas, help);
}

fn draw_border(state: &State, canvas: &mut Canvas, area: Rect) {
    let (theme, pane) = (canvas.theme, &state.options);
    let mut notes = Vec::new();
    if state.config.effect_map
        && let Some(Progress { done, total: Some(total), .. }) = pane.effects.progress()
    {
        notes.push(format!(" effects {done}/{total} "));
    }
    if !state.has_options() {
        notes.push(" no PTX, so no options ".into());
    } else if pane.hides_inert {
        notes.push(" inert hidden ".into());
    }
    if !pane.axes.is_empty() {
        notes.push(format!(" {} to tune ", pane.axes.len()));
    }
    let side = if state.variants.a == state.variants.b { Role::SideA } else { Role::SideB };
    let name = theme.span(side, format!("{} ", state.variants.selected().name));
    let border = canvas
        .border(state.has_focus(Pane::Options))
        .title(Line::from_iter([theme.span(Role::Title, " Options: "), name]))
        .title_bottom(Line::from(theme.span(Role::Dim, notes.concat())).right_aligned());
    canvas.render(border, area);
}

fn setting_line(state: &State, settings: &Settings, key: &Key, width: u16) -> Line<'static> {
    let (theme, is_wordy) = (&state.config.theme, width >= WORDY);
    let is_own = state.variants.selected().settings.get(key).is_some();
    let is_implied = settings.get(key).is_none() && settings.implied(key).is_some();
    let is_inapplicable =
        state.options.effects.toggles_of(key).next().is_none() && why_inapplicable(state, key).is_some();
    let name_role = match (is_own, is_inapplicable) {
        (true, _) => Role::SideB,
        (false, true) => Role::Dim,
        (false, false) => Role::Text,
    };
    let value_role = if is_implied { Role::Note } else { name_role };
    let mark = match (state.options.axes.contains_key(key), is_own) {
        (true, _) => "~",
        (false, true) => "*",
        (false, false) => " ",
    };

    let value = value_of(state, key);
    let control = match value {
        Some(Value::Bool(true)) if is_implied => "(x) ",
        Some(Value::Bool(false)) if is_implied => "( ) ",
        Some(Value::Bool(true)) => "[x] ",
        Some(Value::Bool(false)) => "[ ] ",
        _ if *key == state.options.key => "◂ ▸ ",
        _ => "    ",
    };
    let (family, name) = match key.as_str().strip_prefix("ptxas.") {
        Some(name) => (if is_wordy { "ptxas." } else { "p." }, name),
        None => ("", key.short()),
    };
    let left = [(Role::SideB, mark), (value_role, control), (Role::Dim, family), (name_role, name)];

    let mut right = Vec::new();
    match value {
        Some(Value::Bool(_)) => {}
        Some(value) => {
            let shown = if *key == Key::SOURCE { files::name(state.selected_source()) } else { value.to_string() };
            right.push(theme.span(value_role, format!(" {}", text::clip(&shown, usize::from(width) / 3))));
        }
        None => right.push(theme.span(Role::Dim, " –")),
    }
    let summary = state.options.effects.summary(key);
    if let Some((tried, change)) = summary
        && names_its_value(tried, change, is_wordy)
    {
        right.push(theme.span(Role::Dim, format!(" →{tried}")));
    }
    let (effect_role, effect) = match summary {
        Some((_, change)) => effect_label(change, is_wordy),
        None if is_inapplicable => (Role::Dim, if is_wordy { "  n/a" } else { "n/a" }.into()),
        None => (Role::Dim, String::new()),
    };
    right.push(theme.span(effect_role, format!(" {effect:<0$}", if is_wordy { 7 } else { 4 })));
    spread(left.map(|(role, text)| theme.span(role, text)).into(), right, width)
}

/// A switch has only one other value, and `same` holds for all values. A narrow pane names only the value of a figure.
fn names_its_value(tried: &Value, change: &Change, is_wordy: bool) -> bool {
    let has_figure = change.registers.unwrap_or(0) != 0;
    !matches!(tried, Value::Bool(_)) && change.effect != Effect::None && (is_wordy || has_figure)
}

fn sign_and_word(change: &Change) -> (Role, &'static str, &'static str) {
    match change.effect {
        Effect::Code => (Role::Accent, "●", "code"),
        Effect::Ptx => (Role::Note, "○", "PTX"),
        Effect::None => (Role::Dim, "·", "same"),
        Effect::Error => (Role::Bad, "✗", "fails"),
    }
}

/// A change in registers says more than the word.
fn effect_label(change: &Change, is_wordy: bool) -> (Role, String) {
    let (role, sign, word) = sign_and_word(change);
    let label = match (change.registers.unwrap_or(0), is_wordy) {
        (0, true) => format!("{sign} {word}"),
        (0, false) => sign.into(),
        (registers, true) => format!("{sign} {registers:+}r"),
        (registers, false) => format!("{sign}{registers:+}"),
    };
    (role, label)
}

/// Gives one line on the option under the cursor, for a pane that has no room for its help.
pub fn short_help(state: &State) -> String {
    let key = &state.options.key;
    why_inapplicable(state, key).unwrap_or_else(|| key.help().into())
}

/// Draws the help, then as much as fits of what each value does and of the option's ties to others.
fn draw_help(state: &State, settings: &Settings, canvas: &mut Canvas, area: Rect) {
    let (theme, key) = (canvas.theme, &state.options.key);
    let [heading, body] = Layout::vertical([Length(1), Fill(1)]).areas(area);
    let rule = theme.span(Role::Border, format!(" {}", "─".repeat(area.width.into())));
    canvas.render(
        Line::from_iter([theme.span(Role::Border, "─ "), theme.span(Role::Title, key.as_str()), rule]),
        heading,
    );

    let mut lines: Vec<Line> = Vec::new();
    if let Some(why) = why_inapplicable(state, key) {
        lines.push(theme.span(Role::Warning, why).into());
    }
    lines.push(theme.span(Role::Text, key.help()).into());
    if let Some((by, value)) = settings.implied(key) {
        lines.push(theme.span(Role::Note, format!("{by} makes it {value}.")).into());
    }
    lines.push(known_effects(state, key).into());
    if state.options.axes.contains_key(key) {
        lines.push(theme.span(Role::SideB, format!("~ Tuned over {}", axis_text(state, key))).into());
    }
    if let Some(spec) = key.spec() {
        lines.push(theme.span(Role::Dim, spec.remarks().join(" ")).into());
    }
    lines.retain(|line| line.width() > 0);
    canvas.render(Paragraph::new(lines).wrap(Wrap { trim: true }), body.inner(Margin::new(1, 0)));
}

/// Says what a switch would do, or gives a sign and the change in registers for each other value.
fn known_effects(state: &State, key: &Key) -> Vec<Span<'static>> {
    let mut toggles: Vec<_> = state.options.effects.toggles_of(key).collect();
    toggles.sort_by_key(|toggle| &toggle.assignment.value);
    let mut spans = Vec::new();
    for toggle in toggles {
        let Some(change) = &toggle.change else { continue };
        let (role, sign, _) = sign_and_word(change);
        let text = match &toggle.assignment.value {
            Value::Bool(on) => format!("{sign} {}: {}", if *on { "On" } else { "Off" }, describe(change)),
            value => match change.registers {
                None | Some(0) => format!("{sign}{value} "),
                Some(registers) => format!("{sign}{value}:{registers:+}r "),
            },
        };
        spans.push(state.config.theme.span(role, text));
    }
    spans
}
