//! The options pane: a control for each option, what changing it would do, and help on the one under the cursor.

use ratatui::Frame;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Margin, Rect};
use ratatui::text::{Line, Span};
use ratatui::widgets::{Paragraph, Wrap};

use super::{pane, rows, selection, span, spread};
use crate::engine::effects::{Change, Effect};
use crate::options::{self, DEFINE, PARAM, Settings, Value};
use crate::support::text;
use crate::tui::effect_map::describe;
use crate::tui::layout::Areas;
use crate::tui::options_pane::Row;
use crate::tui::state::{Pane, State};
use crate::tui::theme::Role;

/// From this width on, an effect is spelled out beside its sign.
const WORDY: u16 = 38;

pub fn draw(state: &State, frame: &mut Frame, areas: &Areas) {
    let theme = &state.config.theme;
    let (done, all) = state.effect_map.progress();
    let notes = [
        (done < all && state.config.effect_map).then(|| format!("effects {done}/{all}")),
        state.options.hide_inert.then(|| "inert hidden".into()),
        (!state.options.axes.is_empty()).then(|| format!("{} to tune", state.options.axes.len())),
    ];
    let notes = notes.into_iter().flatten().map(|note| span(theme, Role::Dim, format!(" {note} ")));
    let role = if state.variants.a == state.variants.b { Role::SideA } else { Role::SideB };
    let title =
        [span(theme, Role::Title, " Options: "), span(theme, role, format!("{} ", state.variants.selected().name))];
    frame.render_widget(
        pane(state, Pane::Options).title(Line::from_iter(title)).title_bottom(Line::from_iter(notes).right_aligned()),
        areas.options,
    );

    let [list, help] = areas.option_parts();
    let settings = state.variants.settings(state.variants.b);
    let cursor = state.options.cursor;
    let lines = state.option_rows().into_iter().skip(cursor.top).map(|row| match row {
        Row::Heading(title) => span(theme, Role::Title, format!(" {title}")).into(),
        Row::Option(key) => option(state, &settings, &key, list.width),
    });
    rows(frame, list, lines, Some((cursor.at.saturating_sub(cursor.top), selection(state, Pane::Options))));
    explain(state, &settings, frame, help);
}

fn sign(change: &Change) -> (Role, &'static str, &'static str) {
    match change.effect {
        Effect::Code => (Role::Accent, "●", "code"),
        Effect::Ptx => (Role::Note, "○", "PTX"),
        Effect::None => (Role::Dim, "·", "same"),
        Effect::Error => (Role::Bad, "✗", "fails"),
    }
}

fn option(state: &State, settings: &Settings, key: &str, width: u16) -> Line<'static> {
    let theme = &state.config.theme;
    let is_own = state.variants.selected().settings.get(key).is_some();
    let is_implied = settings.get(key).is_none() && settings.implied(key).is_some();
    let inapplicable = state.effect_map.trials(key).next().is_none() && state.inapplicable(key).is_some();
    let role = if is_own {
        Role::SideB
    } else if inapplicable {
        Role::Dim
    } else {
        Role::Text
    };
    let value_role = if is_implied { Role::Note } else { role };
    let mark = if state.options.axes.contains_key(key) {
        "~"
    } else if is_own {
        "*"
    } else {
        " "
    };
    let name = key.strip_prefix(DEFINE).or(key.strip_prefix(PARAM)).unwrap_or(key);
    let (control, mut right) = match state.option_value(key) {
        Some(Value::Bool(on)) if is_implied => (if on { "(x) " } else { "( ) " }, vec![]),
        Some(Value::Bool(on)) => (if on { "[x] " } else { "[ ] " }, vec![]),
        value => {
            let shown =
                text::clip(&value.as_ref().map_or("–".into(), Value::to_string), usize::from(width) / 3).into_owned();
            let role = if value.is_none() { Role::Dim } else { value_role };
            (if key == state.options.key { "◂ ▸ " } else { "    " }, vec![span(theme, role, format!(" {shown}"))])
        }
    };
    let wordy = width >= WORDY;
    let effect = state.effect_map.summary(key).map(|change| {
        let (role, sign, word) = sign(change);
        let registers = change.registers.filter(|&n| n != 0).map(|n| format!("{n:+}{}", if wordy { "r" } else { "" }));
        (
            role,
            format!(
                "{sign}{}{}",
                if wordy { " " } else { "" },
                registers.unwrap_or(if wordy { word } else { "" }.into())
            ),
        )
    });
    let (effect_role, effect) =
        effect.unwrap_or((Role::Dim, if inapplicable { if wordy { "  n/a" } else { "n/a" } } else { "" }.into()));
    right.push(span(theme, effect_role, format!(" {effect:<0$}", if wordy { 7 } else { 4 })));
    let (family, rest) =
        name.strip_prefix("ptxas.").map_or(("", name), |rest| (if wordy { "ptxas." } else { "p." }, rest));
    let left = [(Role::SideB, mark), (value_role, control), (Role::Dim, family), (role, rest)];
    spread(left.map(|(role, text)| span(theme, role, text)).into(), right, width)
}

/// The help, then as much as fits of what each value does and of the option's ties to others.
fn explain(state: &State, settings: &Settings, frame: &mut Frame, area: Rect) {
    let (theme, key) = (&state.config.theme, state.options.key.as_str());
    let spec = options::spec(key);
    let rule = [
        (Role::Border, "─ ".into()),
        (Role::Title, key.into()),
        (Role::Border, format!(" {}", "─".repeat(area.width.into()))),
    ];
    let [heading, body] = Layout::vertical([Length(1), Fill(1)]).areas(area);
    frame.render_widget(Line::from_iter(rule.map(|(role, text): (_, String)| span(theme, role, text))), heading);
    let mut lines = Vec::from_iter(state.inapplicable(key).map(|why| Line::from(span(theme, Role::Warning, why))));
    lines.push(span(theme, Role::Text, options::help(key)).into());
    lines.extend(
        settings.implied(key).map(|(by, value)| span(theme, Role::Note, format!("{by} makes it {value}.")).into()),
    );
    lines.push(outcomes(state, key).into());
    lines.extend(
        state
            .options
            .axes
            .get(key)
            .map(|_| span(theme, Role::SideB, format!("~ Tuned over {}", state.axis_text(key))).into()),
    );
    lines.extend(spec.map(|spec| span(theme, Role::Dim, spec.remarks().join(" ")).into()));
    lines.retain(|line| line.width() > 0);
    frame.render_widget(Paragraph::new(lines).wrap(Wrap { trim: true }), body.inner(Margin::new(1, 0)));
}

/// What a switch would do, or a sign for each other value.
fn outcomes(state: &State, key: &str) -> Vec<Span<'static>> {
    let mut known: Vec<_> =
        state.effect_map.trials(key).filter_map(|t| Some((&t.setting.1, t.change.as_ref()?))).collect();
    known.sort_by_key(|(value, _)| *value);
    let one = |(value, change): &(&Value, &Change)| {
        let (role, sign, _) = sign(change);
        let text = match value {
            Value::Bool(on) => format!("{sign} {}: {}", if *on { "On" } else { "Off" }, describe(change)),
            _ => format!("{sign}{value} "),
        };
        span(&state.config.theme, role, text)
    };
    known.iter().map(one).collect()
}
