//! The tab bar, the tab that is open, and the second one that a wide screen shows beside it.

use ratatui::layout::Rect;
use ratatui::text::Line;

use super::{log, timing};
use crate::tui::app::layout::Areas;
use crate::tui::app::{Pane, State, Tab};
use crate::tui::theme::Role;
use crate::tui::widgets::canvas::{Canvas, inside};

pub fn draw(state: &State, canvas: &mut Canvas, areas: &Areas) {
    let theme = canvas.theme;
    canvas.render(canvas.border(state.has_focus(Pane::Tabs)).title_bottom(caveat_line(state, state.tab)), areas.tabs);
    for label in areas.tab_labels(state) {
        let is_open = label.tab == state.tab;
        let style = if is_open { theme.style(Role::Accent).bold().reversed() } else { theme.style(Role::Dim) };
        canvas.render(Line::raw(label.text).style(style), label.area);
    }
    draw_tab(state, state.tab, canvas, areas.tab_content());

    let beside = if state.tab == Tab::SUMMARY { Tab::REGISTERS } else { Tab::SUMMARY };
    let title = theme.span(Role::Title, format!(" {} ", beside.title()));
    canvas.render(canvas.border(false).title(title).title_bottom(caveat_line(state, beside)), areas.aside);
    draw_tab(state, beside, canvas, inside(areas.aside));
}

fn draw_tab(state: &State, tab: Tab, canvas: &mut Canvas, area: Rect) {
    if area.is_empty() {
        return;
    }
    match tab {
        Tab::Code(tab) => state.code.draw(tab, canvas, area),
        Tab::Timing => timing::draw(state, canvas, area),
        Tab::Tune => state.sweep.draw(canvas, area),
        Tab::Log => log::draw(state, canvas, area),
    }
}

/// Says why what `tab` shows is not simply of the variants as they are now.
fn caveat_line(state: &State, tab: Tab) -> Line<'static> {
    let caveat = match tab {
        Tab::Code(_) => caveat_on_code(state),
        Tab::Timing if timing::has_old_results(state) => Some((Role::Warning, " old: variants have changed since ")),
        Tab::Timing | Tab::Tune | Tab::Log => None,
    };
    Line::from_iter(caveat.map(|(role, text)| state.config.theme.span(role, text))).right_aligned()
}

fn caveat_on_code(state: &State) -> Option<(Role, &'static str)> {
    let shown = state.comparisons.shown.as_ref()?;
    let (a, b) = (state.status(state.variants.a), state.status(state.variants.b));
    if state.is_snapshot_stale || b.error.is_some() || (a.error.is_some() && a.last_built.is_some()) {
        return Some((Role::Warning, " old: the last that compiled "));
    }
    match state.selected_comparison() {
        Some(id) if id == shown.id && shown.comparison.awaits_sass() => Some((Role::Dim, " disassembling… ")),
        Some(id) if id == shown.id => None,
        None if a.is_settled && b.is_settled => Some((Role::Warning, " old: B has no such kernel ")),
        _ => Some((Role::Warning, " old: compiling… ")),
    }
}
