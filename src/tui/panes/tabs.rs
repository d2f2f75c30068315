//! The tab bar, the tab that is open, and the second one that a wide screen shows beside it.

use ratatui::layout::Rect;
use ratatui::text::Line;

use super::{log, timing, unassembled};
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
    if tab == Tab::PTX && unassembled::is_shown(state) {
        return unassembled::draw(state, canvas, area);
    }
    if matches!(tab, Tab::Code(_))
        && state.comparisons.shown.is_none()
        && let Some(absence) = absent_kernel(state)
    {
        return canvas.notice(area, absence);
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
        Tab::PTX if unassembled::is_shown(state) => Some((Role::Warning, "not assembled".into())),
        Tab::Code(_) => caveat_on_code(state),
        Tab::Timing if timing::has_old_results(state) => {
            Some((Role::Warning, "old: variants have changed since".into()))
        }
        Tab::Timing | Tab::Tune | Tab::Log => None,
    };
    Line::from_iter(caveat.map(|(role, text)| state.config.theme.span(role, format!(" {text} ")))).right_aligned()
}

fn caveat_on_code(state: &State) -> Option<(Role, String)> {
    let shown = state.comparisons.shown.as_ref()?;
    let (a, b) = (state.status(state.variants.a), state.status(state.variants.b));
    if state.is_snapshot_stale || b.error.is_some() || (a.error.is_some() && a.last_built.is_some()) {
        return Some((Role::Warning, "old: the last that compiled".into()));
    }
    match state.selected_comparison() {
        Some(id) if id == shown.id && (a.is_preview || b.is_preview) => {
            Some((Role::Warning, "preview: compiling the whole file…".into()))
        }
        Some(id) if id == shown.id && shown.comparison.awaits_sass() => Some((Role::Dim, "disassembling…".into())),
        Some(id) if id == shown.id => None,
        _ => Some((Role::Warning, format!("old: {}", absent_kernel(state).unwrap_or("compiling…")))),
    }
}

/// Says which side has compiled, but without the kernel on the screen.
fn absent_kernel(state: &State) -> Option<&'static str> {
    let lacks_kernel = |row: usize| state.status(row).current().is_some_and(|built| state.kernel_of(built).is_none());
    if lacks_kernel(state.variants.b) {
        Some("B has no such kernel")
    } else if state.is_against_previous_save() {
        let previous = state.builds.previous(&state.build_key(state.variants.b))?;
        state.kernel_of(previous).is_none().then_some("the previous save has no such kernel")
    } else {
        lacks_kernel(state.variants.a).then_some("A has no such kernel")
    }
}
