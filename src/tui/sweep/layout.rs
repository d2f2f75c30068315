//! Sharing the tab's area among the table and as many charts as fit.

use ratatui::layout::{Constraint, Layout, Margin, Rect};

use super::{Results, table};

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
        let current = current.or(is_split.then_some(Self::Scatter));
        Self::ALL.get(current.map_or(0, |chart| chart as usize + 1)).copied()
    }
}

pub struct Panels {
    pub status: Rect,
    /// With its headings.
    pub table: Option<Rect>,
    pub charts: Vec<(Chart, Rect)>,
    /// For the row under the cursor.
    pub detail: Rect,
}

impl Panels {
    pub fn of(results: &Results, area: Rect) -> Self {
        let lines = [Constraint::Length(1), Constraint::Fill(1), Constraint::Length(1)];
        let [status, body, detail] = Layout::vertical(lines).areas(area);
        let [status, detail] = [status, detail].map(|line| line.inner(Margin::new(1, 0)));
        let wanted = table::width(results);
        let beside = body.width.saturating_sub(wanted + GAP);
        let (table, rest) = if beside >= CHART_WIDTH {
            (Some(Rect { width: wanted, ..body }), Some(Rect { x: body.x + wanted + GAP, width: beside, ..body }))
        } else if body.height >= 2 * CHART_HEIGHT + 4 {
            let [table, below] = Layout::vertical([Constraint::Fill(1); 2]).spacing(1).areas(body);
            (Some(table), Some(below))
        } else {
            (results.chart.is_none().then_some(body), results.chart.map(|_| body))
        };
        let slots = rest.into_iter().flat_map(|rest| {
            let split = |room: u16, each: u16| {
                vec![Constraint::Fill(1); if room >= 2 * each && table.is_some() { 2 } else { 1 }]
            };
            let rows = Layout::vertical(split(rest.height, CHART_HEIGHT + 1)).spacing(1).split(rest).to_vec();
            rows.into_iter().flat_map(move |row| {
                Layout::horizontal(split(row.width, CHART_WIDTH + GAP)).spacing(GAP).split(row).to_vec()
            })
        });
        let charts = Chart::ALL.into_iter().cycle().skip(results.chart.map_or(0, |chart| chart as usize));
        Self { status, table, charts: charts.zip(slots).collect(), detail }
    }

    pub fn is_split(&self) -> bool {
        self.table.is_some() && !self.charts.is_empty()
    }
}
