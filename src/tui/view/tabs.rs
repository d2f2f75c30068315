//! The tab bar, and the tab that is open.

use ratatui::Frame;
use ratatui::layout::{Margin, Rect};
use ratatui::text::Line;
use ratatui::widgets::{Paragraph, Wrap};

use super::{border, page_line, pane, rows, selection, span, timing};
use crate::tui::action::Action;
use crate::tui::layout::{Areas, inside};
use crate::tui::state::{Pane, Progress, State, Tab};
use crate::tui::theme::Role;

pub fn draw(state: &State, frame: &mut Frame, areas: &Areas) {
    let theme = &state.config.theme;
    let doubt = |tab: Tab| Line::from_iter(doubt(state, tab).map(|(role, why)| span(theme, role, why)));
    frame.render_widget(pane(state, Pane::Tabs).title_bottom(doubt(state.tab).right_aligned()), areas.tabs);
    for (tab, label, area) in areas.tab_labels(state) {
        let open = theme.style(Role::Accent).bold().reversed();
        frame.render_widget(Line::raw(label).style(if tab == state.tab { open } else { theme.style(Role::Dim) }), area);
    }
    content(state, state.tab, frame, inside(areas.tabs));

    let (tab, title, _) = Tab::ALL[if state.tab == Tab::Summary { Tab::Registers } else { Tab::Summary } as usize];
    let block = border(theme, false).title(span(theme, Role::Title, format!(" {title} ")));
    frame.render_widget(block.title_bottom(doubt(tab).right_aligned()), areas.aside);
    content(state, tab, frame, inside(areas.aside));
}

/// Why what `tab` shows is not simply of the variants as they are now.
fn doubt(state: &State, tab: Tab) -> Option<(Role, &'static str)> {
    if let Some(timings) = state.gpu.timings.as_ref().filter(|_| tab == Tab::Timing) {
        let is_old = (0..timings.subjects.len()).any(|outcome| !state.gpu.current.contains(&Some(outcome)));
        return is_old.then_some((Role::Warning, " old: variants have changed since "));
    }
    let (pair, progress) = state.shown.as_ref().filter(|_| tab.code().is_some())?;
    let sides = [state.variants.a, state.variants.b].map(|row| state.status(row));
    if sides[1].error.is_some() || (sides[0].error.is_some() && sides[0].good.is_some()) {
        Some((Role::Warning, " old: the last that compiled "))
    } else if state.pair().as_ref() != Some(pair) {
        Some((
            Role::Warning,
            if sides.iter().all(|side| side.settled) && state.pair().is_none() {
                " old: B has no such kernel "
            } else {
                " old: compiling… "
            },
        ))
    } else {
        (*progress == Progress::AwaitingSass).then_some((Role::Dim, " disassembling… "))
    }
}

fn content(state: &State, tab: Tab, frame: &mut Frame, area: Rect) {
    let theme = &state.config.theme;
    match tab.code() {
        _ if area.is_empty() => {}
        Some(tab) => state.viewer.draw(tab, theme, frame, area),
        None if tab == Tab::Log => {
            let lines = state.log_lines(area.width);
            let selected = (state.focus == Pane::Tabs)
                .then(|| (state.log.at.saturating_sub(state.log.top), selection(state, Pane::Tabs)));
            rows(frame, area, lines.iter().skip(state.log.top).map(|line| page_line(theme, line)), selected);
        }
        None if tab == Tab::Tune => state.sweep.draw(theme, frame, area),
        None => timings(state, frame, area),
    }
}

fn timings(state: &State, frame: &mut Frame, area: Rect) {
    let theme = &state.config.theme;
    let selected = state.outcome(state.variants.b).map(|outcome| outcome.name.as_str());
    let why_none = match (&state.gpu.timings, &state.gpu.device) {
        (Some(timings), _) => return timing::draw(frame, area, theme, &timings.comparison, selected),
        (None, Some(Err(no_gpu))) => no_gpu.to_string(),
        (None, _) => format!(
            "{} checks each variant's output, and times them side by side with {}.",
            state.key(Action::Bench),
            state.gpu.mode
        ),
    };
    let text = Paragraph::new(span(theme, Role::Dim, why_none)).wrap(Wrap { trim: true });
    frame.render_widget(text, area.inner(Margin::new(1, 0)));
}
