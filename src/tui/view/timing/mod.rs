//! The Timing tab: a row for each variant, what they have to say, and speed against error.

mod scatter;
mod shapes;
#[cfg(test)]
mod tests;

use ratatui::Frame;
use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use ratatui::widgets::{Paragraph, Widget, Wrap};
use shapes::Axis;
use unicode_width::UnicodeWidthStr;

use crate::bench::stats::Verdict;
use crate::bench::{Comparison, Outcome, Status};
use crate::report::timing;
use crate::support::diagnostic::{Diagnostic, Severity};
use crate::support::text;
use crate::tui::theme::{Role, Theme};

const GAP: usize = 2;
const LONGEST_NAME: usize = 22;
/// The distributions get at least the first, and the second before the lesser columns get anything.
const PLOT_WIDTHS: [usize; 3] = [13, 25, 61];
const BAR_WIDTHS: [usize; 2] = [8, 40];
const TALLEST_ROW: usize = 3;

/// Keeps the row of the variant called `selected` in view, and puts its messages first.
pub fn draw(frame: &mut Frame, area: Rect, theme: &Theme, comparison: &Comparison, selected: Option<&str>) {
    let area = area.intersection(frame.area());
    let selected = comparison.outcomes.iter().position(|outcome| Some(outcome.name.as_str()) == selected);
    let (pane, buffer) = (Pane { comparison, theme, selected }, frame.buffer_mut());
    let (notes, points) = (pane.notes(), scatter::points(comparison));

    let (height, count) = (usize::from(area.height), comparison.outcomes.len().max(1));
    let wanted_below = notes.len().max(if points.is_empty() { 0 } else { 10 });
    let row_height = (height.saturating_sub(3 + wanted_below) / count).clamp(1, TALLEST_ROW);
    // With more variants than rows, one line still goes to the first message.
    let table_height = (1 + count * row_height).min(height.saturating_sub(1 + notes.len().min(1)));
    let gap = u16::from(height > 1 + table_height + notes.len().max(if points.is_empty() { 1 } else { 5 }));
    let parts = [1, table_height as u16, gap].map(Constraint::Length);
    let [title, table, _, below] = Layout::vertical(parts.into_iter().chain([Constraint::Fill(1)])).areas(area);
    pane.title(buffer, title);
    pane.table(buffer, table, row_height);

    let charted = !points.is_empty() && below.height >= 4 && below.width >= 70;
    let chart_width = if charted { (below.width * 9 / 20).min(90) } else { 0 };
    let halves = Layout::horizontal([Constraint::Fill(1), Constraint::Length(chart_width)]);
    let [messages, chart] = halves.spacing(if charted { GAP as u16 } else { 0 }).areas(below);
    Paragraph::new(notes).wrap(Wrap { trim: true }).render(messages, buffer);
    if charted {
        scatter::draw(&points, selected, theme, buffer, Rect { height: chart.height.min(16), ..chart });
    }
}

struct Pane<'a> {
    comparison: &'a Comparison,
    theme: &'a Theme,
    selected: Option<usize>,
}

struct Column {
    heading: &'static str,
    width: usize,
    content: Content,
}

enum Content {
    /// A cell for each variant, and whether they are set flush right.
    Text(Vec<(String, Role)>, bool),
    Bars,
    Distributions,
}

fn verdict_role(outcome: &Outcome) -> Role {
    match (outcome.status, outcome.verdict) {
        (Status::Ok, Some(Verdict::Faster)) => Role::Good,
        (Status::Ok, Some(Verdict::Slower)) => Role::Warning,
        (Status::Ok | Status::Skipped, _) => Role::Dim,
        _ => Role::Bad,
    }
}

/// Draws as much of `text` as fits between `x` and the right edge of `area`.
fn put(buffer: &mut Buffer, area: Rect, (x, y): (usize, usize), text: &str, style: Style) {
    if x < area.width.into() && y < area.height.into() {
        let text = text::printable(text);
        let shown = text::clip(&text, usize::from(area.width) - x);
        buffer.set_string(area.x + x as u16, area.y + y as u16, shown, style);
    }
}

