//! Drawing the tab: a title, the table, and below it the messages beside the chart.

use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::text::Line;
use ratatui::widgets::{Paragraph, Wrap};
use unicode_width::UnicodeWidthStr;

use super::{scatter, table};
use crate::bench::Comparison;
use crate::report::timing;
use crate::support::diagnostic::{Diagnostic, Severity};
use crate::support::text;
use crate::tui::action::Action;
use crate::tui::app::State;
use crate::tui::theme::{Role, Theme};
use crate::tui::widgets::Canvas;

const TALLEST_ROW: usize = 3;

pub fn draw(state: &State, canvas: &mut Canvas, area: Rect) {
    if let Some(timings) = &state.timing.timings {
        return draw_comparison(&timings.comparison, state.timing.index_of(state.variants.b), canvas, area);
    }
    if let Some(trouble) = state.link_trouble() {
        let lines = [state.gpu.link.news(), &[trouble.message]].concat();
        return canvas.message(area, Role::Dim, &lines.join("\n"));
    }
    let why_none = match &state.gpu.device {
        Some(Err(no_gpu)) => no_gpu.to_string(),
        _ => format!(
            "{} checks each variant's output, and times them side by side with {}.",
            state.key(Action::Bench),
            state.timing.mode
        ),
    };
    canvas.message(area, Role::Dim, &why_none);
}

/// Keeps the `selected` result in view, and puts its messages first.
pub fn draw_comparison(comparison: &Comparison, selected: Option<usize>, canvas: &mut Canvas, area: Rect) {
    let (notes, points) = (notes(comparison, selected, canvas.theme), scatter::points(comparison));
    let (height, count) = (usize::from(area.height), comparison.outcomes.len().max(1));
    let wanted_below = notes.len().max(if points.is_empty() { 0 } else { 10 });
    let row_height = (height.saturating_sub(3 + wanted_below) / count).clamp(1, TALLEST_ROW);
    // With more variants than rows, one line still goes to the first message.
    let table_height = (1 + count * row_height).min(height.saturating_sub(1 + notes.len().min(1)));
    let gap = u16::from(height > 1 + table_height + notes.len().max(if points.is_empty() { 1 } else { 5 }));
    let [title, table, _, below] =
        Layout::vertical([Length(1), Length(table_height as u16), Length(gap), Fill(1)]).areas(area);
    draw_title(comparison, canvas, title);
    table::draw(comparison, selected, row_height, canvas, table);

    let notes = Paragraph::new(notes).wrap(Wrap { trim: true });
    if points.is_empty() || below.height < 4 || below.width < 70 {
        return canvas.render(notes, below);
    }
    let chart_width = (below.width * 9 / 20).min(90);
    let [messages, chart] = Layout::horizontal([Fill(1), Length(chart_width)]).spacing(2).areas(below);
    canvas.render(notes, messages);
    scatter::draw(&points, selected, canvas, Rect { height: chart.height.min(16), ..chart });
}

fn draw_title(comparison: &Comparison, canvas: &mut Canvas, area: Rect) {
    let Comparison { mode, gpu, conditions, copy_gb_per_s, outcomes, sampling_s, .. } = comparison;
    let mut facts = Vec::new();
    let rounds = outcomes.iter().map(|result| result.samples).max().unwrap_or(0);
    if rounds > 0 {
        facts.push(format!("{} in {sampling_s:.2} s", text::count(rounds, "round")));
    }
    facts.extend(copy_gb_per_s.map(|rate| format!("copies {}", timing::bandwidth(rate))));
    facts.extend(conditions.clock());
    facts.push(gpu.short_name().into());
    let mut pen = canvas.pen(area, 0);
    pen.put(&mode.to_string(), Role::Title);
    for fact in facts {
        let fact = format!(" · {fact}");
        if fact.width() <= pen.room() {
            pen.put(&fact, Role::Dim);
        }
    }
}

/// The selected variant's come first, then those on the run, then the others'.
fn notes(comparison: &Comparison, selected: Option<usize>, theme: &Theme) -> Vec<Line<'static>> {
    let (mut first, mut last) = (Vec::new(), Vec::new());
    for (index, result) in comparison.outcomes.iter().enumerate() {
        let lines = if Some(index) == selected { &mut first } else { &mut last };
        let lead = format!("{}: ", result.name);
        let details: Vec<_> = timing::error_details(result).map(Diagnostic::note).collect();
        lines.extend(result.diagnostics.iter().chain(&details).map(|diagnostic| note(&lead, diagnostic, theme)));
    }
    first.extend(comparison.diagnostics.iter().map(|diagnostic| note("", diagnostic, theme)));
    first.extend(last);
    first
}

fn note(lead: &str, diagnostic: &Diagnostic, theme: &Theme) -> Line<'static> {
    let (sign, role) = match diagnostic.severity {
        Severity::Error => ("✗", Role::Bad),
        Severity::Warning => ("⚠", Role::Warning),
        Severity::Note => ("·", Role::Dim),
    };
    let text_role = if diagnostic.severity == Severity::Note { Role::Dim } else { Role::Text };
    Line::from_iter([theme.span(role, format!("{sign} {lead}")), theme.span(text_role, &diagnostic.message)])
}
