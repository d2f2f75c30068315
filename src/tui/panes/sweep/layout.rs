//! Sharing the tab's area among the table and as many charts as fit.

use ratatui::layout::{Constraint, Layout, Margin, Rect};

use super::{SweepPane, table};

const CHART_WIDTH: u16 = 46;
const CHART_HEIGHT: u16 = 11;
const GAP: u16 = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Chart {
    Scatter,
    Effects,
    Heat,
    Winner,
}

impl Chart {
    const ALL: [Self; 4] = [Self::Scatter, Self::Effects, Self::Heat, Self::Winner];

    /// Where the table has no room beside a chart, it takes its turn too.
    pub fn after(current: Option<Self>, is_split: bool) -> Option<Self> {
        match current {
            None if is_split => Some(Self::Effects),
            None => Some(Self::Scatter),
            Some(chart) => Self::ALL.get(chart as usize + 1).copied(),
        }
    }
}

pub struct Panels {
    pub status: Rect,
    /// The table includes its headings.
    pub table: Option<Rect>,
    pub charts: Vec<(Chart, Rect)>,
    /// This line tells of the row under the cursor.
    pub detail: Rect,
}

impl Panels {
    pub fn of(pane: &SweepPane, area: Rect) -> Self {
        let wanted_lines = if pane.progress.is_some() { 1 } else { pane.headline(area.width.saturating_sub(2)).len() };
        let status_lines = wanted_lines.min(usize::from(area.height / 3).max(1)) as u16;
        let lines = [Constraint::Length(status_lines), Constraint::Fill(1), Constraint::Length(1)];
        let [status, body, detail] = Layout::vertical(lines).areas(area);
        let [status, detail] = [status, detail].map(|line| line.inner(Margin::new(1, 0)));
        let wanted = table::width(pane);
        let beside = body.width.saturating_sub(wanted + GAP);
        let (table, rest) = if beside >= CHART_WIDTH {
            (Some(Rect { width: wanted, ..body }), Some(Rect { x: body.x + wanted + GAP, width: beside, ..body }))
        } else if body.height >= 2 * CHART_HEIGHT + 4 {
            let [table, below] = Layout::vertical([Constraint::Fill(1); 2]).spacing(1).areas(body);
            (Some(table), Some(below))
        } else if pane.chart.is_some() {
            (None, Some(body))
        } else {
            (Some(body), None)
        };
        let slots = match rest {
            Some(rest) if table.is_some() => up_to_four_slots(rest),
            _ => Vec::from_iter(rest),
        };
        let charts = Chart::ALL.into_iter().cycle().skip(pane.chart.map_or(0, |chart| chart as usize));
        Self { status, table, charts: charts.zip(slots).collect(), detail }
    }

    pub fn is_split(&self) -> bool {
        self.table.is_some() && !self.charts.is_empty()
    }
}

fn up_to_four_slots(area: Rect) -> Vec<Rect> {
    let parts = |room: u16, each: u16| vec![Constraint::Fill(1); if room >= 2 * each { 2 } else { 1 }];
    let mut slots = Vec::new();
    for &row in Layout::vertical(parts(area.height, CHART_HEIGHT + 1)).spacing(1).split(area).iter() {
        slots.extend(Layout::horizontal(parts(row.width, CHART_WIDTH + GAP)).spacing(GAP).split(row).iter());
    }
    slots
}
