//! Drawing the tab: a line of status, the table and the charts, and a line on the row under the cursor.

use ratatui::Frame;
use ratatui::buffer::Buffer;
use ratatui::layout::{Margin, Rect};
use ratatui::text::{Line, Span};
use ratatui::widgets::{Paragraph, Widget, Wrap};

use super::layout::Panels;
use super::{Results, charts, table};
use crate::engine::sweep::Progress;
use crate::report::sweep::summary;
use crate::report::timing;
use crate::support::text;
use crate::tui::theme::{Role, Theme};

const INTRODUCTION: &str = "No sweep yet. Tuning goes through the options marked in the options pane, else the \
                            project's [tune.vary], else the options that change this kernel's code.";

impl Results {
    pub fn draw(&self, theme: &Theme, frame: &mut Frame, area: Rect) {
        let buffer = frame.buffer_mut();
        let area = area.intersection(buffer.area);
        if self.sweep.variants.is_empty() && self.progress.is_none() {
            let text = self
                .refusal
                .as_ref()
                .map_or_else(|| span(theme, Role::Dim, INTRODUCTION), |why| span(theme, Role::Bad, why));
            return Paragraph::new(text).wrap(Wrap { trim: true }).render(area.inner(Margin::new(1, 0)), buffer);
        }
        let panels = Panels::of(self, area);
        put(buffer, panels.status, 0, 0, self.status(theme, area.width));
        panels.table.into_iter().for_each(|area| table::draw(self, theme, buffer, area));
        panels.charts.iter().for_each(|&(chart, area)| charts::draw(chart, self, theme, buffer, area));
        let position = span(theme, Role::Dim, &self.position());
        let room = panels.detail.width.saturating_sub(position.width() as u16 + 1);
        put(buffer, Rect { width: room, ..panels.detail }, 0, 0, self.detail(theme));
        put(buffer, panels.detail, room + 1, 0, position);
    }

    fn status<'a>(&self, theme: &Theme, width: u16) -> Line<'a> {
        let (sweep, part) = (&self.sweep, |role, text: &str| span(theme, role, text));
        match (&self.progress, &self.refusal, summary::result(sweep)) {
            (Some(progress), ..) => running(progress, theme, width),
            (_, Some(why), _) => part(Role::Bad, why).into(),
            (.., None) => {
                Line::from_iter([part(Role::Bad, "No variant works. "), part(Role::Dim, &summary::census(sweep))])
            }
            (.., Some(result)) => Line::from_iter([
                part(Role::Warning, if sweep.complete { "" } else { "Stopped. " }),
                part(
                    Role::Title,
                    &if self.is_reopened { format!("Best on {}: ", summary::date(sweep)) } else { "Best: ".into() },
                ),
                part(Role::Good, &result),
                part(Role::Dim, &format!(" · {}", summary::setting(sweep))),
            ]),
        }
    }

    fn detail<'a>(&self, theme: &Theme) -> Line<'a> {
        let Some(row) = self.current() else { return Line::default() };
        if let Some(problem) = summary::problem(row) {
            return span(theme, Role::Bad, &problem).into();
        }
        let outcome = &row.outcome;
        let facts = [
            outcome
                .time_us
                .map(|time| format!("{} in {}", timing::spread(time), text::count(outcome.samples, "sample"))),
            outcome.gflop_per_s.map(timing::flop_rate),
            outcome.gb_per_s.map(timing::bandwidth),
            outcome.same_as.as_ref().map(|name| format!("the code of {name}")),
        ];
        let differences = row.settings.differing_from(&self.sweep.base);
        let name = if differences.is_empty() { "as the base".into() } else { differences.to_string() };
        let facts: String = facts.into_iter().flatten().map(|fact| format!(" · {fact}")).collect();
        Line::from_iter([span(theme, Role::Text, &name), span(theme, Role::Dim, &facts)])
    }

    /// `/TM=8  3/180`.
    fn position(&self) -> String {
        let filter = if self.filter.text().is_empty() {
            String::new()
        } else {
            format!("/{}  ", text::clip(self.filter.text(), 24))
        };
        format!("{filter}{}/{}", (self.cursor + 1).min(self.shown.len()), self.shown.len())
    }
}

fn running<'a>(progress: &Progress, theme: &Theme, width: u16) -> Line<'a> {
    let length = usize::from(width / 3).min(40);
    let done = ((progress.share * length as f64) as usize).min(length);
    Line::from_iter([
        span(theme, Role::Accent, &"━".repeat(done)),
        span(theme, Role::Border, &"─".repeat(length - done)),
        span(theme, Role::Text, &format!("  {progress}")),
    ])
}

pub fn span<'a>(theme: &Theme, role: Role, text: &str) -> Span<'a> {
    Span::styled(text::printable(text).into_owned(), theme.style(role))
}

/// Writes at a place within `area`, and cuts off what does not fit there.
pub fn put<'a>(buffer: &mut Buffer, area: Rect, x: u16, y: u16, line: impl Into<Line<'a>>) {
    if x >= area.width || y >= area.height {
        return;
    }
    let (line, room) = (line.into(), area.width - x);
    let is_cut = line.width() > room.into();
    let (end, _) = buffer.set_line(area.x + x, area.y + y, &line, room - u16::from(is_cut));
    if is_cut {
        buffer.set_string(end, area.y + y, "…", line.spans.last().map(|span| span.style).unwrap_or_default());
    }
}

/// `share` of `width` columns, in steps of half a column, and never nothing.
pub fn bar(share: f64, width: u16) -> String {
    let halves = ((share.min(1.0) * f64::from(width) * 2.0).round() as usize).max(1);
    "━".repeat(halves / 2) + if halves % 2 == 1 { "╸" } else { "" }
}
