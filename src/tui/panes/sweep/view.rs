//! Drawing the tab: the progress or the headline, the table and the charts, and a line on the row under the cursor.

use ratatui::layout::Rect;
use ratatui::text::Line;

use super::layout::Panels;
use super::{SweepPane, charts, table};
use crate::report::sweep::summary;
use crate::report::timing;
use crate::support::progress::Progress;
use crate::support::text;
use crate::tui::theme::{Role, Theme};
use crate::tui::widgets::{Canvas, chart};

const INTRODUCTION: &str = "No sweep yet. Tuning goes through the options marked in the options pane, else the \
                            project's [tune.vary], else the options that change this kernel's code.";

impl SweepPane {
    pub fn draw(&self, canvas: &mut Canvas, area: Rect) {
        if self.sweep.variants.is_empty() && self.progress.is_none() {
            return match &self.refusal {
                Some(why) => canvas.message(area, Role::Bad, why),
                None if self.sweep.shards.is_empty() => canvas.message(area, Role::Dim, INTRODUCTION),
                None => {
                    let lines = [vec![summary::status_counts(&self.sweep)], summary::notes(&self.sweep)].concat();
                    canvas.message(area, Role::Dim, &lines.join("\n"));
                }
            };
        }
        let (panels, theme) = (Panels::of(self, area), canvas.theme);
        self.draw_status(canvas, panels.status);
        if let Some(area) = panels.table {
            table::draw(self, canvas, area);
        }
        for &(chart, area) in &panels.charts {
            charts::draw(chart, self, canvas, area);
        }
        let position = theme.span(Role::Dim, self.position());
        let room = panels.detail.width.saturating_sub(position.width() as u16 + 1);
        canvas.put_line(Rect { width: room, ..panels.detail }, 0, 0, self.detail(theme));
        canvas.put_line(panels.detail, usize::from(room) + 1, 0, position);
    }

    fn draw_status(&self, canvas: &mut Canvas, area: Rect) {
        if let Some(progress) = &self.progress {
            return canvas.put_line(area, 0, 0, Self::progress_line(progress, canvas.theme, area.width));
        }
        let lines = self.headline(area.width);
        for (y, line) in lines.iter().enumerate() {
            canvas.put_line(area, 0, y, line.styled(canvas.theme));
        }
        if lines.len() > area.height.into() {
            canvas.pen(area, usize::from(area.height).saturating_sub(1)).put_last("…", Role::Dim, 0);
        }
    }

    fn progress_line(progress: &Progress, theme: &Theme, width: u16) -> Line<'static> {
        let length = usize::from(width / 3).min(40);
        let mut line =
            Line::from_iter(chart::progress(theme, (progress.share * length as f64) as usize, length, ["━", "─"]));
        line.push_span(theme.span(Role::Text, format!("  {progress}")));
        line
    }

    fn detail(&self, theme: &Theme) -> Line<'static> {
        let Some(row) = self.current() else { return Line::default() };
        if let Some(problem) = summary::problem(row) {
            return theme.span(Role::Bad, problem).into();
        }
        let outcome = &row.outcome;
        let samples = text::count(outcome.samples, "sample");
        let facts = [
            outcome.time_us.map(|_| format!("{} in {samples}", timing::spread(outcome)).trim_start().into()),
            outcome.gflop_per_s.map(timing::flop_rate),
            outcome.gb_per_s.map(timing::bandwidth),
            outcome.same_as.as_ref().map(|name| format!("the code of {name}")),
        ];
        let differences = row.settings.differing_from(&self.sweep.base);
        let name = if differences.is_empty() { "as the base".into() } else { differences.to_string() };
        let facts: String = facts.into_iter().flatten().map(|fact| format!(" · {fact}")).collect();
        Line::from_iter([theme.span(Role::Text, name), theme.span(Role::Dim, facts)])
    }

    /// Gives text such as `/TM=8  sgemm.cu › sgemm  3/180`.
    fn position(&self) -> String {
        let title = summary::title(&self.sweep);
        let place =
            format!("{}  {}/{}", text::clip(&title, 32), (self.cursor.row + 1).min(self.shown.len()), self.shown.len());
        match self.filter.text() {
            "" => place,
            filter => format!("/{}  {place}", text::clip(filter, 24)),
        }
    }
}