impl Pane<'_> {
    fn title(&self, buffer: &mut Buffer, area: Rect) {
        let Comparison { mode, gpu, conditions, copy_gb_per_s, outcomes, sampling_s, .. } = self.comparison;
        let rounds = outcomes.iter().map(|outcome| outcome.samples).max().filter(|&rounds| rounds > 0);
        let facts = [
            rounds.map(|rounds| format!("{} in {sampling_s:.2} s", text::count(rounds, "round"))),
            copy_gb_per_s.map(|rate| format!("copies {}", timing::bandwidth(rate))),
            conditions.clock(),
            Some(gpu.short_name().into()),
        ];
        let mut x = mode.to_string().width();
        put(buffer, area, (0, 0), &mode.to_string(), self.theme.style(Role::Title));
        for fact in facts.into_iter().flatten().map(|fact| format!(" · {fact}")) {
            if x + fact.width() <= area.width.into() {
                put(buffer, area, (x, 0), &fact, self.theme.style(Role::Dim));
                x += fact.width();
            }
        }
    }

    /// As many as fit, chosen by importance and given in the order of reading.
    fn columns(&self, width: usize) -> Vec<Column> {
        let Comparison { outcomes, copy_gb_per_s, best, .. } = self.comparison;
        let text = |heading: &'static str, cell: &dyn Fn(&Outcome) -> Option<(String, Role)>| {
            let cells: Vec<_> = outcomes.iter().map(|o| cell(o).unwrap_or((String::new(), Role::Text))).collect();
            let widest = cells.iter().map(|(cell, _)| cell.width()).max().filter(|&widest| widest > 0)?;
            let (right, heading) = (heading.starts_with('>'), heading.trim_start_matches('>'));
            Some(Column { heading, width: widest.max(heading.width()), content: Content::Text(cells, right) })
        };
        let plain =
            |heading, role, cell: &dyn Fn(&Outcome) -> Option<String>| text(heading, &|o| Some((cell(o)?, role)));
        let is_base = |outcome: &Outcome| outcome.is_ok() && outcome.name == outcomes[0].name;
        let name = |o: &Outcome| {
            let won = outcomes.len() > 1 && best.as_ref() == Some(&o.name);
            let name = text::clip(&text::printable(&o.name), LONGEST_NAME.min(width / 5)).into_owned();
            Some((format!("{} {name}", if won { '★' } else { ' ' }), if won { Role::Accent } else { Role::Text }))
        };
        let of_copy = |o: &Outcome| Some(format!("{:.0}%", 100.0 * o.gb_per_s? / (*copy_gb_per_s)?));
        let error = |o: &Outcome| timing::error(o).filter(|_| o.is_ok());
        let samples = |o: &Outcome| match (o.samples, o.disturbed.max(o.outliers)) {
            (0, _) | (_, 0) => None,
            (all, some) => Some(format!("{some} of {all}")),
        };
        let drawn =
            |content, width| outcomes.iter().any(Outcome::is_ok).then_some(Column { heading: "", width, content });
        let mut offered = [
            (0, text("  variant", &name)),
            (0, plain(">time", Role::Text, &|o| o.time_us.map(|time| timing::duration(time.median)))),
            (8, plain("", Role::Dim, &|o| o.time_us.map(timing::spread))),
            (6, drawn(Content::Bars, BAR_WIDTHS[0]).filter(|_| outcomes.len() > 1)),
            (0, text("vs base", &|o| (!is_base(o)).then(|| (timing::versus_base(o), verdict_role(o))))),
            (9, plain("ratio", Role::Dim, &|o| o.ratio.filter(|_| !is_base(o)).map(timing::interval))),
            (1, drawn(Content::Distributions, PLOT_WIDTHS[0])),
            (2, plain(">bandwidth", Role::Text, &|o| o.gb_per_s.map(timing::bandwidth))),
            (5, plain(">of copy", Role::Dim, &of_copy)),
            (3, plain(">arithmetic", Role::Text, &|o| o.gflop_per_s.map(timing::flop_rate))),
            (7, plain(">energy", Role::Text, &|o| o.energy_mj.map(timing::energy))),
            (4, text("error", &|o| error(o).map(|e| (e.clone(), if e == "exact" { Role::Dim } else { Role::Text })))),
            (10, plain(">disturbed", Role::Warning, &samples)),
        ];
        let mut room = width + GAP;
        let widen = |column: &mut Option<Column>, room: &mut usize, most: usize| {
            if let Some(column) = column {
                let more = most.saturating_sub(column.width).min(*room);
                (column.width, *room) = (column.width + more, *room - more);
            }
        };
        for rank in 0..offered.len() {
            for (_, column) in offered.iter_mut().filter(|(own, _)| *own == rank) {
                column.take_if(|column| rank > 0 && column.width + GAP > room);
                room = room.saturating_sub(column.as_ref().map_or(0, |column| column.width + GAP));
            }
            if rank == 6 {
                widen(&mut offered[6].1, &mut room, PLOT_WIDTHS[1]);
            }
        }
        let mut half = room / 2;
        room -= half;
        widen(&mut offered[3].1, &mut half, BAR_WIDTHS[1]);
        widen(&mut offered[6].1, &mut (room + half), PLOT_WIDTHS[2]);
        offered.into_iter().filter_map(|(_, column)| column).collect()
    }

    fn table(&self, buffer: &mut Buffer, area: Rect, row_height: usize) {
        let (outcomes, theme) = (&self.comparison.outcomes, self.theme);
        let (dim, visible) = (theme.style(Role::Dim), usize::from(area.height).saturating_sub(1) / row_height);
        let first = self.selected.map_or(0, |selected| (selected + 1).saturating_sub(visible));
        let rows = || outcomes.iter().enumerate().skip(first).zip((1..=visible).map(|row| row * row_height));
        let slowest = outcomes.iter().filter_map(|o| o.time_us).map(|time| time.median).fold(0.0, f64::max);
        let (axis, mut x) = (Axis::of(outcomes), 0);
        for Column { heading, width, content } in self.columns(area.width.into()) {
            let set = |text: &str, right: bool| if right { x + width.saturating_sub(text.width()) } else { x };
            match &content {
                Content::Text(_, right) => put(buffer, area, (set(heading, *right), 0), heading, dim),
                Content::Distributions => put(buffer, area, (x, 0), &axis.label(width), dim),
                Content::Bars => {}
            }
            for ((index, outcome), y) in rows() {
                let role = Some(verdict_role(outcome)).filter(|role| *role != Role::Dim).unwrap_or(Role::Bar);
                match (&content, outcome.time_us) {
                    (Content::Text(cells, right), _) => {
                        let (cell, role) = &cells[index];
                        put(buffer, area, (set(cell, *right), y), cell, theme.style(*role));
                        if let Some(problem) = outcome.problem().filter(|_| heading == "vs base") {
                            put(buffer, area, (x + width + GAP, y), problem, dim);
                        }
                    }
                    (Content::Bars, Some(time)) => {
                        put(buffer, area, (x, y), &shapes::bar(time.median / slowest, width), theme.style(role));
                    }
                    (Content::Distributions, Some(_)) => {
                        for (up, line) in axis.histogram(outcome, width, row_height).iter().enumerate() {
                            put(buffer, area, (x, y - up), line, theme.style(role));
                        }
                    }
                    _ => {}
                }
                if x == 0 && Some(index) == self.selected {
                    let name = Rect::new(area.x, area.y + y as u16, width as u16, 1).intersection(area);
                    buffer.set_style(name, theme.style(Role::SelectedUnfocused));
                }
            }
            x += width + GAP;
        }
        if outcomes.len() > visible {
            let place = format!("{}–{} of {}", first + 1, first + visible, outcomes.len());
            put(buffer, area, (0, 0), &format!("{place:<9}"), dim);
        }
    }

    /// The selected variant's first, then those on the run, then the others'.
    fn notes(&self) -> Vec<Line<'static>> {
        let line = |name: Option<&str>, diagnostic: &Diagnostic| {
            let (mark, role) = match diagnostic.severity {
                Severity::Error => ("✗ ", Role::Bad),
                Severity::Warning => ("⚠ ", Role::Warning),
                Severity::Note => ("· ", Role::Dim),
            };
            let name = name.map_or(String::new(), |name| format!("{}: ", text::printable(name)));
            let body = self.theme.style(if role == Role::Dim { Role::Dim } else { Role::Text });
            let message = Span::styled(text::printable(&diagnostic.message).into_owned(), body);
            Line::from(vec![Span::styled(format!("{mark}{name}"), self.theme.style(role)), message])
        };
        let of = |outcome: &Outcome| -> Vec<_> {
            let details = timing::error_details(outcome).map(Diagnostic::note);
            outcome.diagnostics.iter().cloned().chain(details).map(|d| line(Some(&outcome.name), &d)).collect()
        };
        let (chosen, others): (Vec<_>, Vec<_>) =
            self.comparison.outcomes.iter().enumerate().partition(|(index, _)| Some(*index) == self.selected);
        let [chosen, others] = [chosen, others].map(|list| list.into_iter().flat_map(|(_, outcome)| of(outcome)));
        chosen.chain(self.comparison.diagnostics.iter().map(|d| line(None, d))).chain(others).collect()
    }
}
